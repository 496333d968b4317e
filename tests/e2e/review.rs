//! `review`, and what `status` and the digest say of its cards.

use crate::support::*;

on_both_boards!(what_needs_care_comes_first_and_a_card_that_was_moved_on_is_left_out);

fn listed(world: &World) -> Vec<Value> {
    world.run(&["review", "--json"]).exits(0).json().as_array().unwrap().clone()
}

fn titles(cards: &[Value]) -> Vec<&str> {
    cards.iter().map(|card| card["title"].as_str().unwrap()).collect()
}

fn run_all(world: &World) {
    while world.cards().iter().any(|card| card.status() == "Ready") {
        world.once();
    }
}

fn what_needs_care_comes_first_and_a_card_that_was_moved_on_is_left_out(board: Board) {
    let mut world = World::for_merging(board);
    world.configure("{max_sessions: 4, tasks: {check: [test, -f, README.md]}}");
    let [fine, clash, moved] =
        ["fine", "clash", "moved"].map(|name| world.task_that_writes(name, "one\ntwo\n"));
    world.model.script_for("Refuse it", [refusal()]);
    world.add(task("Refuse it"));
    run_all(&world);
    world.add(task("From elsewhere").status("Review"));
    world.add(task("Parked").status("Blocked"));
    world.colleague_pushes("main", "clash", "other\n");
    world.site.git(&["fetch", "-q"]);
    moved.move_to("Done");
    let repository = || (world.site.git(&["for-each-ref"]), world.site.git(&["count-objects"]));
    let before = repository();

    let cards = listed(&world);

    assert_eq!(titles(&cards), ["Refuse it", "Add clash", "Add fine", "From elsewhere"]);
    let facts = |card: &Value| {
        json!(["task_id", "outcome", "check", "files", "added", "behind", "conflicts"].map(|key| &card[key]))
    };
    assert_eq!(facts(&cards[1]), json!([clash.id, "done", "passed", 1, 2, 1, ["clash"]]));
    assert_eq!(facts(&cards[2]), json!([fine.id, "done", "passed", 1, 2, 1, []]));
    assert!(cards[2]["cost_usd"].as_f64().unwrap() > 0.0 && cards[3]["cost_usd"].is_null());
    assert_eq!(repository(), before);
    let id = cards[2]["short_id"].as_str().unwrap();
    let table = world.run(&["review"]).exits(0).stdout;
    assert_in_order(&table, &["failed", "1 behind, 1 conflict", id, "+2 -0", "elsewhere"]);
    assert!(table.lines().count() == 5 && table.lines().all(|line| line.len() <= 100), "{table}");
    world.run(&["status"]).says(&["4 cards", id]);
    world.run(&["runs"]).says(&[id]);
    let digest = world.run(&["digest"]).says(&["4 to review, 1 failed", &format!("{id}: Add fine")]).text();
    assert!(!digest.contains("Add moved"), "{digest}");

    assert_eq!(world.patched(id), ["fine"]);
    world.run(&["accept", id]).exits(0);
    clash.trash();
    assert_eq!(world.json("status")["to_review"]["total"], 2);
    assert_eq!(world.json("digest")["review"]["total"], 0);
}

#[test]
fn a_board_that_lags_or_is_down_and_a_broken_workspace_do_not_stop_the_list() {
    let world = World::for_merging(Board::Notion);
    let [_, done] = ["kept", "done"].map(|name| world.task_that_writes(name, name));
    run_all(&world);
    world.notion().set_lag(std::time::Duration::from_secs(3600));
    world.notion().take_requests();
    assert_eq!(listed(&world).len(), 2);
    assert!(world.notion().requests().len() <= 6 && world.notion().writes().is_empty());
    world.notion().set_lag(std::time::Duration::ZERO);
    done.move_to("Done");
    assert_eq!(titles(&listed(&world)), ["Add kept"]);
    world.runs().iter().for_each(|run| std::fs::remove_dir_all(run.workspace()).unwrap());
    world.notion().set_down(true);

    let cards = world.run(&["review", "--json"]).exits(0).says(&["last known"]).json();

    assert_eq!(titles(cards.as_array().unwrap()), ["Add kept"]);
    assert_eq!((&cards[0]["confirmed"], &cards[0]["files"]), (&json!(false), &json!(1)));
    assert_has(cards[0]["problem"].as_str().unwrap(), &["is gone"]);
}

#[test]
fn an_id_that_two_orgs_share_is_shown_with_its_org() {
    let mut world = World::for_merging(Board::Folder);
    let other = world.add_org("other", Board::Folder);
    other.add_repo("site");
    let ours = world.add(task("Same"));
    other.add(task("Same"));
    std::fs::rename(other.cards()[0].file(), other.task_file(&ours.id)).unwrap();
    world.once().exits(0);

    let cards = listed(&world);

    assert_eq!(cards.len(), 2);
    for card in cards {
        let shown = world.run(&["show", "--json", card["short_id"].as_str().unwrap()]).exits(0).json();
        assert_eq!(shown["org"], card["org"]);
    }
}
