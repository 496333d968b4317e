//! `agent-worker mcp`, through the official SDK's client.

use serde_json::Value;

use crate::support::*;

const NEVER: &str = "cron: 0 0 29 2 *";

/// The tools, and each answer's text. That of an error starts with `ERROR`.
fn ask<const N: usize>(world: &World, calls: [(&str, Value); N]) -> (Vec<Value>, [String; N]) {
    let root = env!("CARGO_MANIFEST_DIR");
    let mut node = world.command("node");
    node.args([format!("{root}/tests/support/mcp-client.mjs"), format!("{root}/.tools/mcp-sdk")]);
    node.arg(env!("CARGO_BIN_EXE_agent-worker")).arg(json!(calls[..]).to_string());
    let seen = Running::start(&mut node).wait().exits(0).json();
    assert_eq!(seen["faults"], json!([]));
    let text = |index: usize| {
        let answer = &seen["answers"][index];
        let mark = if answer["isError"] == true { "ERROR " } else { "" };
        format!("{mark}{}", answer["content"][0]["text"].as_str().unwrap())
    };
    (seen["tools"].as_array().unwrap().clone(), std::array::from_fn(text))
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| panic!("not JSON: {text}"))
}

#[test]
fn the_official_client_lists_and_calls_every_tool() {
    let mut world = World::new(Board::Folder);
    world.add_job("report", &format!("{NEVER}\nprompt: Report on the night."));
    std::fs::create_dir(world.path("roster")).unwrap();
    write_file(&world.path("roster/triage.md"), "---\nrole: Triage\n---\nTriage the night.\n");
    let roster = format!("agents_dir: {}", world.path("roster").display());
    world.configure(&roster);
    world.model.script([journal("Quokka census", "The quokkas were counted."), say("All quiet.")]);

    let (tools, [ran, runs, shown, cost, status, jobs, job, proposed, sent]) = ask(
        &world,
        [
            ("run_job", json!({"name": "report"})),
            ("runs", json!({"outcome": "done", "limit": 5})),
            ("show_run", json!({"run": "last"})),
            ("cost", json!({"by": "job"})),
            ("status", json!({})),
            ("list_jobs", json!({})),
            ("describe_job", json!({"name": "report"})),
            ("propose_task", json!({"key": "k", "title": "Count again", "body": "Twice."})),
            ("send_message", json!({"to": "triage", "subject": "Morning", "body": "What broke?"})),
        ],
    );

    let writing = tools.iter().filter(|tool| tool["annotations"]["readOnlyHint"] == false);
    let writing: Vec<_> = writing.map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!((tools.len(), writing), (12, vec!["add_task", "propose_task", "send_message", "run_job"]));
    assert_has(&ran, &["has ended well", "All quiet.", "cost: $"]);
    assert_eq!(parsed(&runs), world.run(&["runs", "--json"]).json());
    assert_eq!(parsed(&shown)["summary"], "All quiet.");
    assert_eq!(parsed(&cost)["rows"][0]["key"], "report");
    assert_eq!(parsed(&status)["orgs"][0]["name"], "acme");
    assert_eq!(parsed(&jobs)["jobs"][0], world.job("report"));
    assert_eq!(parsed(&job)["prompt"], "Report on the night.");
    assert_has(&proposed, &["on the board"]);
    assert_eq!(only(world.cards()).status(), "Not started");
    assert_has(&sent, &["Sent to triage", "No worker is running"]);

    world.run(&["mirror"]).exits(0);
    world.add(task("Judge me").status("Review"));
    let (_, [recalled, review]) =
        ask(&world, [("recall", json!({"query": "quokka census"})), ("review", json!({}))]);
    assert_eq!(parsed(&review)["cards"][0]["title"], "Judge me");
    assert_has(&recalled, &["The quokkas were counted."]);

    world.model.script([say("Nothing broke.")]);
    world.once().exits(0);
    assert_has(&world.model.last_request().everything(), &["[mailbox from operator] Morning", "What broke?"]);
}

