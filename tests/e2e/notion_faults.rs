//! Notion lags, refuses and loses answers; nothing is written twice or lost.

use std::time::Duration;

use crate::support::*;

#[test]
fn a_write_that_was_saved_but_answered_503_is_not_repeated() {
    let world = World::new(Board::Notion);
    let card = world.add(task("Survive lost answers"));
    for write in ["PATCH /pages", "POST /pages", "POST /comments"] {
        world.notion().fail_next(write, Fault::SavedThen503);
    }

    world.once().exits(0);

    assert_eq!(world.notion().writes().iter().filter(|write| write.status == 503).count(), 3);
    assert_eq!((card.status().as_str(), only(world.runs()).outcome()), ("Review", "done"));
    assert_has(&card.report(), &[DEFAULT_SUMMARY]);
    assert!(!only(world.entries()).is_draft);
}

#[test]
fn without_comment_rights_the_report_ends_the_page() {
    let world = World::new(Board::Notion);
    world.notion().allow_comments(&world.notion().token, false);
    let card = world.add(task("Report anyway").body("The instruction."));

    world.once().exits(0);

    assert_eq!((card.status().as_str(), card.notes().len()), ("Review", 0));
    let page = world.notion().body(&card.id);
    assert_in_order(&page, &["The instruction.", DEFAULT_SUMMARY]);
    assert_eq!(page.matches(DEFAULT_SUMMARY).count(), 1);
}

#[test]
fn a_lagging_query_neither_reruns_a_card_nor_twins_its_entry() {
    let world = World::new(Board::Notion);
    let withdrawn = world.add(task("Withdrawn").priority(1));
    let card = world.add(task("Wanted").priority(2));
    world.notion().set_lag(Duration::from_secs(3600));
    withdrawn.move_to("Not started");

    world.once().exits(0);
    world.once().exits(0);

    assert_eq!([withdrawn.status(), card.status()], ["Not started", "Review"]);
    assert_eq!(only(world.runs()).title, "Wanted");
    assert!(!only(world.entries()).is_draft);
}

#[test]
fn a_hand_back_during_an_outage_is_sent_by_the_next_start() {
    let world = World::new(Board::Notion);
    let card = world.add(task("Outlast the outage"));
    let gate = Gate::new();
    world.model.script([write("a.txt", "a").held_by(&gate), journal("Kept", "Written during an outage.")]);
    let once = world.spawn(&["once"]);
    gate.wait();
    world.notion().set_down(true);
    gate.open();
    once.wait().exits(1);

    world.notion().set_down(false);
    world.once().exits(0);

    assert_eq!((card.status().as_str(), card.notes().len(), world.runs().len()), ("Review", 1, 1));
    assert_has(&only(world.entries()).body, &["Written during an outage."]);
}

#[test]
fn an_entry_that_notion_cannot_parse_is_written_with_plain_text() {
    let world = World::new(Board::Notion);
    let card = world.add(task("Write it down"));
    world.model.script([write("a.txt", "a"), journal("Kept", "Unparsable.")]);
    world
        .notion()
        .fail_when(usize::MAX, Fault::Invalid, |request| request.body.to_string().contains("Unparsable."));

    world.once().exits(0);

    assert_eq!(card.status(), "Review");
    assert_has(&only(world.entries()).body, &["refused this entry's text"]);
}
