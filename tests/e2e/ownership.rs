//! What every kind of run has in common: how it is stopped, counted and recovered.

use serde_json::json;

use crate::support::*;

/// Says that it has started, and takes a moment to tidy up on SIGTERM.
fn polite_program(world: &World) -> String {
    let script = format!(
        "trap 'sleep 0.3; echo tidied; touch {}; exit 1' TERM\necho begun; touch {}\nsleep 600 & wait",
        world.path("tidied").display(),
        world.path("begun").display()
    );
    world.add_program("polite", &script).display().to_string()
}

fn cancel_once_begun(world: &mut World) {
    let _daemon = world.daemon();
    wait_until("the command has begun", || world.path("begun").exists());
    world.run(&["cancel", "last"]);
    assert!(world.path("tidied").exists());
}

#[test]
fn a_cancelled_command_job_has_time_to_end_and_keeps_its_output() {
    let mut world = World::new(Board::Folder);
    let program = polite_program(&world);
    cancel_once_begun(world.add_job("backup", &format!("every_minutes: 60\nargv: [{program}]")));

    assert_eq!(world.last_run().outcome(), "cancelled");
    assert_in_order(&world.run(&["logs", "last"]).exits(0).stdout, &["begun", "tidied"]);
}

#[test]
fn setup_check_and_after_have_time_to_end() {
    for key in ["setup", "check", "after"] {
        let mut world = World::new(Board::Folder);
        let program = polite_program(&world);
        world.add(task("Fix it"));
        cancel_once_begun(world.configure(&format!("tasks: {{{key}: [{program}]}}")));
    }
}

#[test]
fn status_and_a_dry_run_say_that_a_card_waits_when_the_daemon_holds_it_back() {
    let cases = [
        ("max_sessions: 1", "{}"),
        ("max_sessions: 4", "max_sessions: 1"),
        ("max_sessions: 4\nbudget: {day_usd: 1.5}", "{}"),
        ("max_sessions: 4\nbudget: {day_runs: 1}", "{}"),
        ("max_sessions: 4\ntasks: {max_sessions: 1}", "{}"),
    ];
    for (settings, of_org) in cases {
        let (mut world, gate) = (World::new(Board::Folder), Gate::new());
        world.configure(settings).configure_org("acme", of_org).model.script([say("Done.").held_by(&gate)]);
        let [_, second] = ["First", "Second"].map(|title| world.add(task(title)));
        let _daemon = world.daemon();
        gate.wait();

        let (status, plan) = (&world.json("status")["orgs"][0], &world.json("once --dry-run")["orgs"][0]);

        let (shown, planned) = (&status["queue"]["cards"][0]["reason"], &plan["waiting"][0]["reason"]);
        assert_eq!((second.status().as_str(), &plan["claim"]), ("Ready", &json!(null)), "{settings}");
        assert!(
            planned.as_str().unwrap().ends_with(shown.as_str().unwrap()),
            "{settings}: {shown} and {planned}"
        );
    }
}

fn delegate(prompt: &str) -> Reply {
    tool("mcp__worker__spawn_subagent", json!({"prompt": prompt}))
}

#[test]
fn a_subagent_takes_no_slot_of_its_own() {
    let (mut world, gate) = (World::new(Board::Folder), Gate::new());
    world
        .configure("max_sessions: 2")
        .add_agent("ada", "")
        .model
        .script([delegate("Wait."), say("Done.").held_by(&gate)]);
    let _daemon = world.daemon();
    world.run(&["send", "ada", "Delegate."]).exits(0);
    gate.wait();

    assert_eq!(world.json("status")["orgs"][0]["held"], json!(null));
}

#[test]
fn an_agent_and_its_subagents_spend_from_one_share() {
    let mut world = World::new(Board::Folder);
    let flags = world.path("flags");
    world.use_claude(&format!("echo \"$@\" >>{}\nexec claude \"$@\"", flags.display()));
    world.configure("budget: {day_usd: 8}").add_agent("ada", "").run(&["send", "ada", "Delegate."]).exits(0);
    world.model.script([
        delegate("One."),
        say("Done.").usage(0, 100_000, 0),
        delegate("Two."),
        say("Done."),
        say("All done."),
    ]);

    world.once().exits(0);

    let limit = |line: &str| line.split("--max-budget-usd ").nth(1).unwrap()[..4].to_string();
    // The first subagent spends $1 of the $4 that is set aside, and each keeps half for subagents of its own.
    assert_eq!(read_file(&flags).lines().map(limit).collect::<Vec<_>>(), ["4.00", "2.00", "1.50"]);
}

#[test]
fn a_job_with_a_tasks_name_does_not_hide_that_task() {
    let (mut world, gate) = (World::new(Board::Folder), Gate::new());
    world.model.script([journal("Begun", "So far.").held_by(&gate)]);
    world.add(task("Fix it"));
    let _daemon = world.daemon();
    gate.wait();
    let run = world.last_run();
    let name = run.task_id.unwrap();
    world.add_job(&name, "once_at: 2999-01-01\nargv: ['true']").run(&["jobs", "run", &name]).exits(0);

    world.run(&["send", &run.id, "Mind the tests."]).exits(0);
}

#[test]
fn a_run_whose_ending_could_not_be_stored_is_finished_at_the_next_poll() {
    let mut world = World::new(Board::Folder);
    let _daemon = world.add_job("backup", "once_at: 2999-01-01\nargv: ['true']").daemon();
    let db = rusqlite::Connection::open(world.state_dir().join("state.db")).unwrap();
    let refuse = "CREATE TRIGGER refuse BEFORE UPDATE ON runs WHEN NEW.outcome NOT NULL BEGIN SELECT RAISE(FAIL, 'no'); END";
    db.execute_batch(refuse).unwrap();
    world.run(&["jobs", "run", "backup"]).exits(1);
    assert_eq!(world.last_run().outcome(), "live");

    db.execute_batch("DROP TRIGGER refuse").unwrap();

    wait_until("the run has an outcome", || world.last_run().outcome() == "done");
}

#[test]
fn the_log_level_comes_from_a_variable_and_keeps_the_cost_line() {
    let mut world = World::new(Board::Folder);
    world.add(task("Fix it"));
    let quiet = world.set_env("AGENT_WORKER_LOG", " ERROR").once().exits(0);
    assert_eq!((quiet.cost_lines().len(), quiet.stderr.as_str()), (1, ""));

    world.set_env("AGENT_WORKER_LOG", "loud").once().exits(0).says(&["AGENT_WORKER_LOG is not a log level"]);
}