#[test]
fn the_operator_files_a_task_but_cannot_release_it() {
    let world = World::new(Board::Folder);
    let first = world.add(task("First"));
    let fields = json!({"title": "Second", "repos": ["site"], "blocked_by": [first.id], "priority": 2});
    let ready = json!({"title": "Third", "repos": ["site"], "ready": true});
    let (_, [filed, refused]) = ask(&world, [("add_task", fields), ("add_task", ready)]);
    let card = world.card(parsed(&filed)["task_id"].as_str().unwrap());
    assert_has(&card.text(), &["status: Not started", "priority: 2", &format!("blocked_by: [{}]", first.id)]);
    assert_has(&refused, &["ERROR", "no argument `ready`"]);
}

#[test]
fn a_live_daemon_does_the_work() {
    let mut world = World::new(Board::Notion);
    world.add_job("greet", &format!("{NEVER}\nargv: [echo, hello]"));
    let daemon = world.configure("poll_seconds: 3600").spawn(&["run"]);
    daemon.wait_for_output("started as pid");
    let proposal = |body| ("propose_task", json!({"key": "k", "title": "Count", "body": body}));

    let (_, [_, _, ran]) =
        ask(&world, [proposal("First."), proposal("Second."), ("run_job", json!({"name": "greet"}))]);

    assert_has(&ran, &["has ended well", "hello"]);
    daemon.wait_for_output("greet");
    wait_until("the card is updated", || world.cards().iter().any(|card| card.text().contains("Second.")));
    assert_eq!(only(world.cards()).status(), "Not started");
}

#[test]
fn bad_calls_fail_closed_and_answers_are_capped_and_hold_no_secret() {
    let mut world = World::new(Board::Folder);
    let servers = "mcp_servers: {db: {command: db, args: [hunter2], env: {KEY: hunter2}}}";
    world.add_job("query", &format!("{NEVER}\nprompt: Look.\n{servers}"));
    world.add_job("long", &format!("{NEVER}\nprompt: HEAD{}TAIL", "語".repeat(40_000)));
    world.add_job("fails", &format!("{NEVER}\nargv: ['false', hunter2]"));
    world.add_job("broken", "at: hunter2\nargv: [ls]");

    let (_, answers) = ask(
        &world,
        [
            ("run_job", json!({"name": "ls"})),
            ("run_job", json!({"name": "query", "argv": "ls"})),
            ("run_job", json!({"name": "broken"})),
            ("run_job", json!({"name": "fails"})),
            ("propose_task", json!({"key": "k", "title": "T", "body": "B", "status": "Ready"})),
            ("send_message", json!({"to": "nobody", "body": "Hello"})),
            ("cost", json!({"by": "colour"})),
            (&"x".repeat(40_000), json!({})),
            ("describe_job", json!({"name": "long"})),
            ("describe_job", json!({"name": "query"})),
            ("describe_job", json!({"name": "fails"})),
            ("list_jobs", json!({})),
        ],
    );

    let expected: [&[&str]; 12] = [
        &["ERROR", "no job `ls`"],
        &["ERROR", "no argument `argv`"],
        &["ERROR", "broken.yaml"],
        &["ERROR", "did not succeed"],
        &["ERROR", "no argument `status`"],
        &["ERROR", "nobody"],
        &["ERROR", "colour", "model"],
        &["ERROR there is no tool", "characters left out", "run_job"],
        &["HEAD", "characters left out", "TAIL"],
        &[r#""mcp_servers":["db"]"#],
        &[r#""program":"false""#],
        &["broken.yaml", "query"],
    ];
    for (answer, parts) in answers.iter().zip(expected) {
        assert_has(answer, parts);
        assert_lacks(answer, &["hunter2"]);
        assert!(answer.trim_start_matches("ERROR ").chars().count() <= 32_768);
    }
    assert_eq!((only(world.runs()).title.as_str(), world.cards().len()), ("fails", 0));

    world.set_env("AGENT_WORKER_SESSION_ID", "s");
    assert_eq!(world.run(&["mcp"]).exits(2).says(&["from a session"]).stdout, "");
}

#[test]
fn the_mcp_server_runs_no_job_that_releases_a_task() {
    let mut world = World::new(Board::Folder);
    world.add_job("deps", &format!("{NEVER}\ntask: {{title: Update, repos: [site]}}"));
    let (_, [refusal]) = ask(&world, [("run_job", json!({"name": "deps"}))]);
    assert_has(&refusal, &["ERROR", "only a person"]);
    assert_eq!(world.cards().len(), 0);
}
