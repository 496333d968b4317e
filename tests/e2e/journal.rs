//! Every session that did any work leaves exactly one entry.

use crate::support::*;

pub fn a_skipped_journal_gets_one_draft_and_a_flag(runner: Runner, board: Board) {
    let world = World::on(runner, board);
    let card = world.add(task("Forget the journal"));
    world.model.script([write("notes.txt", "x\n"), say("I wrote the notes.").repeat()]);

    world.once().exits(3);
    world.once().exits(0);

    let (run, entry) = (only(world.runs()), only(world.entries()));
    assert_eq!((run.outcome(), card.status().as_str()), ("flagged", "Review"));
    assert_eq!((entry.is_draft, entry.session), (true, run.token()));
    assert_has(&entry.body, &["I wrote the notes.", "notes.txt"]);
    assert_in_order(&card.report(), &["journal", "I wrote the notes."]);
}

pub fn a_second_call_updates_the_entry(runner: Runner, board: Board) {
    let world = World::on(runner, board);
    world.add(task("Journal twice"));
    world.model.script([journal("Early", "A first thought."), journal("Final", "What I learned.")]);

    world.once().exits(0);

    let entry = only(world.entries());
    assert_eq!((entry.title.as_str(), entry.is_draft), ("Final", false));
    assert_has(&entry.body, &["What I learned."]);
    assert_lacks(&entry.body, &["A first thought."]);
}

#[test]
fn a_call_without_a_body_is_no_entry() {
    let world = World::new(Board::Folder);
    world.add(task("Journal nothing"));
    world.model.script([write("a.txt", "a"), tool(JOURNAL_TOOL, json!({"title": "Empty", "body": " "}))]);

    world.once().exits(3);

    assert!(only(world.entries()).is_draft);
}
