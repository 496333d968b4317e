//! What people do to boards, files and the configuration while work is under way.

use std::fs;

use crate::support::notion::column;
use crate::support::*;

/// A daemon whose session has written a file, and waits at the gate.
fn mid_run(board: Board) -> (World, Card, Gate, Running) {
    let (mut world, gate) = (World::new(board), Gate::new());
    world.model.script([write("half.txt", "Half."), journal("Done", "It is.").held_by(&gate), say("Done.")]);
    let card = world.add(task("Fix it"));
    let daemon = world.daemon();
    gate.wait();
    (world, card, gate, daemon)
}

fn wait_for_alert(world: &World, part: &str) {
    wait_until(&format!("an alert has `{part}`"), || world.alerts().concat().contains(part));
}

#[test]
fn a_stage_that_is_renamed_on_notion_stops_no_run() {
    let (world, card, gate, _daemon) = mid_run(Board::Notion);
    let stages = ["Not started", "Ready", "Doing", "Review", "Blocked", "Done"];
    world.notion().set_column(&world.notion().tasks, "Status", column::choice("status", &stages));
    card.move_to("Doing");
    wait_for_alert(&world, "In progress");

    gate.open();
    wait_until("the run is done", || world.last_run().outcome() == "done");
    world.bind("stages: {in_progress: Doing}");

    card.wait_for_status("Review");
    assert_eq!((world.runs().len(), card.notes().len()), (1, 1));
}

#[test]
fn a_stage_that_is_renamed_in_the_bindings_stops_no_run() {
    for renames_card in [false, true] {
        let (world, card, gate, daemon) = mid_run(Board::Folder);
        world.bind("stages: {in_progress: Doing}");
        if renames_card {
            card.move_to("Doing");
        }
        daemon.wait_for_output("read the settings again");

        gate.open();

        card.wait_for_status("Review");
        assert_eq!(only(world.runs()).outcome(), "done");
    }
}

#[test]
fn a_card_in_an_unknown_status_is_told_that_the_worker_let_go() {
    let (_world, card, _gate, _daemon) = mid_run(Board::Folder);

    card.move_to("Doing");

    wait_until("a comment says why", || card.notes().concat().contains("none of the stages"));
    assert_eq!(card.status(), "Doing");
}

#[test]
fn a_card_that_comes_back_in_progress_gets_an_alert() {
    let (world, card, _gate, _daemon) = mid_run(Board::Folder);
    fs::rename(card.file(), world.path("away.md")).unwrap();
    wait_until("the run is cancelled", || world.last_run().outcome() == "cancelled");

    fs::rename(world.path("away.md"), card.file()).unwrap();

    wait_for_alert(&world, "\"Fix it\"");
    card.move_to("Done");
    wait_until("the alert clears", || world.alerts().is_empty());
}

#[test]
fn a_claim_of_an_org_that_left_the_configuration_gets_an_alert() {
    let (mut world, _card, _gate, daemon) = mid_run(Board::Folder);
    daemon.kill();
    world.add_org("other", Board::Folder);

    world.configure("orgs: [{name: other}]").once();

    assert_has(&only(world.alerts()), &["\"Fix it\"", "no longer in the configuration"]);
}

#[test]
fn a_task_follows_its_file_when_that_is_renamed() {
    let (world, card, gate, _daemon) = mid_run(Board::Folder);
    fs::rename(card.file(), world.task_file("second")).unwrap();
    wait_until("the session resumes", || world.runs().len() == 2);
    gate.open();
    world.card("second").wait_for_status("Review");

    fs::rename(world.task_file("second"), world.task_file("third")).unwrap();
    world.card("third").move_to("Ready");
    wait_until("it is reported again", || world.card("third").notes().len() == 2);

    let runs = world.runs();
    assert!(
        runs.iter().all(|run| (&run.session_id, &run.workspace) == (&runs[0].session_id, &runs[0].workspace))
    );
    assert_eq!((runs[0].task_id.as_deref(), world.entries().len()), (Some("third"), 1));
}

#[test]
fn a_new_task_inherits_nothing_from_one_that_had_its_file_name() {
    let world = World::new(Board::Folder);
    let card = world.add(task("Fix it").body("The old task."));
    let fresh = card.text().replace("The old task.", "A new task.");
    world.model.script([write("old.txt", "Old."), journal("Old", "Work."), say("Done.")]);
    world.once().exits(0);
    let old = world.last_run();
    world.model.forget_scripts();

    write_file(&card.file(), fresh);
    world.once().exits(0);

    let new = world.last_run();
    assert!(new.session_id != old.session_id && new.rest["branch"] != old.rest["branch"]);
    assert!(old.workspace().join("old.txt").exists() && !new.workspace().join("old.txt").exists());
    assert_eq!(world.entries().len(), 2);
}

#[test]
fn a_copy_of_a_card_is_a_new_task_and_an_edited_card_is_the_same() {
    let world = World::new(Board::Folder);
    let card = world.add(task("Fix it").body("The first text."));
    world.once().exits(0);
    write_file(
        &card.file(),
        read_file(&card.file()).replace("Fix it", "Redo it").replace("first text", "second text"),
    );
    card.move_to("Ready");
    write_file(&world.task_file("copy"), read_file(&card.file()));

    (0..2).for_each(|_| drop(world.once()));

    let runs = world.runs();
    let sessions = |is_copy| {
        runs.iter().filter(move |run| (run.task_id.as_deref() == Some("copy")) == is_copy).map(Run::token)
    };
    let (original, copy): (Vec<_>, Vec<_>) = (sessions(false).collect(), sessions(true).collect());
    assert!(original.len() == 2 && original[0] == original[1] && only(copy) != original[0]);
}
