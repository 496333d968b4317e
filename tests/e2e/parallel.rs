//! `max_sessions` above 1.

use crate::support::*;

/// Every session journals, once the gate lets it, and ends.
fn gated(yaml: &str) -> (World, Gate) {
    let (mut world, gate) = (World::new(Board::Folder), Gate::new());
    let held = gate.clone();
    world.configure(yaml).model.respond_with(move |request| {
        Some(if request.turn() == 0 { journal("Done", "It is.").held_by(&held) } else { say("Done.") })
    });
    (world, gate)
}

fn in_progress(cards: &[Card]) -> Vec<bool> {
    cards.iter().map(|card| card.status() == "In progress").collect()
}

#[track_caller]
fn assert_one_at_a_time(world: &World, count: usize) {
    let newest_first = wait_for("all runs have ended", || {
        let runs = world.runs();
        (runs.len() == count && runs.iter().all(|run| run.rest["ended_at"].is_string())).then_some(runs)
    });
    let time = |value: &Value| value.as_str().unwrap().parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    for pair in newest_first.windows(2) {
        assert!(time(&pair[1].rest["ended_at"]) <= time(&pair[0].rest["started_at"]), "{pair:#?}");
    }
}

#[test]
fn orgs_share_the_slots_and_one_tick_fills_them() {
    let (mut world, gate) = gated("max_sessions: 4");
    let other = world.add_org("other", Board::Folder);
    let cards: Vec<_> =
        [&*world, &other].iter().flat_map(|org| ["A", "B", "C"].map(|title| org.add(task(title)))).collect();

    let once = world.spawn(&["once"]);
    wait_until("four sessions run", || gate.arrivals() == 4);
    assert_eq!(in_progress(&cards), [true, true, false, true, true, false]);
    gate.open();

    assert_eq!(once.wait().exits(0).cost_lines().len(), 4);
}

#[test]
fn a_full_repository_or_org_holds_up_no_other() {
    let (mut world, gate) = gated("max_sessions: 8");
    let other = world.add_org("other", Board::Folder);
    for repo in ["shop", "docs"] {
        world.add_repo(repo);
    }
    world
        .configure_org("acme", "repos: {site: {isolation: none}, shop: {max_sessions: 1}}")
        .configure_org("other", "max_sessions: 1");
    let mut cards =
        ["site", "site", "shop", "shop", "docs"].map(|repo| world.add(task("Ours").repos(&[repo]))).to_vec();
    cards.extend(["A", "B"].map(|title| other.add(task(title))));

    let _daemon = world.daemon();
    wait_until("four sessions run", || gate.arrivals() >= 4);
    assert_eq!(in_progress(&cards), [true, false, true, false, true, true, false]);
    gate.open();

    cards.iter().for_each(|card| card.wait_for_status("Review"));
    assert_eq!(world.runs().len(), 7);
}

#[test]
fn a_limit_on_runs_holds_across_slots() {
    let (mut world, gate) = gated("max_sessions: 4\nbudget: {day_runs: 2}");
    gate.open();
    let cards = ["A", "B", "C", "D"].map(|title| world.add(task(title)));

    let _daemon = world.daemon();
    cards[..2].iter().for_each(|card| card.wait_for_status("Review"));

    assert_eq!(world.runs().len(), 2);
}

#[test]
fn parallel_runs_share_what_is_left_of_a_budget() {
    let mut world = World::new(Board::Folder);
    let costly = bash("ls").usage(1000, 40_000, 0).repeat();
    world.configure("max_sessions: 3\nbudget: {day_usd: 3}").model.script([costly]);
    for title in ["A", "B", "C"] {
        world.add(task(title));
    }

    world.once().exits(1);

    let spent: f64 = world.runs().iter().filter_map(|run| run.cost_usd).sum();
    // Each run can pass its share by one answer, which costs $0.402.
    assert!((3.0..3.0 + 3.0 * 0.402).contains(&spent), "{spent}");
}

#[test]
fn no_run_starts_on_money_that_is_promised_to_another() {
    let mut world = World::new(Board::Folder);
    world.configure("max_sessions: 2\nbudget: {day_usd: 1.5}");
    let cards = ["A", "B"].map(|title| world.add(task(title)));

    let _daemon = world.daemon();
    cards.iter().for_each(|card| card.wait_for_status("Review"));

    assert_one_at_a_time(&world, 2);
}

#[test]
fn a_job_and_an_org_with_one_slot_get_all_that_is_left() {
    let mut world = World::new(Board::Folder);
    let (flags, result) =
        (world.path("flags"), json!({"type": "result", "subtype": "success", "num_turns": 1}));
    world.add_org("other", Board::Folder);
    world.use_claude(&format!("echo \"$@\" >{}\n{}", flags.display(), fake_claude(&emit(&result))));
    world.configure("max_sessions: 8\nbudget: {day_usd: 80}");
    world.add_job("report", "every_minutes: 60\nprompt: Report.");
    world.once();
    assert_has(&read_file(&flags), &["--max-budget-usd 80.0"]);

    world.configure_org("acme", "max_sessions: 1\nbudget: {day_usd: 8}").add(task("A"));
    world.once();
    assert_has(&read_file(&flags), &["--max-budget-usd 8.0"]);
}

#[test]
fn an_org_with_long_tasks_does_not_end_up_with_every_slot() {
    let (mut world, gate) = (World::new(Board::Folder), Gate::new());
    let (other, held) = (world.add_org("other", Board::Folder), gate.clone());
    world.configure("max_sessions: 2").model.respond_with(move |request| {
        request.prompt().contains("Marathon").then(|| say("Done.").held_by(&held))
    });
    let long = [(); 2].map(|()| world.add(task("Marathon")));
    let short = [(); 3].map(|()| other.add(task("Sprint")));

    let _daemon = world.daemon();
    short.iter().for_each(|card| card.wait_for_status("Review"));

    gate.open();
    long.iter().for_each(|card| card.wait_for_status("Review"));
}

#[test]
fn a_card_that_needs_two_full_repositories_keeps_its_place() {
    let (mut world, gate) = (World::new(Board::Folder), Gate::new());
    world.add_repo("shop");
    world.configure("max_sessions: 4\ntasks: {max_sessions: 1}");
    world.model.script_for("Marathon", [say("Done.").held_by(&gate)]);
    let order: [(_, &[_]); 4] =
        [("Marathon", &["site"]), ("Sprint", &["shop"]), ("Both", &["site", "shop"]), ("Last", &["shop"])];
    let cards = order.map(|(title, repos)| world.add(task(title).repos(repos)));

    let _daemon = world.daemon();
    cards[1].wait_for_status("Review");
    wait_until("status says why", || {
        world.run(&["status"]).text().contains("is kept for a card that goes first")
    });
    gate.open();
    cards.iter().for_each(|card| card.wait_for_status("Review"));

    assert_eq!(world.last_run().title, "Last");
}

#[test]
fn a_checkout_without_isolation_has_one_run_whatever_it_is_called() {
    let mut world = World::new(Board::Folder);
    std::os::unix::fs::symlink(&world.site.path, world.site.path.with_file_name("www")).unwrap();
    world.configure("max_sessions: 4\ntasks: {isolation: none}");
    for name in ["first", "second"] {
        world.add_job(name, "every_minutes: 60\ncwd: acme/site\nprompt: Tidy up.");
    }
    let cards = ["site", "www"].map(|repo| world.add(task("Ours").repos(&[repo])));

    let _daemon = world.daemon();
    cards.iter().for_each(|card| card.wait_for_status("Review"));

    assert_one_at_a_time(&world, 4);
}
