//! `run`: the loop, its signals and its reloads.

use nix::sys::signal::Signal;

use crate::support::*;

#[test]
fn a_stop_signal_finishes_the_run_and_claims_no_other() {
    let mut world = World::new(Board::Folder);
    let cards = [world.add(task("First").priority(1)), world.add(task("Second").priority(2))];
    let gate = Gate::new();
    world.model.script([journal("First", "Done.").held_by(&gate)]);
    let mut daemon = world.daemon();
    gate.wait();
    world.run(&["run"]).exits(1).says(&[&format!("pid {}", daemon.pid())]);

    daemon.signal(Signal::SIGTERM);
    daemon.wait_for_output("stopping after the current run");
    gate.open();
    daemon.wait().exits(0);

    assert_eq!(cards.each_ref().map(Card::status), ["Review", "Ready"]);
    assert!(!world.state_dir().join("agent-worker.pid").exists());
}

#[test]
fn a_second_signal_interrupts_and_the_next_start_resumes() {
    let mut world = World::new(Board::Folder);
    world.configure("tasks: {attempts: 1}");
    let (card, gate) = (world.add(task("Long")), Gate::new());
    world.model.script([write("half.txt", "half"), say("Never heard.").held_by(&gate)]);
    let mut daemon = world.daemon();
    gate.wait();

    daemon.signal(Signal::SIGINT);
    daemon.wait_for_output("stopping after the current run");
    daemon.signal(Signal::SIGINT);
    daemon.wait();
    assert_eq!((world.last_run().outcome(), card.status().as_str()), ("interrupted", "In progress"));

    world.model.forget_scripts();
    world.model.script([journal("Finished", "Both halves.")]);
    world.once().exits(0);
    let runs = world.runs();
    assert_eq!((card.status().as_str(), &runs[0].session_id), ("Review", &runs[1].session_id));
}

#[test]
fn a_backlog_is_worked_off_without_waiting_and_orgs_take_turns() {
    let mut world = World::new(Board::Folder);
    let other = world.add_org("other", Board::Folder);
    let cards = [world.add(task("A1")), world.add(task("A2")), other.add(task("B1")), other.add(task("B2"))];
    world.add_job("eager", "cron: '* * * * * *'\nargv: ['true']").configure("poll_seconds: 3600");

    let _daemon = world.spawn(&["run"]);
    cards.iter().for_each(|card| card.wait_for_status("Review"));

    let orgs: Vec<_> =
        world.runs().into_iter().rev().filter(|run| run.kind == "task").map(|run| run.org).collect();
    assert_eq!(orgs, ["acme", "other", "acme", "other"]);
}

#[test]
fn edits_apply_and_a_bad_one_keeps_the_last_good_settings() {
    let mut world = World::new(Board::Folder);
    world.add_job("old", "cron: 0 0 29 2 *\nargv: [echo, as it was]");
    let mut daemon = world.daemon();
    world.add_job("new", "every_minutes: 60\nargv: ['true']");
    daemon.wait_for_output("job \"new\"");

    write_file(&world.job_file("old.yaml"), "name: old\nat: noon");
    write_file(&world.schema_file(), "no bindings");
    write_file(&world.config_file(), "pol_seconds: 1");
    daemon.signal(Signal::SIGHUP);
    daemon.wait_for_output("config.yaml: ");
    world.add(task("Still served")).wait_for_status("Review");

    for file in ["old.yaml: ", "_schema.md: ", "config.yaml: "] {
        assert_eq!(daemon.stderr().matches(file).count(), 1, "{file}");
    }
}

#[test]
fn a_mistyped_jobs_folder_keeps_the_jobs() {
    let mut world = World::new(Board::Folder);
    let daemon = world.add_job("tick", "cron: '* * * * * *'\nargv: ['true']").daemon();

    world.configure("jobs_dir: nowhere");

    wait_until("the job runs after the report", || {
        daemon.stderr().split_once("nowhere").is_some_and(|(_, later)| later.contains("starts"))
    });
}

#[test]
fn a_command_job_starts_while_the_slot_is_busy() {
    let mut world = World::new(Board::Folder);
    world.add(task("Long"));
    let gate = Gate::new();
    world.model.script([say("Later.").held_by(&gate)]);
    let daemon = world.daemon();
    gate.wait();

    world
        .add_job("a-thinks", "every_minutes: 60\nprompt: Think.")
        .add_job("b-acts", "cron: 0 0 29 2 *\nargv: [echo, acted]");
    world.run(&["jobs", "run", "b-acts"]).exits(0).says(&["acted"]);

    assert_lacks(&daemon.stderr(), &["a-thinks"]);
    gate.open();
    wait_until("the Claude job has run", || world.job("a-thinks")["last_result"] == "done");
}

#[test]
fn notion_being_down_stops_neither_the_daemon_nor_its_jobs() {
    let mut world = World::new(Board::Notion);
    let card = world.add(task("Afterwards"));
    world.add_job("local", "every_minutes: 60\nargv: ['true']");
    world.notion().set_down(true);

    let daemon = world.daemon();
    daemon.wait_for_output("is done");
    daemon.wait_for_output("ERROR acme");

    world.notion().set_down(false);
    card.wait_for_status("Review");
}

#[test]
fn a_missing_cli_is_reported_once() {
    let mut world = World::new(Board::Folder);
    world.configure("claude: {bin: no-such-claude}");
    let card = world.add(task("Waits"));
    let daemon = world.daemon();
    daemon.wait_for_output("`no-such-claude` is not on PATH");

    world.once().exits(1).says(&["no-such-claude"]);

    assert_eq!((world.log().matches("is not on PATH").count(), card.status().as_str()), (1, "Ready"));
}
