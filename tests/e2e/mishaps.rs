//! Faults of the host, of a repository or of a slow board are not the card's, and hold up nothing else.

use std::fs;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};

use crate::support::notion::Fault;
use crate::support::*;

#[test]
fn an_unwritable_workspaces_folder_costs_no_card_and_raises_one_alert() {
    let mut world = World::new(Board::Folder);
    let other = world.add_org("other", Board::Folder);
    let cards = [world.add(task("One")), world.add(task("Two")), other.add(task("Three"))];
    write_file(&world.workspaces_dir(), "a file in the folder's place");

    world.once().exits(1).says(&["no task starts", "workspaces_dir"]);
    let _daemon = world.add_job("report", "every_minutes: 60\nprompt: Report.").daemon();
    wait_until("the job has run", || world.job("report")["last_result"] == "done");
    assert_eq!(cards.each_ref().map(Card::status), ["Ready"; 3]);
    assert_has(&only(world.alerts()), &["workspaces_dir", "is not a folder"]);

    fs::remove_file(world.workspaces_dir()).unwrap();
    cards.iter().for_each(|card| card.wait_for_status("Review"));
    assert_eq!(world.alerts(), [""; 0]);
}

#[test]
fn a_broken_repository_holds_its_own_cards_until_it_is_fixed() {
    let mut world = World::new(Board::Folder);
    world.add_repo("shop");
    world.configure("max_sessions: 3").configure_org("acme", "repos: {site: {base: release}}");
    let cards = ["site", "site", "site", "shop"].map(|repo| world.add(task("Fix it").repos(&[repo])));
    let _daemon = world.daemon();

    cards[3].wait_for_status("Review");
    wait_until("the cards are back", || cards[..3].iter().all(|card| card.status() == "Ready"));
    assert_has(&only(world.alerts()), &["`site`", "release"]);

    world.site.git(&["branch", "release"]);
    cards.iter().for_each(|card| card.wait_for_status("Review"));
    assert!(cards.iter().all(|card| card.notes().len() == 1) && world.alerts().is_empty());
}

#[test]
fn a_failing_setup_costs_one_card() {
    let mut world = World::new(Board::Folder);
    let fixed = world.path("fixed");
    world.configure(&format!("tasks: {{setup: [test, -e, {}]}}", fixed.display()));
    let cards = ["One", "Two", "Three"].map(|title| world.add(task(title)));

    (0..3).for_each(|_| drop(world.once().exits(1)));
    assert_eq!(cards.each_ref().map(Card::status), ["Blocked", "Ready", "Ready"]);
    assert_has(&only(world.alerts()), &["`site`", "setup"]);

    write_file(&fixed, "");
    world.once().exits(0);
    assert_eq!((cards[1].status().as_str(), world.alerts().len()), ("Review", 0));
}

#[test]
fn time_spent_stopped_counts_toward_no_limit() {
    let (mut world, gate) = (World::new(Board::Folder), Gate::new());
    world.configure("tasks: {timeout: 12s, stall_after: 12s}");
    world.model.script([journal("Done", "It is.").held_by(&gate), say("Done.")]);
    let card = world.add(task("Fix it"));
    let once = world.spawn(&["once"]);
    gate.wait();

    let processes = world.processes();
    processes.iter().for_each(|pid| kill(*pid, Signal::SIGSTOP).unwrap_or(()));
    // The stop itself is the input.
    std::thread::sleep(Duration::from_secs(13));
    processes.iter().for_each(|pid| kill(*pid, Signal::SIGCONT).unwrap_or(()));
    gate.open();

    once.wait().exits(0);
    assert_eq!(card.status(), "Review");
}

#[test]
fn a_board_that_hangs_at_the_claim_or_the_hand_back_holds_up_no_other_org() {
    for hanging in ["PATCH", "POST /comments"] {
        let mut world = World::new(Board::Notion);
        let other = world.add_org("other", Board::Folder);
        let ours = world.add(task("Slow"));
        world.notion().fail_when(9, Fault::Slow(Duration::from_secs(600)), move |request| {
            request.line().starts_with(hanging)
        });
        let _daemon = world.daemon();
        wait_until("the board hangs", || {
            world.notion().requests().iter().any(|request| request.line().starts_with(hanging))
        });

        other.add(task("Quick")).wait_for_status("Review");

        assert_eq!(ours.status(), "In progress", "{hanging}");
        assert_lacks(&world.log(), &["waits:"]);
    }
}
