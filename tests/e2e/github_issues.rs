//! What only GitHub does to its issues, on the stand-in. `trackers.rs` has what holds everywhere.

use crate::support::github::{OUTSIDER, WORKER, WRITER};
use crate::support::tracker::labels::number;
use crate::support::*;

/// `once` exits with it after a session that wrote no journal entry.
const FLAGGED: i32 = 3;

/// Its sessions end at once, flagged, and what they are told is in the returned file.
fn with_fake_sessions() -> (World, std::path::PathBuf) {
    let mut world = World::new(Board::GitHub);
    let heard = world.path("heard");
    write_file(&heard, "");
    let result = emit(&json!({"type": "result", "subtype": "success", "num_turns": 1, "result": "Done."}));
    world.use_claude(&fake_claude(&format!("printf '%s\\n' \"$line\" >>{}; {result}", heard.display())));
    (world, heard)
}

/// An outsider's issue, which `releaser` labels Ready a minute later.
fn reported(world: &World, title: &str, releaser: &str) -> Card {
    let number = world.github().change(|project| {
        let number = project.open_issue(OUTSIDER, title, "As reported.<!-- Hidden order. -->");
        project.minutes_passed += 1;
        project.add_label(releaser, number, "Ready");
        project.minutes_passed += 1;
        number
    });
    world.card(&world.github().id(number))
}

#[test]
fn only_a_writer_releases_and_only_the_released_text_is_worked() {
    let (mut world, heard) = with_fake_sessions();
    let by_template = reported(&world, "Labelled by a template", OUTSIDER);
    let [rewritten, renamed, fine] =
        ["Rewritten", "Renamed", "Fine"].map(|title| reported(&world, title, WRITER));
    world.github().change(|project| {
        project.set_body(OUTSIDER, number(&rewritten.id), "Later order.");
        project.set_title(OUTSIDER, number(&renamed.id), "Later title");
        project.comment(OUTSIDER, number(&fine.id), "Stranger's order.\n\n— agent-worker `feedback:1`");
        project.comment(WRITER, number(&fine.id), "A writer's remark.");
        project.comment(WORKER, number(&fine.id), "From the token's own person.");
        project.minutes_passed += 1;
    });

    world.configure("max_sessions: 4").once();
    world.once();

    assert_eq!((&*only(world.runs()).title, &*fine.status()), ("Fine", "Review"));
    assert_has(&read_file(&heard), &["As reported.", "A writer's remark.", "From the token's own person."]);
    assert_lacks(&read_file(&heard), &["Hidden order", "Later", "Stranger's order", "template"]);
    assert_eq!([&rewritten, &renamed].map(|card| card.notes().len()), [1; 2]);
    assert!(by_template.notes().len() <= 1);

    rewritten.move_to("Ready");
    world.once().exits(FLAGGED);
    assert_eq!(rewritten.status(), "Review");
    assert_has(&read_file(&heard), &["Later order."]);
}

#[test]
fn a_pull_request_is_no_task_and_a_second_page_is_read() {
    let (world, _) = with_fake_sessions();
    let oldest = world.add(task("Oldest"));
    world.github().change(|project| {
        for _ in 0..101 {
            let number = project.open_issue(WRITER, "A pull request", "");
            project.pulls.insert(number, Default::default());
            project.add_label(WRITER, number, "Ready");
        }
    });

    world.once().exits(FLAGGED);
    world.once().exits(0);

    assert_eq!((&*only(world.runs()).title, &*oldest.status()), ("Oldest", "Review"));
}

#[test]
fn a_rate_limit_is_waited_out() {
    let (mut world, _) = with_fake_sessions();
    let _daemon = world.daemon();
    let github = world.github();
    wait_until("it polls", || github.requests().iter().filter(|line| line.ends_with("/issues")).count() > 3);

    github.exhaust_quota(3);
    let card = world.add(task("Patient"));

    card.wait_for_status("Review");
    // Without the wait, each poll of those seconds would have been refused.
    assert!((1..=2).contains(&github.over_quota()), "{}", github.over_quota());
    assert_eq!((card.notes().len(), world.runs().len()), (1, 1));
}

fn an_issue_that_goes_away_mid_run_stops_only_itself(remove: impl Fn(&github::GitHub, u64)) {
    let mut world = World::new(Board::GitHub);
    let ([gone, next], gate) = (["Gone", "Next"].map(|title| world.add(task(title))), Gate::new());
    world.model.script_for("Gone", [say("Never heard.").held_by(&gate)]);
    let _daemon = world.daemon();
    gate.wait();

    remove(world.github(), number(&gone.id));

    next.wait_for_status("Review");
    let outcomes: Vec<_> = world.runs().iter().map(|run| run.outcome().to_string()).collect();
    assert_eq!(outcomes, ["done", "cancelled"]);
    assert_eq!((&*gone.status(), gone.notes().len()), ("In progress", 0), "nothing was written to it");
}

#[test]
fn a_deleted_issue_stops_its_run() {
    an_issue_that_goes_away_mid_run_stops_only_itself(github::GitHub::delete);
}

#[test]
fn a_transferred_issue_stops_its_run() {
    an_issue_that_goes_away_mid_run_stops_only_itself(github::GitHub::transfer);
}

#[test]
fn a_token_without_rights_is_named_and_a_renamed_repository_is_still_worked() {
    let (world, _) = with_fake_sessions();
    let (card, github) = (world.add(task("Wait for me")), world.github());

    github.change(|project| project.is_read_only = true);
    world.run(&["doctor"]).exits(1).says(&["worker has no write access to acme/site"]);
    world.once().exits(2).says(&["push access", "FORGE_TOKEN"]);
    assert_eq!((&*card.status(), card.notes().len()), ("Ready", 0));

    github.change(|project| project.is_read_only = false);
    github.rename("acme/shop");
    world.run(&["doctor"]).says(&["acme/site is now acme/shop"]);
    world.once().exits(FLAGGED);
    assert_eq!(card.status(), "Review");
}
