//! `review`, and what `status` and the digest say of its cards.

use crate::support::*;

on_both_boards!(a_task_goes_from_add_to_accept_without_opening_the_board);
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

fn a_task_goes_from_add_to_accept_without_opening_the_board(board: Board) {
    let world = World::for_merging(board);
    if board == Board::Notion {
        world.notion().add_project("Website", &["site"]);
    }
    let work_on = |file: &str| {
        world.model.script([write(file, "text\n"), journal("Wrote", file), say("Written.")]);
        world.once().exits(0);
        (world.last_run(), world.model.last_request().everything())
    };
    let added =
        world.run(&["add", "Write a greeting", "--repo", "site", "--ready", "--json"]).exits(0).json();
    let (first, _) = work_on("first");
    let card = only(listed(&world));
    assert_eq!((&card["task_id"], &card["outcome"]), (&added["task_id"], &json!("done")));
    let id = card["short_id"].as_str().unwrap();

    world.run(&["send-back", id, "Add a second file."]).exits(0);
    assert!(listed(&world).is_empty());
    let (second, told) = work_on("second");
    assert_has(&told, &["Add a second file."]);
    assert_eq!((second.token(), &only(listed(&world))["files"]), (first.token(), &json!(2)));

    world.colleague_pushes("main", "news", "news\n");
    world.run(&["send-back", id, "Try another way.", "--fresh"]).exits(0);
    let (third, told) = work_on("third");
    assert_has(&told, &["Try another way."]);
    assert_ne!(third.token(), first.token());
    assert_eq!(world.patched(&second.id), ["first", "second"]);
    let again = only(listed(&world));
    assert_eq!((&again["files"], &again["behind"]), (&json!(1), &json!(0)));
    assert!(again["cost_usd"].as_f64() > card["cost_usd"].as_f64());

    world.run(&["accept", "--push", id]).exits(0);
    assert_eq!(git(&world.site.remote, &["ls-tree", "--name-only", "main"]), "README.md\nnews\nthird");
    assert_eq!(only(world.cards()).status(), "Done");
    world.run(&["review"]).exits(0).says(&["Nothing to review."]);
}

fn what_needs_care_comes_first_and_a_card_that_was_moved_on_is_left_out(board: Board) {
    let mut world = World::for_merging(board);
    world.configure("{max_sessions: 4, tasks: {check: [test, -f, README.md]}}");
    let [fine, clash, moved] =
        ["fine", "clash", "moved"].map(|name| world.task_that_writes(name, "one\ntwo\n"));
    world.model.script_for("Refuse it", [refusal().repeat()]);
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
    let ours = world.add(task("Same"));
    other.add(task("Same"));
    std::fs::rename(other.cards()[0].file(), other.task_file(&ours.id)).unwrap();
    world.once().exits(0);

    let cards = listed(&world);

    assert_eq!(cards.len(), 2);
    for card in cards {
        let shown = world.run(&["show", "--json", card["short_id"].as_str().unwrap()]).exits(0).json();
        assert_eq!(shown["org"], card["org"]);
        let by_file = world.run(&["show", "--json", card["url"].as_str().unwrap()]).exits(0).json();
        assert_eq!(by_file["org"], card["org"]);
    }
    world.run(&["accept", &ours.id]).exits(1).says(&["several orgs", &format!("other/{}", ours.id)]);
    world.run(&["send-back", &ours.id, "Again."]).exits(1).says(&["several orgs"]);
    world.run(&["release", &ours.id]).exits(2).says(&["several orgs"]);
    world.run(&["release", &ours.id, "--org", "other"]).exits(0);
    assert_eq!([ours.status(), other.cards()[0].status()], ["Review", "Ready"]);
}

#[test]
fn release_takes_a_card_before_a_run_whose_id_starts_alike() {
    let world = World::for_merging(Board::Folder);
    let earlier = world.add(task("Earlier"));
    world.once().exits(0);
    let id = world.last_run().id[..3].to_string();
    std::fs::rename(world.add(task("Numbered").status("Not started")).file(), world.task_file(&id)).unwrap();

    world.run(&["release", &id]).exits(0);

    assert_eq!([earlier.status(), world.card(&id).status()], ["Review", "Ready"]);
}

#[test]
fn a_task_on_top_of_its_blocker_does_not_conflict_with_a_base_that_lacks_it() {
    let world = World::for_merging(Board::Folder);
    let blocker = world.task_that_writes("shared", "one\n");
    world.once().exits(0);
    blocker.move_to("Done");
    world.model.script([write("own", "own"), journal("Wrote", "own"), say("Written.")]);
    world.add(task("On top").blocked_by(&blocker));
    world.once().exits(0);
    write_file(&world.last_run().workspace().join("shared"), "two\n");
    world.colleague_pushes("main", "news", "news\n");
    world.site.git(&["fetch", "-q"]);

    let card = only(listed(&world));

    let facts = ["files", "behind", "conflicts", "lands_after"].map(|key| &card[key]);
    assert_eq!(json!(facts), json!([2, 1, [], [blocker.id]]));
}

#[test]
fn the_walk_accepts_only_what_it_showed_and_goes_on_after_an_error() {
    let mut world = World::for_merging(Board::Folder);
    let cards = ["a", "b", "c", "d"].map(|name| {
        let card = world.task_that_writes(name, &format!("text of {name}"));
        world.once().exits(0);
        card
    });
    world.run(&["review", "--interactive"]).exits(2).says(&["needs a terminal"]);
    world.set_env("GIT_PAGER", "sed s/^/paged:/");
    let first = world.runs().pop().unwrap();

    let mut terminal = Terminal::start(&world, &["review", "--interactive"]);
    terminal.shows("1 of 4").shows("Written.").shows("paged:+text of a").shows("[q]uit");
    write_file(&first.workspace().join("a"), "changed since\n");
    terminal.press("a\n").shows("no longer those that were shown").shows("[q]uit");
    assert_eq!(cards[0].status(), "Review");
    cards[2].move_to("Done");
    terminal.press("d\n").shows("paged:+changed since").shows("[q]uit").press("a\n").shows("Accepted.");
    terminal.shows("2 of 4").shows("1 behind").shows("[q]uit").press("b\nMake it shorter.\n\n");
    terminal.shows("3 of 4").shows("no longer waits").shows("4 of 4").shows("[q]uit").press("\x03");
    terminal.shows("1 accepted, 1 sent back").exits(1);

    assert_eq!(cards.each_ref().map(|card| card.status()), ["Done", "Ready", "Done", "Review"]);
    assert_has(&read_file(&cards[1].file()), &["Make it shorter."]);
    assert_eq!(world.site.git(&["show", "main:a"]), "changed since");
    world.set_env("AGENT_WORKER_SESSION_ID", "any");
    world.run(&["review", "--interactive"]).exits(2).says(&["for a person"]);
}
