//! The daemon dies, and the next start settles what it left.

use nix::sys::signal::kill;

use crate::support::*;

const ESCAPE: &str =
    "setsid sleep 1000 >/dev/null 2>&1 & nohup sleep 1000 >/dev/null 2>&1 & echo half >half.txt";

/// A daemon whose session has had one answer, has let two processes escape, and waits for its next answer.
fn mid_run(runner: Runner, board: Board) -> (World, Card, Running) {
    let mut world = World::on(runner, board);
    world.allow_bash().configure("tasks: {backoff: 0s}");
    let (card, gate) = (world.add(task("Long")), Gate::new());
    world.model.script([bash(ESCAPE), say("Never heard.").held_by(&gate)]);
    let daemon = world.daemon();
    gate.wait();
    world.model.forget_scripts();
    world.model.script([journal("Finished", "Both halves."), say("It is whole.")]);
    (world, card, daemon)
}

/// Oldest first. An answer costs $0.003.
fn costs(world: &World) -> Vec<Option<f64>> {
    world.runs().iter().rev().map(|run| run.cost_usd).collect()
}

pub fn the_orphan_is_ended_its_cost_is_booked_once_and_its_session_resumes(runner: Runner) {
    let (world, card, daemon) = mid_run(runner, Board::Notion);
    let foreign = world.add(task("Someone else's").status("In progress"));
    daemon.kill();
    // Codex ends with its input.
    assert!(
        runner == Runner::Codex || world.processes().len() >= 3,
        "the CLI and both escapees outlive the daemon"
    );
    // The dead daemon's number now belongs to a bystander.
    let mut bystander = Running::start(std::process::Command::new("sleep").arg("1000"));
    write_file(&world.state_dir().join("agent-worker.pid"), bystander.pid().to_string());

    assert_eq!(world.once().exits(0).cost_lines().len(), 2);

    let runs = world.runs();
    assert_eq!([runs[1].outcome(), runs[0].outcome()], ["interrupted", "done"]);
    assert_eq!((&runs[0].session_id, &runs[0].workspace), (&runs[1].session_id, &runs[1].workspace));
    assert_eq!(costs(&world), [0.003, 0.006].map(|cost| runner.price(cost)));
    assert_in_order(&world.model.last_request().conversation(), &["Long", "was cut off"]);
    assert_has(&card.report(), &["It is whole.", "half.txt"]);
    assert_eq!((card.status().as_str(), only(world.entries()).is_draft), ("Review", false));
    assert_eq!((foreign.status().as_str(), foreign.notes().len()), ("In progress", 0));
    assert_eq!((world.processes(), bystander.is_alive()), (vec![], true));
}

#[test]
fn a_crash_on_the_last_attempt_still_leaves_the_cost_a_report_and_a_draft() {
    let (mut world, card, daemon) = mid_run(Runner::Claude, Board::Folder);
    daemon.kill();

    world.configure("tasks: {attempts: 1}").once();

    assert_eq!((card.status().as_str(), costs(&world)), ("Blocked", vec![Some(0.003)]));
    assert_has(&card.report(), &["The worker stopped"]);
    assert!(only(world.entries()).is_draft);
    assert_eq!(world.processes(), []);
}

pub fn after_a_power_cut_a_lost_transcript_gets_one_fresh_session(runner: Runner) {
    let (world, card, daemon) = mid_run(runner, Board::Folder);
    daemon.kill();
    wait_until("nothing runs", || {
        world.processes().into_iter().filter(|pid| kill(*pid, Signal::SIGKILL).is_ok()).count() == 0
    });
    std::fs::remove_dir_all(world.transcripts(runner)).unwrap();

    world.once().exits(0);

    let runs = world.runs();
    assert_ne!(runs[0].session_id, runs[2].session_id);
    assert_eq!(costs(&world), [None, None, runner.price(0.006)]);
    assert_has(&world.model.last_request().prompt(), &["Long", "its conversation is lost"]);
    assert_eq!(
        (card.status().as_str(), read_file(&runs[0].workspace().join("half.txt"))),
        ("Review", "half\n".into())
    );
    let mut entries: Vec<_> =
        world.entries().into_iter().map(|entry| (entry.is_draft, entry.session)).collect();
    entries.sort();
    assert_eq!(entries, [(false, runs[0].token()), (true, runs[2].token())]);
}

#[test]
fn a_daemon_that_dies_while_stopping_loses_nothing() {
    let (world, card, mut daemon) = mid_run(Runner::Claude, Board::Folder);
    // Without its transcript the session would be lost, and another would write a second entry.
    wait_until("the CLI has saved the conversation", || {
        !files_holding(&world.home.join(".claude/projects"), "tool_result").is_empty()
    });
    daemon.signal(Signal::SIGTERM);
    daemon.wait_for_output("stopping after the current run");
    // A frozen CLI keeps the daemon in the middle of ending it, and yields to SIGKILL alone.
    for pid in world.processes().into_iter().filter(|pid| *pid != daemon.pid()) {
        let _ = kill(pid, Signal::SIGSTOP);
    }
    daemon.signal(Signal::SIGTERM);
    world.run(&["once"]).exits(1);
    daemon.kill();

    world.once().exits(0);

    assert_eq!((card.status().as_str(), card.notes().len(), world.entries().len()), ("Review", 1, 1));
    assert_eq!(costs(&world), [None, Some(0.006)]);
    assert_eq!(world.processes(), []);
}

#[test]
fn a_claim_that_never_started_is_given_back() {
    let mut world = World::new(Board::Notion);
    let card = world.add(task("Claimed in vain"));
    world.notion().fail_next("PATCH /pages", Fault::Slow(std::time::Duration::from_secs(60)));
    let daemon = world.daemon();
    card.wait_for_status("In progress");
    daemon.kill();

    world.run(&["pause"]).exits(0);
    world.once().says(&["giving back"]);

    assert_eq!((card.status().as_str(), card.notes().len(), world.runs().len()), ("Ready", 0, 0));
}

#[test]
fn a_crash_during_setup_ends_it_and_the_task_starts_afresh() {
    let mut world = World::new(Board::Folder);
    let mark = world.path("started");
    let script = format!("[ -e {0} ] || {{ touch {0}; sleep 1000; }}; touch ready.txt", mark.display());
    world.configure(&json!({"tasks": {"attempts": 1, "setup": ["sh", "-c", script]}}).to_string());
    let card = world.add(task("Set up twice"));
    let daemon = world.daemon();
    wait_until("setup runs", || mark.exists());
    daemon.kill();

    world.once().exits(0);

    assert_eq!((card.status().as_str(), world.processes()), ("Review", vec![]));
    assert!(world.last_run().workspace().join("ready.txt").exists());
}

pub fn a_good_run_leaves_no_process(runner: Runner) {
    let mut world = World::on(runner, Board::Folder);
    world.allow_bash().add(task("Start servers"));
    world.model.script([bash(ESCAPE), journal("Started", "Two of them.")]);

    let once = world.once().exits(0);

    assert!(world.last_run().workspace().join("half.txt").exists());
    if runner == Runner::Claude {
        once.says(&["ended 2 of its processes"]);
    }
    assert_eq!(world.processes(), []);
}
