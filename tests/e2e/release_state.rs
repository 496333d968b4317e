//! What release 1 stored opens whole, and its open work finishes.

use crate::support::postgres::Postgres;
use crate::support::*;

/// Objects may have gained keys. All else is equal.
#[track_caller]
fn assert_includes(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (key, value) in then {
                assert!(now.contains_key(key), "{place}.{key} is gone");
                assert_includes(&now[key], value, &format!("{place}.{key}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                assert_includes(now, then, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

/// Oldest first.
fn runs_of(world: &World, task: &str) -> Vec<Run> {
    world.runs().into_iter().rev().filter(|run| run.task_id.as_deref() == Some(task)).collect()
}

fn script_second_half(world: &World) {
    let steps = [write("second.txt", "second"), journal("Wrote both", "Two files."), say("It is whole.")];
    world.model.script_for("Write both halves", steps);
}

#[track_caller]
fn assert_interrupted_run_resumed(world: &World) {
    let [cut_off, resumed] = runs_of(world, "interrupted").try_into().unwrap();
    assert_eq!((cut_off.outcome(), cut_off.cost_usd), ("interrupted", Some(0.003)));
    assert_eq!((resumed.outcome(), resumed.cost_usd), ("done", Some(0.009)));
    assert_eq!((&resumed.session_id, &resumed.workspace), (&cut_off.session_id, &cut_off.workspace));
    assert_has(&world.model.wait_for_request("Write both halves").everything(), &["echo first"]);
    let card = world.card("interrupted");
    assert_eq!(card.status(), "Review");
    assert_has(&card.report(), &["It is whole.", "first.txt", "second.txt"]);
}

#[test]
fn the_state_folder_opens_whole_and_its_open_work_finishes() {
    let mut world = World::new(Board::Folder);
    let recording = Recording::new("solo", &world);
    recording.restore_board(&mut world);
    recording.restore_host(&mut world);
    let (finished, history) = (read_file(&world.task_file("finished")), world.history("ada"));

    let shown: Value = serde_json::from_str(&recording.read("shown.json")).unwrap();
    for (command, then) in shown.as_object().unwrap() {
        assert_includes(&world.json(command), then, command);
    }
    world.run(&["logs", "finished"]).exits(0).says(&["echo Hello", "The greeting is fixed."]);
    world.run(&["logs", world.job("backup")["run_id"].as_str().unwrap()]).exits(0).says(&["Backed up."]);
    world.run(&["diff", "finished"]).exits(0).says(&["greeting.txt", "+Hello"]);

    script_second_half(&world);
    let paint = [write("door.txt", "blue"), journal("Painted the door", "Blue."), say("It is blue.")];
    world.model.script_for("Paint the door", paint);
    world.model.script_for("Which number was it?", [say("It was 42.")]);
    world.run(&["attention", "answer", "colour", "Blue, please."]).exits(0);
    let mut daemon = world.daemon();
    for task in ["unsent", "interrupted", "waiting"] {
        world.card(task).wait_for_status("Review");
    }
    wait_until("the agent has answered", || world.history("ada").len() == 4);
    daemon.signal(Signal::SIGTERM);
    daemon.wait().exits(0);

    assert_interrupted_run_resumed(&world);

    let [asked, answered] = runs_of(&world, "waiting").try_into().unwrap();
    assert_eq!((answered.outcome(), answered.cost_usd), ("done", Some(0.009)));
    assert_eq!(answered.session_id, asked.session_id);
    assert_has(&world.model.wait_for_request("Blue, please.").conversation(), &["I need a colour."]);

    assert_has(&world.card("unsent").report(), &["The stock is counted.", "stock.txt"]);
    assert_eq!((world.json("outbox"), world.json("attention")), (json!([]), json!([])));
    let mut entries = Vec::from_iter(world.entries().into_iter().map(|entry| entry.title));
    entries.sort();
    assert_eq!(entries, ["Counted the stock", "Fixed the greeting", "Painted the door", "Wrote both"]);

    assert_has(&world.model.wait_for_request("Which number was it?").everything(), &["I will remember 42."]);
    assert_eq!(world.history("ada")[..2], history);

    // Nothing that was over ran again: the new runs are the two tasks' and the agent's.
    assert_eq!(world.runs().len(), 6 + 3);
    assert_eq!(world.json("cost")["total"]["cost_usd"], 0.054);
    assert_eq!(read_file(&world.task_file("finished")), finished);
    let attempts = |text: String| serde_json::from_str::<Value>(&text).unwrap();
    assert_eq!(
        attempts(read_file(&world.state_dir().join("jobs.json"))),
        attempts(recording.read("state/jobs.json"))
    );
}

fn with_recorded_tables() -> (World, Recording, Postgres) {
    let (mut world, postgres) = (World::new(Board::Folder), Postgres::start());
    let recording = Recording::new("postgres", &world);
    recording.restore_board(world.set_env("AGENT_WORKER_POSTGRES_URL", &postgres.url()));
    postgres.sql(&recording.read("postgres.sql"));
    script_second_half(&world);
    (world, recording, postgres)
}

/// Each card, its fencing number, and whether it is free.
fn claims(postgres: &Postgres) -> String {
    postgres.sql("SELECT card, fence, claim IS NULL FROM agent_worker_claims ORDER BY card")
}

#[test]
fn an_upgraded_host_goes_on_with_its_claim_in_postgres() {
    let (mut world, recording, postgres) = with_recorded_tables();
    recording.restore_host(&mut world);

    world.once().exits(0);

    assert_interrupted_run_resumed(&world);
    assert_eq!(claims(&postgres), "finished|1|t\ninterrupted|1|t");
}

#[test]
fn a_new_host_takes_over_a_lapsed_claim_and_leaves_a_taken_slot() {
    let (world, _, postgres) = with_recorded_tables();

    world.once().exits(0);

    let card = world.card("interrupted");
    assert_eq!(card.status(), "Review");
    assert_has(&card.notes()[0], &["old-host", "workspaces/acme/interrupted/site"]);
    assert_eq!(claims(&postgres), "finished|1|t\ninterrupted|2|t");
    assert_eq!(only(world.runs()).outcome(), "done");
    let job = world.job("backup");
    assert_eq!(job["last_result"], "elsewhere");
    assert_has(job["reason"].as_str().unwrap(), &["old-host"]);
}
