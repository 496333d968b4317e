//! `--dry-run` explains, and writes nothing.

use crate::support::*;

on_both_boards!(a_dry_run_explains_and_leaves_everything_as_it_was);

fn a_dry_run_explains_and_leaves_everything_as_it_was(board: Board) {
    let world = World::new(board);
    let first = world.add(task("Goes first").body("The first instruction.").priority(1));
    world.add(task("Goes second").priority(2));
    world.add(task("Has to wait").blocked_by(&first));
    world.add(task("Has no home").repos(&["nowhere"]).priority(0));
    let dry_run = |args: &[&str]| {
        let writes = || if board == Board::Notion { world.notion().writes().len() } else { 0 };
        let before = (snapshot(&world.path("")), writes(), world.model.requests().len());
        let output = world.run(args);
        assert_eq!((snapshot(&world.path("")), writes(), world.model.requests().len()), before);
        output
    };

    let plan = dry_run(&["once", "--dry-run"]);
    let plan = plan.says(&["Goes first", "site", "Goes second", "Has to wait", "Has no home", "nowhere"]);
    assert_lacks(&plan.text(), &["<output-discipline>"]);
    let parts = ["<!-- no memory available -->", "The first instruction.", "<output-discipline>"];
    assert_in_order(&dry_run(&["once", "--dry-run", "--show-prompt"]).stdout, &parts);

    // Now with a state folder to leave alone.
    world.once();
    assert_eq!(first.status(), "Review");
    dry_run(&["once", "--dry-run"]).says(&["Goes second"]);
}
