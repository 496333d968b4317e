//! `add`, and `release` of what it files.

use std::io::Write as _;

use serde_json::Value;

use crate::support::notion::{Fault, column};
use crate::support::*;

on_both_boards!(
    a_task_added_in_a_checkout_waits_until_it_is_released,
    a_daemon_takes_a_ready_task_at_once,
    a_bad_request_files_nothing,
);

fn add(world: &World, title: &str, flags: &str) -> Finished {
    world.run(&Vec::from_iter(["add", title].into_iter().chain(flags.split_whitespace())))
}

#[track_caller]
fn added(world: &World, title: &str, flags: &str) -> Card {
    world.card(add(world, title, &format!("{flags} --json")).exits(0).json()["task_id"].as_str().unwrap())
}

fn a_task_added_in_a_checkout_waits_until_it_is_released(board: Board) {
    let mut world = World::new(board);
    world.add_org("other", Board::Folder);
    add(&world, "Nowhere", "--repo site").exits(2).says(&["--org", "acme, other"]);
    let mut command = world.command(env!("CARGO_BIN_EXE_agent-worker"));
    command.current_dir(world.folder.join("site/.git")).args([
        "add",
        "Bug: fix #12",
        "--body",
        "-",
        "--json",
    ]);
    let mut adding = Running::start(&mut command);
    adding.stdin().write_all("\u{feff}Say héllo.\r\n".as_bytes()).unwrap();
    let filed = adding.wait().exits(0).json();
    let card = world.card(filed["task_id"].as_str().unwrap());
    assert_eq!(
        (&filed["org"], &filed["queued"], &*card.status()),
        (&json!("acme"), &json!(false), "Not started")
    );

    world.run(&["release", filed["url"].as_str().unwrap(), "--org", "acme"]).exits(0);
    world.once().exits(0);
    assert_eq!((&*card.status(), &*world.last_run().title), ("Review", "Bug: fix #12"));
    assert_has(&world.model.last_request().prompt(), &["Say héllo."]);
}

fn a_daemon_takes_a_ready_task_at_once(board: Board) {
    let mut world = World::new(board);
    let first = added(&world, "First", "--repo site --ready");
    let _daemon = world.configure("poll_seconds: 3600").spawn(&["run"]);
    first.wait_for_status("Review");
    let blocked = added(&world, "Blocked", "--repo site --ready --priority 1 --blocked-by last");
    added(&world, "Free", "--repo site --ready --priority 2").wait_for_status("Review");
    assert_eq!(blocked.status(), "Ready");
}

fn a_bad_request_files_nothing(board: Board) {
    let mut world = World::new(board);
    for (title, flags, said) in [
        ("Fix", "", "--repo"),
        ("Fix", "--repo sitee", "did you mean `site`"),
        ("Fix", "--repo ../site", "outside"),
        ("Fix", "--repo site --blocked-by nothing", "no task `nothing`"),
        ("Fix", "--project nothing", "no projects"),
        ("Fix", "--repo site --priority nan", "a number"),
        ("Untitled", "--repo site", "placeholder"),
        (&"x".repeat(201), "--repo site", "the limit is 200"),
    ] {
        add(&world, title, flags).exits(2).says(&[said]);
    }
    world.set_env("AGENT_WORKER_SESSION_ID", "s");
    add(&world, "Fix", "--repo site").exits(2).says(&["from a session"]);
    assert_eq!(world.cards().len(), 0);
}

#[test]
fn the_card_is_fitted_to_the_columns_that_the_tracker_has() {
    let world = World::new(Board::Notion);
    let notion = world.notion();
    world.add_repo("api");
    for name in ["Repos", "Blocked by"] {
        notion.set_column(&notion.tasks, name, Value::Null);
    }
    notion.set_column(&notion.tasks, "Priority", column::choice("select", &["High", "Low"]));
    let web = notion.add_project("Web", &["site"]);
    let card = added(&world, "One", "--repo site --priority 2");
    assert_eq!((notion.get(&card.id, "Project"), &*notion.text(&card.id, "Priority")), (json!([web]), "Low"));

    let shop = notion.add_project("Shop", &["site"]);
    for (flags, said) in [
        ("--repo site", &["--project", "`Web`", "`Shop`"][..]),
        ("--repo api", &["no project leads to `api`"]),
        ("--repo api --project Web", &["does not lead to `api`"]),
        ("--project Wbe", &["no project `Wbe`", "`Web`"]),
        ("--project Web --priority 3", &["1 for `High`, 2 for `Low`"]),
        (&format!("--project Web --blocked-by {}", card.id), &["no relation `Blocked by`"]),
    ] {
        add(&world, "Two", flags).exits(2).says(said);
    }
    assert_eq!(notion.get(&added(&world, "Two", "--repo site --project shop").id, "Project"), json!([shop]));
    assert_eq!(world.cards().len(), 2);
}

#[test]
fn a_lost_answer_files_no_twin_and_an_outage_queues_the_task() {
    let world = World::new(Board::Notion);
    let is_creation = |request: &notion::Request| request.line() == "POST /pages";
    let first = added(&world, "Same", "--repo site");
    world.notion().fail_when(1, Fault::SavedThen503, is_creation);
    assert_ne!(added(&world, "Same", "--repo site").id, first.id);
    assert_eq!(world.cards().len(), 2);

    world.notion().fail_when(usize::MAX, Fault::Unavailable, is_creation);
    add(&world, "Same", "--repo site").exits(0).says(&["Queued", "do not add it again"]);
    assert_eq!(world.cards().len(), 2);
    world.notion().clear_faults();
    world.once().exits(0);
    assert_eq!(world.cards().len(), 3);
}
