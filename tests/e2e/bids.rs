//! `claim: comments`, with the other host's comments put on the card by hand.

use crate::support::notion::Fault;
use crate::support::*;

fn world() -> World {
    let mut world = World::new(Board::Notion);
    world.configure("notion: {claim_wait: 50ms}").bind("claim: comments");
    world
}

const BID: &str = "Claimed by elsewhere\n\n— agent-worker claim:other";

#[test]
fn a_bid_stands_while_the_card_is_worked_on_and_is_no_feedback() {
    let (world, gate) = (world(), Gate::new());
    let card = world.add(task("Greet"));
    let other = world.notion().add_bot();
    world.notion().comment_as(&other, &card.id, "An earlier report.\n\n— agent-worker run:1");
    // The bid is saved, and the answer hides that.
    world.notion().fail_next("POST /comments", Fault::SavedThen503);
    world.model.script([journal("Done", "It is.").held_by(&gate), say("Greeted.")]);

    let once = world.spawn(&["once"]);
    wait_until("the session runs", || gate.arrivals() == 1);
    let during = world.notion().comments(&card.id);
    gate.open();
    once.wait().exits(0);

    assert!(during.len() == 2 && during[1].contains(&world.last_run().token()), "{during:?}");
    let after = world.notion().comments(&card.id);
    assert!(after.len() == 2 && after[1].contains("Greeted."), "{after:?}");
    let prompt = world.model.requests()[0].prompt();
    assert!(!prompt.contains("Claimed by") && !prompt.contains("An earlier report"), "{prompt}");
}

#[test]
fn a_live_bid_keeps_others_off_and_a_card_in_progress_is_never_taken() {
    let world = world();
    let (ready, begun) = (world.add(task("Greet")), world.add(task("Begun").status("In progress")));
    let other = world.notion().add_bot();
    for card in [&ready, &begun] {
        world.notion().comment_as(&other, &card.id, BID);
    }
    world.model.script([journal("Done", "It is."), say("Greeted.")]);

    world.once().exits(0);
    assert!(world.notion().writes().is_empty() && world.runs().is_empty());

    world.notion().advance_minutes(6);
    world.once().exits(0);
    assert_eq!((ready.status().as_str(), begun.status().as_str()), ("Review", "In progress"));
}

#[test]
fn a_host_whose_card_was_claimed_again_stops_and_writes_nothing() {
    let (mut world, gate) = (world(), Gate::new());
    let card = world.configure("poll_seconds: 0.1").add(task("Greet"));
    world.model.script([say("Late.").held_by(&gate)]);

    let once = world.spawn(&["once"]);
    wait_until("the session runs", || gate.arrivals() == 1);
    world.notion().advance_minutes(6);
    world.notion().comment_as(&world.notion().add_bot(), &card.id, BID);
    once.wait().exits(0);

    assert_eq!(world.last_run().outcome(), "cancelled");
    assert_eq!(
        (card.status(), world.notion().comments(&card.id)),
        ("In progress".into(), vec![BID.to_string()])
    );
}

#[test]
fn without_comment_rights_doctor_fails_and_nothing_is_claimed() {
    for (reads, inserts) in [(false, true), (true, false)] {
        let world = world();
        let card = world.add(task("Greet"));
        world.notion().change_bot(&world.notion().token, |bot| {
            (bot.reads_comments, bot.inserts_comments) = (reads, inserts)
        });

        for command in ["doctor", "once"] {
            world.run(&[command]).exits(1).says(&["may read and insert comments"]);
        }
        assert_eq!(
            (card.status().as_str(), world.notion().comments(&card.id).len(), world.runs().len()),
            ("Ready", 0, 0)
        );
    }
}

#[test]
fn a_folder_board_is_refused() {
    let world = World::new(Board::Folder);
    world.bind("claim: comments");
    let card = world.add(task("Greet"));

    world.once().exits(2).says(&["`comments` works only on Notion"]);
    world.run(&["doctor"]).exits(1).says(&["`comments` works only on Notion"]);
    assert_eq!(card.status(), "Ready");
}
