//! `request_attention`, and the answer's way back.

use serde_json::Value;

use crate::support::*;

fn ask(changes: Value) -> Reply {
    let mut arguments = json!({"key": "colour", "title": "Red or blue?", "body": "Both fit."});
    changes.as_object().unwrap().iter().for_each(|(key, value)| arguments[key] = value.clone());
    tool("mcp__worker__request_attention", arguments)
}

fn open_requests(world: &World) -> Vec<Value> {
    world.run(&["attention", "--json"]).exits(0).json().as_array().unwrap().clone()
}

pub fn a_question_survives_a_restart_and_a_comment_answers_it(runner: Runner, board: Board) {
    let world = World::on(runner, board);
    let (card, gate) = (world.add(task("Paint it")), Gate::new());
    world.model.script([ask(json!({})), say("I need a colour.").held_by(&gate)]);
    let once = world.spawn(&["once"]);
    gate.wait();
    card.comment("Written before the question.");
    gate.open();
    once.wait().exits(0);
    let first = world.last_run();
    assert_eq!((first.outcome(), card.status().as_str()), ("waiting", "Blocked"));
    assert_in_order(&card.report(), &["Red or blue?", "Both fit.", "I need a colour."]);

    world.once().exits(0);
    assert_eq!((world.runs().len(), open_requests(&world).len()), (1, 1));

    card.comment("Blue, please.");
    world.model.script([write("colour.txt", "blue"), journal("Painted", "Blue.")]);
    world.once().exits(0);

    assert_in_order(&world.model.last_request().everything(), &["I need a colour.", "Blue, please."]);
    let second = world.last_run();
    assert_eq!(
        (card.status().as_str(), second.outcome(), &second.session_id),
        ("Review", "done", &first.session_id)
    );
    assert!(!only(world.entries()).is_draft && open_requests(&world).is_empty());
}

#[test]
fn the_slot_is_free_meanwhile_and_the_command_answers_too() {
    let mut world = World::new(Board::Folder);
    let cards = [world.add(task("Paint it")), world.add(task("Other"))];
    let again = ask(json!({"title": "Changed?", "expires_in": 604_800}));
    world.model.script_for(
        "Paint it",
        [ask(json!({"expires_in": 600})), again, journal("Asked", "Which."), say("Waiting.")],
    );
    let _daemon = world.configure("poll_seconds: 3600").spawn(&["run"]);
    cards[1].wait_for_status("Review");
    let request = only(open_requests(&world));
    let time = |key: &str| request[key].as_str().unwrap().parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    assert_eq!(
        (&request["title"], (time("expires_at") - time("opened_at")).num_seconds()),
        (&json!("Red or blue?"), 600)
    );

    world.run(&["attention", "answer", "colour", "Red."]).exits(0);

    world.model.wait_for_request("Red.");
    cards[0].wait_for_status("Review");
    world
        .run(&["attention", "answer", &request["id"].to_string(), "Blue."])
        .exits(1)
        .says(&["answered already"]);
}

#[test]
fn expiry_posts_one_comment_and_resumes_nothing() {
    let mut world = World::new(Board::Folder);
    let card = world.add(task("Paint it"));
    world.model.script([ask(json!({"expires_in": 1})), say("Waiting.")]);
    let daemon = world.daemon();
    wait_until("the expiry is on the card", || card.notes().len() == 2);
    daemon.kill();

    card.comment("Too late.");
    world.once().exits(0);

    assert_eq!((card.status().as_str(), card.notes().len(), world.runs().len()), ("Blocked", 2, 1));
    assert_has(&card.notes()[1], &["expired"]);
}

#[test]
fn an_answer_does_not_resume_a_card_that_has_moved() {
    let world = World::new(Board::Folder);
    let card = world.add(task("Paint it"));
    world.model.script([ask(json!({})), say("Waiting.")]);
    world.once().exits(0);

    card.move_to("Not started");
    world.run(&["attention", "answer", "colour", "Red."]).exits(0);
    world.once().exits(0);

    assert_eq!((card.status().as_str(), world.runs().len()), ("Not started", 1));
}

#[test]
fn bad_arguments_can_be_corrected_and_a_withdrawn_question_waits_for_nobody() {
    let world = World::new(Board::Folder);
    let card = world.add(task("Paint it"));
    let bad = [
        json!({"title": "t".repeat(121)}),
        json!({"body": "b".repeat(1001)}),
        json!({"key": "a b"}),
        json!({"expires_in": 0}),
    ];
    let calls = bad.into_iter().map(ask).reduce(Reply::and).unwrap();
    let resolve = tool("mcp__worker__resolve_attention", json!({"key": "colour"}));
    world.model.script([calls, ask(json!({})), resolve, ask(json!({})), journal("Decided", "Myself.")]);

    world.once().exits(0);

    let results = world.model.last_request().tool_results().join("\n");
    assert_in_order(
        &results,
        &[
            "limit is 120",
            "limit is 1000",
            "only letters",
            "from 1 to",
            "Asked",
            "Withdrawn",
            "does not reopen",
        ],
    );
    assert_eq!(card.status(), "Review");
}

pub fn a_jobs_session_resumes_on_its_answer(runner: Runner) {
    let mut world = World::on(runner, Board::Folder);
    world.add_job("paint", &format!("at: 0:00\nrunner: {}\nprompt: Paint it.", runner.name()));
    world.model.script([ask(json!({})), say("Waiting.")]);
    world.once().exits(0);

    world.run(&["attention", "answer", "colour", "Red."]).exits(0);
    world.once().exits(0);
    world.once().exits(0);

    let runs = world.runs();
    assert_eq!(runs.iter().map(Run::outcome).collect::<Vec<_>>(), ["done", "waiting"]);
    assert_eq!(world.model.last_request().runner(), runner);
    assert_in_order(&world.model.last_request().everything(), &["Waiting.", "Red."]);
}
