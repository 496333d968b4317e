//! `status` and `digest`.

use crate::support::*;

fn status(world: &World) -> Value {
    world.run(&["status", "--json"]).exits(0).json()
}

fn reasons(status: &Value) -> Vec<&str> {
    let cards = status["orgs"][0]["queue"]["cards"].as_array().unwrap();
    cards.iter().map(|card| card["reason"].as_str().unwrap()).collect()
}

#[test]
fn a_busy_night_shows_in_status_and_in_the_digest() {
    let mut world = World::new(Board::Folder);
    let (gate, sent) = (Gate::new(), world.path("sent.json"));
    let question = json!({"key": "colour", "title": "Red or \u{1b}[31mblue?", "body": "Both fit."});
    world.model.script_for("Paint it", [tool("mcp__worker__request_attention", question), say("Asked.")]);
    world.model.script_for("Take long", [write("half.txt", "half"), say("Never heard.").held_by(&gate)]);
    world.add(task("Fix the greeting").priority(1));
    let asking = world.add(task("Paint it").priority(2));
    world.add(task("Take long").priority(3));
    world.add(task("Varnish it").priority(4).blocked_by(&asking));
    world.add(task("Sweep up").priority(5));
    world.add_job("backup", "at: 0:00\nargv: [sh, -c, 'echo no tape; exit 2']");
    let mut daemon = world.daemon();
    gate.wait();
    wait_until("the stream is stored", || {
        status(&world)["running"][0]["doing"].to_string().contains("thinking, after")
    });
    wait_until("the queue is stored", || reasons(&status(&world)).concat().contains("is Blocked"));

    let screen = world.run(&["status"]).exits(0).text();
    assert_in_order(
        &screen,
        &[
            "running for",
            "question",
            "blue?",
            "Take long",
            "half.txt",
            "waits for an answer",
            "Varnish it",
            "blocked by",
            "Sweep up",
            "slot is busy",
            "next: backup",
            "failed: backup",
            "mirror",
            "1 done, 1 failed, 1 waiting, 1 live",
        ],
    );
    assert!(!screen.contains('\u{1b}') && screen.lines().count() <= 24, "{screen}");

    daemon.signal(Signal::SIGSTOP);
    assert_eq!(status(&world)["worker"]["state"], "silent");
    daemon.kill();
    world.run(&["status"]).exits(0).says(&["NOT RUNNING", "left unfinished"]);

    world.run(&["digest", "--send"]).exits(2).says(&["notify", "not set"]);
    world.configure(&format!("notify: {{command: [tee, '{}']}}", sent.display()));
    let requests = world.model.requests().len();
    let digest = world.run(&["digest", "--send"]).exits(0).text();
    assert_in_order(
        &digest,
        &["1 for you, 1 to review, 1 failed", "blue?", "Fix the greeting", "job backup", "list price"],
    );
    let message: Value = serde_json::from_slice(&std::fs::read(sent).unwrap()).unwrap();
    assert!(message["kind"] == "digest" && digest.contains(message["body"].as_str().unwrap()));
    assert_eq!(world.model.requests().len(), requests);
    assert_eq!(world.run(&["digest", "--json", "--since", "2999-01-01"]).json()["review"]["total"], 0);
    world.run(&["digest", "--since", "whenever"]).exits(2).says(&["--since"]);
}

#[test]
fn without_a_daemon_it_asks_the_board_and_else_shows_the_stored_queue() {
    let world = World::new(Board::Notion);
    world.add(task("Stored"));
    assert_eq!(reasons(&status(&world)), ["the worker is not running"]);
    assert!(!world.state_dir().exists());
    world.run(&["pause", "--reason", "my own turn"]).exits(0);
    world.once();
    world.add(task("Fresh"));
    assert_eq!(reasons(&status(&world)), ["paused: my own turn"; 2]);

    world.notion().set_down(true);

    let screen = world.run(&["status"]).exits(0).text();
    assert_in_order(
        &screen,
        &["NOT RUNNING", "`agent-worker resume`", "cannot be read", "as stored", "Stored"],
    );
    assert!(!screen.contains("Fresh") && world.notion().writes().is_empty());
}

#[test]
fn a_long_queue_is_counted_and_the_example_job_sends_the_digest() {
    let mut world = World::new(Board::Folder);
    (0..130).for_each(|number| drop(world.add(task(&format!("Card {number}")))));
    let sent = world.path("sent.json");
    let example = include_str!("../../jobs.example/morning-digest.yaml").replace("name: morning-digest", "");
    // Never due, so that the daemon does not run it first.
    let example = example.replace(r#"at: "07:00""#, "cron: 0 0 29 2 *");
    world
        .add_job("digest", &example)
        .configure(&format!("notify: {{command: [tee, -a, '{}']}}", sent.display()));
    world.run(&["pause"]).exits(0);
    let _daemon = world.daemon();
    wait_until("the queue is stored", || status(&world)["orgs"][0]["queue"]["total"] == 130);
    let stored = status(&world);

    world.run(&["jobs", "run", "digest"]).exits(0);

    assert_has(&std::fs::read_to_string(sent).unwrap(), &["0 running, 130 waiting", "Held"]);
    assert_eq!(reasons(&stored).len(), 100);
    world.run(&["status"]).says(&["6 tasks: paused", "and 124 more"]);
}
