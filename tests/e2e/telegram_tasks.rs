//! The bot's commands, and tasks' reports.

use crate::support::telegram::{Message, User};
use crate::support::*;

const REPORT: &str = "Reply to this message to send the task back.";

fn reports(user: &User) -> Vec<Message> {
    user.messages().into_iter().filter(|message| message.text.contains(REPORT)).collect()
}

/// Makes the updates that were handled since `keep_updates` unhandled again, as after a crash just before their mark.
fn repeat_updates(world: &World) {
    sql(
        world,
        "DROP TRIGGER keep; INSERT INTO telegram_updates (id, sent_at, doc) SELECT id, sent_at, doc FROM kept; DROP TABLE kept",
    );
}

fn keep_updates(world: &World) {
    sql(
        world,
        "CREATE TABLE kept AS SELECT * FROM telegram_updates;
         CREATE TRIGGER keep BEFORE DELETE ON telegram_updates
         BEGIN INSERT INTO kept SELECT * FROM telegram_updates WHERE id = OLD.id; END;",
    );
}

fn sql(world: &World, batch: &str) {
    rusqlite::Connection::open(world.state_dir().join("state.db")).unwrap().execute_batch(batch).unwrap();
}

#[test]
fn a_task_is_filed_released_reported_and_sent_back() {
    let mut world = World::new(Board::Folder);
    let ann = world.use_telegram().user(101);
    let old = world.add(task("Old news"));
    world.once().exits(0);
    let daemon = world.configure("poll_seconds: 3600").spawn(&["run"]);
    daemon.wait_for_output("started as pid");
    world.pair(&ann, "ann", &[]);

    let offer = ann.ask("/Task@some_bot Fix the greeting\r\n\r\nSay Howdy.");
    let card = world.cards().into_iter().find(|card| card.id != old.id).unwrap();
    assert_has(&card.text(), &["Say Howdy."]);
    assert_ne!(card.status(), "Ready");
    assert_has(&ann.ask("Release").text, &["as a reply to the message"]);
    ann.press(&offer, "Release");
    let first = ann.wait_for(REPORT);
    assert_has(&first.text, &["Fix the greeting", "Done"]);
    ann.wait_until_closed(&offer, "");
    card.wait_for_status("Review");
    assert_has(&ann.answer(&offer, " Release "), &["released already"]);
    assert_eq!(card.status(), "Review");

    assert_has(&ann.answer(&first, "And wave."), &["Sent back"]);
    wait_until("it is handed back again", || reports(&ann).len() == 2);
    assert_has(&world.model.last_request().conversation(), &["From ann:\nAnd wave."]);
    card.wait_for_status("Review");
    assert_has(&ann.answer(&first, "/tmp is full. Too late."), &["outdated", "has run again"]);
    assert_lacks(&read_file(&card.file()), &["Too late."]);
    assert_has(&ann.ask("/review").text, &["2 cards", "Old news", "Fix the greeting"]);
    assert_eq!((reports(&ann).len(), world.runs().len()), (2, 3));
    ann.say(&format!("/review {}", old.id));
    wait_until("its report is sent", || reports(&ann).iter().any(|report| report.text.contains("Old news")));
}

#[test]
fn a_repeat_after_a_crash_files_releases_and_comments_once() {
    let mut world = World::new(Board::Folder);
    let ann = world.use_telegram().user(101);
    let daemon = world.daemon();
    world.pair(&ann, "ann", &[]);
    keep_updates(&world);
    let offer = ann.ask("/task Fix the greeting");
    ann.answer(&offer, "release");
    let report = ann.wait_for(REPORT);
    world.run(&["pause"]).exits(0);
    assert_has(&ann.answer(&report, "And wave."), &["Sent back"]);
    daemon.kill();
    repeat_updates(&world);
    world.cards()[0].move_to("Review");

    let _daemon = world.daemon();
    ann.ask("/help");

    ann.wait_for("released already");
    let cards = world.cards();
    assert_eq!((cards.len(), cards[0].status()), (1, "Review".into()));
    assert_eq!(read_file(&cards[0].file()).matches("And wave.").count(), 1);
}

#[test]
fn a_limited_person_sees_and_steers_only_their_orgs() {
    let mut world = World::new(Board::Folder);
    let beta = world.add_org("beta", Board::Folder);
    let telegram = world.use_telegram();
    let (ann, bob) = (telegram.user(101), telegram.user(102));
    let _daemon = world.daemon();
    world.pair(&ann, "ann", &[]);
    world.pair(&bob, "bob", &["beta"]);

    assert_has(&bob.ask("/PAUSE").text, &["beta is paused"]);
    let (held, free) = (beta.add(task("Held work")), world.add(task("Secret work")));
    free.wait_for_status("Review");
    ann.wait_for("Secret work");
    assert_eq!(held.status(), "Ready");
    assert_has(&bob.ask("/status").text, &["beta is paused", "Held work", "Needs you: nothing"]);
    assert_has(&bob.ask("/review").text, &["Nothing waits"]);
    assert_has(&ann.ask("/pause 2h").text, &["The worker is paused until"]);
    world.run(&["pause", "--reason", "Secret work comes first."]).exits(0);
    assert_has(&ann.ask("/status").text, &["Secret work comes first."]);
    assert_has(&bob.ask("/status").text, &["The worker is paused", "Held work"]);
    assert_has(&bob.ask("/resume").text, &["Resumed beta", "Only a person who has every org"]);
    let pauses = world.json("status")["pauses"].clone();
    assert_eq!((pauses.as_array().unwrap().len(), &pauses[0]["org"]), (1, &json!(null)));
    bob.messages().iter().for_each(|message| assert_lacks(&message.text, &["Secret work", "acme"]));

    let question = ann.ask("/task Paint it");
    assert_has(&ann.answer(&question, "site"), &["Which repository"]);
    ann.press(&question, "beta/site");
    let offer = ann.wait_for("Filed \"Paint it\"");
    assert_has(&ann.answer(&question, "acme/site"), &["filed already"]);
    assert_eq!((world.cards().len(), beta.cards().len()), (1, 2));
    ann.wait_until_closed(&question, "Filed for beta/site.");
    assert_has(&ann.answer(&offer, "release"), &["The card is Ready", "cannot start yet", "paused"]);
    ann.say("/resume");
    bob.wait_for(REPORT);
}
