//! A long backlog costs requests by the page, and not by the card or by the task.

use crate::support::*;

fn count(world: &World, part: &str) -> usize {
    world.notion().requests().iter().filter(|request| request.line().contains(part)).count()
}

fn tracker_queries(world: &World) -> usize {
    count(world, &format!("{}/query", world.notion().tasks.source))
}

fn quick_world(yaml: &str) -> World {
    let mut world = World::new(Board::Notion);
    world.use_instant_claude().configure("poll_seconds: 3600\ntasks: {isolation: none}").configure(yaml);
    world
}

fn work_off(world: &World, runs: usize) {
    let mut daemon = world.spawn(&["run"]);
    wait_until("the runs have ended", || world.finished_runs() == runs);
    daemon.signal(Signal::SIGTERM);
    daemon.wait().exits(0);
}

#[test]
fn blockers_are_listed_once_and_not_read_one_by_one() {
    let world = quick_world("{}");
    world.add_backlog(150, 3);

    work_off(&world, 3);

    assert_eq!(tracker_queries(&world), 4, "two pages of Ready cards, and two of blockers");
    assert!(count(&world, "GET /pages/") <= 3 * 4, "{}", count(&world, "GET /pages/"));
    let titles: Vec<_> = world.runs().into_iter().map(|run| run.title).collect();
    assert_eq!(titles, ["Card 150", "Card 100", "Card 50"]);
}

on_both_boards!(among_many_blockers_only_a_done_one_lets_its_card_start);

fn among_many_blockers_only_a_done_one_lets_its_card_start(board: Board) {
    let mut world = World::new(board);
    for (number, status) in
        ["Review", "Not started", "Blocked", "In progress", "Done"].into_iter().enumerate()
    {
        world.add_plain(number, "Ready", Some(&world.add_plain(100 + number, status, None)));
    }
    world.use_instant_claude().once();
    assert_eq!(only(world.runs()).title, "Card 4");
}

#[test]
fn cards_behind_a_busy_repository_start_in_order_without_a_new_listing() {
    let world = quick_world("max_sessions: 2\nbudget: {day_runs: 3}");
    world.add_backlog(150, 150);

    work_off(&world, 3);

    assert_eq!(tracker_queries(&world), 2);
    let titles: Vec<_> = world.runs().into_iter().map(|run| run.title).collect();
    assert_eq!(titles, ["Card 3", "Card 2", "Card 1"]);
}

#[test]
fn cards_without_a_workplace_are_told_ten_at_a_time_and_then_cost_nothing() {
    let world = quick_world("{}");
    (0..15).for_each(|number| drop(world.notion().add_card(&format!("Card {number}"), "Ready")));

    let told = [(); 3].map(|()| {
        world.notion().take_requests();
        world.once();
        (count(&world, "POST /comments"), count(&world, "GET /pages/"))
    });

    assert_eq!(told, [(10, 10), (5, 5), (0, 0)]);
}

/// A session would take a second for each, so the claims are copies of one that has really asked.
#[test]
fn cards_that_wait_for_an_answer_take_turns() {
    let world = World::new(Board::Notion);
    world.add(task("Paint it"));
    let question = json!({"key": "colour", "title": "Red or blue?", "body": "Both fit."});
    world.model.script([tool("mcp__worker__request_attention", question), say("Waiting.")]);
    world.once().exits(0);
    let db = rusqlite::Connection::open(world.state_dir().join("state.db")).unwrap();
    let first: String = db.query_row("SELECT id FROM tasks", [], |row| row.get(0)).unwrap();
    for number in 1..20 {
        let ids = [&first, &world.add_plain(number, "Blocked", None)];
        for copy in [
            "INSERT INTO tasks SELECT org, board, ?2, claimed, has_worktree, replace(doc, ?1, ?2) FROM tasks WHERE id = ?1",
            "INSERT INTO requests (scope, key, open, doc)
             SELECT replace(scope, ?1, ?2), key, open, replace(doc, ?1, ?2) FROM requests WHERE instr(scope, ?1)",
        ] {
            db.execute(copy, ids).unwrap();
        }
    }

    let read = [(); 2].map(|()| {
        world.notion().take_requests();
        world.once().exits(0);
        let requests =
            world.notion().requests().into_iter().filter(|request| request.line() == "GET /comments");
        requests.map(|request| request.query).collect::<std::collections::HashSet<_>>()
    });

    assert_eq!((read[0].len(), read[1].len(), read[0].union(&read[1]).count()), (10, 10, 20));
}
