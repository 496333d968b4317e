//! The roster, how agents are shown, and their schedules.

use crate::support::*;

fn remind(when: &str, prompt: &str) -> Reply {
    tool("mcp__worker__add_reminder", json!({"when": when, "prompt": prompt}))
}

fn remove(name: &str) -> Reply {
    tool("mcp__worker__remove_reminder", json!({"name": name}))
}

#[test]
fn the_example_works_and_shows_in_agents_status_and_cost() {
    let mut world = World::new(Board::Folder);
    world.configure(&format!("agents_dir: {}/agents.example", env!("CARGO_MANIFEST_DIR")));
    world.run(&["send", "triage", "--subject", "Morning", "What happened?"]).exits(0);
    world
        .run(&["status"])
        .exits(0)
        .says(&["triage is queued, 1 unread: [mailbox from operator] Morning", "idle: reviewer"]);
    world.model.script([say("Nothing.")]);

    world.once().exits(0);

    let agents = world.run(&["agents", "--json"]).exits(0).json();
    assert_eq!(agents[0]["parent"], "triage");
    assert_eq!((&agents[1]["state"], &agents[1]["unread"]), (&json!("idle"), &json!(0)));
    let row = world.run(&["cost", "--by", "agent", "--json"]).exits(0).json()["rows"][0].clone();
    assert_eq!((&row["key"], &row["cost_usd"]), (&json!("triage"), &agents[1]["cost_usd"]));
    assert!(row["cost_usd"].as_f64().unwrap() > 0.0);
}

#[test]
fn bad_files_are_named_and_the_other_agents_work() {
    let mut world = World::new(Board::Folder);
    for (name, keys) in [
        ("good", ""),
        ("typo", "modle: x"),
        ("orphan", "parent: nobody"),
        ("hen", "parent: egg"),
        ("egg", "parent: hen"),
    ] {
        world.add_agent(name, keys);
    }
    world
        .add_job("lost", "at: 3:00\nagent: nobody\nprompt: Hi.")
        .add_job("mighty", "at: 3:00\nagent: good\nprompt: Hi.\nallowed_tools: [Bash]");
    let problems = ["typo.md: modle", "orphan.md: parent", "hen.md: parent", "egg → hen → egg"];

    world.run(&["agents"]).exits(0).says(&problems).says(&["good"]);
    world.run(&["doctor"]).exits(1).says(&problems).says(&[
        "ok    agent good",
        "lost.yaml: agent",
        "mighty.yaml: allowed_tools",
    ]);
    world.run(&["send", "typo", "Hello."]).exits(2).says(&["typo.md"]);
    world.model.script([say("Here.")]);
    world.run(&["send", "good", "Hello."]).exits(0);
    world.once().exits(0);
    assert_eq!(world.history("good")[1].1, "Here.");
}

pub fn a_job_is_a_turn_in_the_agents_org_and_a_reminder_follows_without_a_poll(runner: Runner) {
    let mut world = World::on(runner, Board::Folder);
    world.add_org("other", Board::Folder);
    world
        .add_agent("ada", &format!("org: other\nrunner: {}", runner.name()))
        .add_job("wake", "every_minutes: 600\nkind: agent\nagent: Ada\nprompt: Look around.");
    world.configure("poll_seconds: 3600").model.script([
        remind("1s", "Look again."),
        say("Looked."),
        say("Looked again."),
    ]);

    let _daemon = world.spawn(&["run"]);
    wait_until("the reminder is spent", || {
        world.state_dir().join("removed-jobs").exists() && world.path("jobs").read_dir().unwrap().count() == 1
    });

    assert_eq!(world.model.last_request().runner(), runner);
    let history = world.history("ada");
    assert_eq!(history[0].1, "[from the schedule wake]\nLook around.");
    assert_has(&history[2].1, &["[from your own reminder ada-reminder-", "Look again."]);
    let jobs = world.run(&["jobs", "--json"]).json();
    for job in [&jobs[0], &jobs[1]] {
        assert_eq!((&job["last_result"], &job["orgs"]), (&json!("done"), &json!(["other"])));
    }
}

#[test]
fn a_turn_cut_off_by_a_kill_is_the_jobs_result() {
    let (mut world, gate) = (World::new(Board::Folder), Gate::new());
    world.add_agent("ada", "").add_job("wake", "every_minutes: 600\nagent: ada\nprompt: Look.");
    world.model.script([say("Never.").held_by(&gate)]);
    let daemon = world.daemon();
    gate.wait();
    assert_eq!(world.job("wake")["last_result"], "running");

    daemon.kill();
    world.run(&["once"]);

    assert_eq!(world.job("wake")["last_result"], "interrupted");
}

#[test]
fn an_agent_has_only_its_own_reminders_and_only_so_many() {
    let mut world = World::new(Board::Folder);
    world.add_agent("ada", "").add_agent("bob", "");
    for (name, agent) in [("ada-reminder-1", "ada"), ("bob-reminder-1", "bob"), ("operators", "ada")] {
        world.add_job(name, &format!("once_at: 2099-01-01\nagent: {agent}\nprompt: Later."));
    }
    let list = tool("mcp__worker__list_reminders", json!({}));
    let removals =
        ["bob-reminder-1", "operators", "ada-reminder-1"].map(remove).into_iter().fold(list, Reply::and);
    let additions = (0..11).map(|_| remind("9h", "x\nargv: [sh]")).reduce(Reply::and).unwrap();
    world.model.script([removals, additions, say("Done.")]);
    world.run(&["send", "ada", "Tidy up."]).exits(0);

    world.once().exits(0);

    let results = world.model.last_request().tool_results().concat();
    assert_has(
        &results,
        &["ada-reminder-1 (once", "no reminder `bob-reminder-1`", "no reminder `operators`", "limit is 10"],
    );
    assert_lacks(&results, &["bob-reminder-1 (", "operators ("]);
    assert!(world.job("ada-reminder-1").is_null());
    let jobs = world.run(&["jobs", "--json"]).json();
    assert_eq!(jobs.as_array().unwrap().iter().filter(|job| job["kind"] == "agent").count(), 12);
}

#[test]
fn ask_gates_removing_a_reminder_and_strict_adding_one_too() {
    for (mode, jobs) in [("ask", 2), ("strict", 1)] {
        let mut world = World::new(Board::Folder);
        world.add_agent("ada", &format!("approval: {{mode: {mode}, command: ['false']}}"));
        world.add_job("ada-reminder-1", "once_at: 2099-01-01\nagent: ada\nprompt: Later.");
        world.model.script([remove("ada-reminder-1").and(remind("9h", "New.")), say("Done.")]);

        world.run(&["send", "ada", "Swap them."]).exits(0);
        world.run(&["once"]);

        assert!(world.job_file("ada-reminder-1.yaml").exists(), "{mode}");
        assert_eq!(world.path("jobs").read_dir().unwrap().count(), jobs, "{mode}");
    }
}
