//! Budgets hold work back, and say so.

use chrono::{TimeDelta, Utc};

use crate::support::*;

fn world_with(budget: &str) -> (World, [Card; 3]) {
    let mut world = World::new(Board::Folder);
    world.configure(&format!("timezone: UTC\nbudget: {budget}"));
    let cards = ["One", "Two", "Three"].map(|title| world.add(task(title)));
    (world, cards)
}

#[test]
fn when_two_tasks_exhaust_the_budget_the_third_stays_ready() {
    let (mut world, cards) = world_with("{day_usd: 0.018}");
    let daemon = world.daemon();
    daemon.wait_for_output("nothing starts");
    let why = ["running for", "\"Three\"", "until tomorrow 00:00", "`day_usd`"];
    assert_in_order(&world.run(&["status"]).exits(0).text(), &why);
    daemon.kill();
    assert_in_order(&world.run(&["status"]).exits(0).text(), &[&["NOT RUNNING"], &why[1..]].concat());

    let tomorrow = (Utc::now() + TimeDelta::days(1)).format("until %Y-%m-%dT00:00").to_string();
    world.once().exits(1).says(&["day_usd", &tomorrow]);

    assert_eq!(cards.each_ref().map(Card::status), ["Review", "Review", "Ready"]);
    let alerts = world.run(&["attention", "--all", "--json"]).json();
    assert_eq!(
        alerts.as_array().unwrap().iter().filter(|alert| alert.to_string().contains("day_usd")).count(),
        1
    );
}

#[test]
fn a_run_that_meets_what_is_left_is_paused_and_resumes() {
    let (mut world, cards) = world_with("{week_usd: 0.005}");
    world.configure("tasks: {attempts: 1, max_cost_usd: 5}").once().exits(1);
    assert_eq!((world.last_run().outcome(), cards[0].status().as_str()), ("paused", "In progress"));

    world.model.script([journal("Finished", "With more budget.")]);
    world.configure("budget: {week_usd: 1, day_runs: 2}").once();

    assert_eq!(cards.each_ref().map(Card::status), ["Review", "Ready", "Ready"]);
}

#[test]
fn utilization_past_the_reserve_holds_work_until_its_window_resets() {
    let (mut world, cards) = world_with("{reserve: 0.3, day_runs: 2}");
    let reset = std::sync::Arc::new(std::sync::OnceLock::new());
    let shared = reset.clone();
    world.model.respond_with(move |request| {
        let reset = || *shared.get_or_init(|| Utc::now().timestamp() + 8);
        (request.turn() == 2 && shared.get().is_none()).then(|| say("Done.").utilization("5h", 0.75, reset()))
    });
    let daemon = world.daemon();
    daemon.wait_for_output("75% used");

    cards[1].wait_for_status("Review");

    let started =
        world.last_run().rest["started_at"].as_str().unwrap().parse::<chrono::DateTime<Utc>>().unwrap();
    assert!(started.timestamp() >= *reset.get().unwrap());
}

#[test]
fn an_orgs_hours_hold_that_org_alone() {
    let (mut world, cards) = world_with("{}");
    let theirs = world.add_org("other", Board::Folder).add(task("Theirs"));
    let [from, to] = [2, 3].map(|hours| (Utc::now() + TimeDelta::hours(hours)).format("%H:%M"));
    world.configure_org("acme", &format!("budget: {{hours: '{from}-{to}'}}"));

    world.once().exits(1).says(&["`hours`", &format!("T{from}")]);

    assert_eq!([cards[0].status(), theirs.status()], ["Ready", "Review"]);
}
