//! A person wins: `pause`, `cancel`, `release`, and moving a running card.

use crate::support::*;

/// A session that has written a file and then waits for the model.
fn stuck(world: &World) -> (Card, Gate) {
    let gate = Gate::new();
    world.model.script([write("half.txt", "half"), say("Never heard.").held_by(&gate)]);
    (world.add(task("Long")), gate)
}

#[test]
fn a_pause_holds_until_resume_wakes_the_daemon() {
    let mut world = World::new(Board::Folder);
    let card = world.add(task("Later"));
    world.run(&["pause", "--reason", "my own turn"]).exits(0);
    world.run(&["once", "--dry-run"]).exits(0).says(&["my own turn"]);
    let daemon = world.configure("poll_seconds: 3600").spawn(&["run"]);
    daemon.wait_for_output("my own turn");
    assert_eq!(card.status(), "Ready");

    world.run(&["resume"]).exits(0);

    card.wait_for_status("Review");
}

#[test]
fn moving_a_running_card_stops_its_run() {
    let mut world = World::new(Board::Notion);
    let (card, gate) = stuck(&world);
    let daemon = world.daemon();
    gate.wait();

    card.move_to("Not started");

    daemon.wait_for_output("is cancelled");
    wait_until("the entry is written", || world.entries().len() == 1);
    assert_eq!((card.status().as_str(), world.last_run().cost_usd.is_some()), ("Not started", true));
}

#[test]
fn cancel_ends_a_live_run_and_release_starts_it_again() {
    let mut world = World::new(Board::Notion);
    let (card, gate) = stuck(&world);
    let _daemon = world.daemon();
    gate.wait();

    world.run(&["cancel", &card.id]).exits(0);

    let run = world.last_run();
    assert_eq!((run.outcome(), card.status().as_str(), world.entries().len()), ("cancelled", "Blocked", 1));
    assert_has(&card.report(), &["Cancelled", "half.txt"]);
    world.run(&["cancel", "last"]).exits(1).says(&["nothing to cancel"]);

    world.run(&["release", &run.id]).exits(0);
    card.wait_for_status("Review");
    assert_eq!(world.last_run().session_id, run.session_id);
}

#[test]
fn without_a_daemon_they_settle_what_a_crash_left() {
    for (command, status) in [("cancel", "Blocked"), ("release", "Ready")] {
        let mut world = World::new(Board::Folder);
        let (card, gate) = stuck(&world);
        let daemon = world.daemon();
        gate.wait();
        daemon.kill();

        world.run(&[command, "last"]).exits(0);

        assert_eq!((card.status().as_str(), world.entries().len(), world.processes()), (status, 1, vec![]));
    }
}

#[test]
fn release_frees_a_strangers_card_and_an_unreleased_one_but_no_done_one() {
    let world = World::new(Board::Folder);
    let cards = ["In progress", "Not started", "Done"].map(|status| world.add(task("Theirs").status(status)));

    world.run(&["release", &cards[0].id]).exits(0);
    world.run(&["release", &cards[1].id]).exits(0);
    world.run(&["release", &cards[2].id]).exits(1).says(&["on the board"]);

    assert_eq!(cards.each_ref().map(Card::status), ["Ready", "Ready", "Done"]);
}

#[test]
fn cancel_ends_a_job() {
    let mut world = World::new(Board::Folder);
    let daemon = world.add_job("slow", "at: 0:00\nargv: [sleep, '600']").daemon();
    daemon.wait_for_output("starts");

    world.run(&["cancel", "slow"]).exits(0);

    assert_eq!(world.job("slow")["last_result"], "cancelled");
}
