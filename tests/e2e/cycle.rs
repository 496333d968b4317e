//! From Ready to Review, and which card goes first.

use crate::support::*;

on_both_boards!(
    cards_go_by_priority_then_age_one_for_each_tick,
    a_card_waits_until_its_blockers_are_done,
    a_card_moved_during_the_run_stays_where_it_was_put,
    a_card_trashed_during_the_run_stays_trashed,
);

pub fn a_ready_card_reaches_review(runner: Runner, board: Board) {
    let world = World::on(runner, board);
    let card = world.add(task("Fix the greeting"));
    let (head, remote) = (world.site.git(&["rev-parse", "HEAD"]), world.site.remote_refs());
    let gate = Gate::new();
    world.model.script([
        write("greeting.txt", "Hello\n").held_by(&gate),
        journal("Fixed the greeting", "It had a typo."),
        say("The greeting is right now."),
    ]);

    let once = world.spawn(&["once"]);
    gate.wait();
    assert_eq!(card.status(), "In progress");
    assert_eq!(only(world.runs()).outcome, None);
    gate.open();
    let once = once.wait().exits(0);

    assert_eq!(card.status(), "Review");
    if board == Board::Notion {
        assert_eq!(world.notion().status_writes(&card.id), ["In progress", "Review"]);
    }
    let run = only(world.runs());
    assert_eq!((run.outcome(), run.org.as_str(), run.task_id.as_ref()), ("done", "acme", Some(&card.id)));

    assert!(run.workspace().starts_with(world.workspaces_dir()));
    assert_eq!(read_file(&run.workspace().join("greeting.txt")), "Hello\n");
    assert_eq!(git(run.workspace(), &["status", "--porcelain"]), "?? greeting.txt");
    assert_eq!(git(run.workspace(), &["rev-parse", "HEAD"]), head);
    assert_eq!(
        (world.site.git(&["status", "--porcelain"]), world.site.remote_refs()),
        (String::new(), remote)
    );

    let entry = only(world.entries());
    assert_eq!((&entry.session, entry.task.as_ref(), entry.is_draft), (&run.token(), Some(&card.id), false));
    assert_has(&entry.title, &["Fixed the greeting"]);
    assert_has(&entry.body, &["It had a typo."]);

    let (price, on_card) =
        if runner == Runner::Claude { ("$0.0090", "$0.0") } else { ("unpriced", "npriced") };
    let cost_line = &*format!("cost: {price} turns=3 in=3000 out=300 cache_read=0");
    assert_eq!(once.cost_lines(), [cost_line]);
    assert_eq!(world.log().matches(cost_line).count(), 1);

    let branch = git(run.workspace(), &["branch", "--show-current"]);
    assert_has(&branch, &["fix-the-greeting"]);
    assert_in_order(&card.report(), &["The greeting is right now.", "greeting.txt", &branch, on_card]);
    assert_has(&card.report(), &["ournal"]);
    world.run(&["runs"]).exits(0).says(&["Fix the greeting", "done"]);
    world.run(&["show", &run.id]).exits(0).says(&["Fix the greeting", "The greeting is right now."]);

    assert!(world.once().exits(0).cost_lines().is_empty());
    assert_eq!((world.runs().len(), card.notes().len(), world.model.requests().len()), (1, 1, 3));
}

fn cards_go_by_priority_then_age_one_for_each_tick(board: Board) {
    let world = World::new(board);
    let unranked = world.add(task("Oldest, with no priority"));
    let older = world.add(task("Older").priority(2));
    let newer = world.add(task("Newer").priority(2));
    let urgent = world.add(task("Urgent").priority(1));
    let unreleased = world.add(task("Not released").priority(0).status("Not started"));
    let expected = [urgent, older, newer, unranked];

    for finished in 1..=3 {
        world.once().exits(0);
        let statuses = expected.each_ref().map(Card::status);
        assert_eq!(statuses, [0, 1, 2, 3].map(|index| if index < finished { "Review" } else { "Ready" }));
    }
    assert_eq!(unreleased.status(), "Not started");
}

fn a_card_waits_until_its_blockers_are_done(board: Board) {
    let world = World::new(board);
    let blocker = world.add(task("Lay the base").status("Review"));
    let card = world.add(task("Build on it").blocked_by(&blocker));

    world.once().exits(0);
    assert_eq!((card.status().as_str(), world.model.requests().len()), ("Ready", 0));

    blocker.move_to("Done");
    world.once().exits(0);
    assert_eq!(card.status(), "Review");
}

/// Runs a session that journals, and lets a person act before it ends.
fn interfere(world: &World, act: impl FnOnce()) {
    let gate = Gate::new();
    world.model.script([write("work.txt", "kept\n"), journal("Work", "Some."), say("Done.").held_by(&gate)]);
    let once = world.spawn(&["once"]);
    gate.wait();
    act();
    gate.open();
    once.wait().exits(0);

    let run = only(world.runs());
    assert_eq!(run.outcome(), "cancelled");
    assert_eq!(read_file(&run.workspace().join("work.txt")), "kept\n");
    assert_eq!(only(world.entries()).session, run.token());
}

fn a_card_moved_during_the_run_stays_where_it_was_put(board: Board) {
    let world = World::new(board);
    let card = world.add(task("Second thoughts"));
    interfere(&world, || card.move_to("Not started"));
    world.once().exits(0);
    assert_eq!(card.status(), "Not started");
}

fn a_card_trashed_during_the_run_stays_trashed(board: Board) {
    let world = World::new(board);
    let card = world.add(task("Never mind"));
    interfere(&world, || card.trash());
    world.once().exits(0);
    assert!(card.is_trashed());
}

#[test]
fn each_org_gets_a_task_and_org_narrows_the_tick() {
    let mut world = World::new(Board::Folder);
    let other = world.add_org("other", Board::Notion);
    let cards = [world.add(task("Ours")), other.add(task("Theirs")), other.add(task("Theirs too"))];

    world.run(&["once", "--org", "other"]).exits(0);
    assert_eq!(cards.each_ref().map(Card::status), ["Ready", "Review", "Ready"]);

    assert_eq!(world.once().exits(0).cost_lines().len(), 2);
    assert_eq!(cards.each_ref().map(Card::status), ["Review"; 3]);
    assert_eq!((world.entries().len(), other.entries().len()), (1, 2));
}

#[test]
fn a_second_worker_does_not_run_the_same_card() {
    let world = World::new(Board::Folder);
    world.add(task("Only once"));
    let gate = Gate::new();
    world.model.script([journal("Once", "Only once.").held_by(&gate)]);
    let first = world.spawn(&["once"]);
    gate.wait();

    assert!(world.once().cost_lines().is_empty());

    gate.open();
    first.wait().exits(0);
    assert_eq!(only(world.runs()).outcome(), "done");
}
