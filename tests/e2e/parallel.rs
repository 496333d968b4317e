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
    world.configure("max_sessions: 3\nbudget: {day_usd: 0.03}").model.script([bash("ls").repeat()]);
    for title in ["A", "B", "C"] {
        world.add(task(title));
    }

    world.once().exits(1);

    let spent: f64 = world.runs().iter().filter_map(|run| run.cost_usd).sum();
    // Each run can pass its share by one answer, which costs $0.003.
    assert!(spent > 0.0 && spent < 0.03 + 3.0 * 0.003 + 1e-6, "{spent}");
}
