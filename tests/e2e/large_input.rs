//! The worst input of its size, which would take a quadratic parser minutes.

use crate::support::*;

on_both_boards!(a_card_of_unfinished_links_is_done_like_any_other);

fn a_card_of_unfinished_links_is_done_like_any_other(board: Board) {
    let world = World::new(board);
    let card = world.add(task("Brackets").body(&"\\[`id` ".repeat(27_000)));

    world.once().exits(0);

    assert_eq!(card.status(), "Review");
}

#[test]
fn a_stream_line_of_tiny_values_is_read_in_part_and_the_run_goes_on() {
    let mut world = World::new(Board::Folder);
    let values = "{\"\":0},".repeat(200_000);
    let line =
        format!(r#"{{"junk":[{values}0],"type":"assistant","message":{{"content":"After the junk."}}}}"#);
    write_file(&world.home.join("line"), line + "\n");
    world.use_claude("case $1 in -p) cat \"$HOME/line\";; esac; exec claude \"$@\"");
    world.add(task("Look around"));

    world.once().exits(0);

    world.run(&["logs", "last"]).exits(0).says(&["After the junk."]);
}
