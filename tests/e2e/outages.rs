//! What becomes of results while Notion is down, or refuses them.

use crate::support::*;

fn outbox(world: &World) -> Vec<Value> {
    serde_json::from_value(world.run(&["outbox", "--json"]).exits(0).json()).unwrap()
}

#[test]
fn notion_down_from_mid_run_until_after_a_restart_costs_nothing() {
    let mut world = World::new(Board::Notion);
    let (card, gate) = (world.add(task("Outlast it")), Gate::new());
    world.model.script([write("a.txt", "a").held_by(&gate), journal("Kept", "In the outbox."), say("Over.")]);
    let daemon = world.daemon();
    gate.wait();
    world.notion().set_down(true);
    gate.open();
    daemon.wait_for_output("is done");
    daemon.kill();
    let daemon = world.daemon();
    daemon.wait_for_output("ERROR acme");
    let waiting = outbox(&world);
    assert_eq!(waiting.iter().filter(|write| write["state"] == "pending").count(), 3);
    world.run(&["outbox", "drop", &waiting[0]["id"].to_string()]).exits(1).says(&["pending"]);
    world.notion().take_requests();

    world.notion().set_down(false);
    card.wait_for_status("Review");

    assert_has(&card.report(), &["Over.", "Journal: "]);
    assert_has(&only(world.entries()).body, &["In the outbox."]);
    assert_eq!(only(world.runs()).outcome(), "done");
    let saved = world.notion().writes().into_iter().filter(|write| write.status == 200);
    let saved: Vec<_> = saved.map(|write| write.line()).collect();
    assert_eq!(saved.len(), 3);
    assert_in_order(&saved.join(" "), &["POST /pages", "POST /comments", "PATCH /pages"]);
}

#[test]
fn refused_text_falls_back_to_plain_words() {
    let world = World::new(Board::Notion);
    let card = world.add(task("Quote a query"));
    world.notion().refuse_text("DROP TABLE");
    world.model.script([write("a.txt", "a"), journal("Ran it", "DROP TABLE a"), say("I ran DROP TABLE a.")]);

    world.once().exits(0);

    assert_eq!(card.status(), "Review");
    assert_has(&card.report(), &[&world.last_run().id]);
    assert_has(&only(world.entries()).body, &["refused"]);
    world.run(&["show", "last"]).exits(0).says(&["I ran DROP TABLE a."]);
    world.run(&["outbox"]).exits(0).says(&["Nothing waits."]);
}

#[test]
fn a_write_that_cannot_succeed_is_set_aside_shown_and_retried_or_dropped() {
    let mut world = World::new(Board::Notion);
    let card = world.add(task("Be refused"));
    let has_text = |request: &notion::Request| request.is_write() && request.method == "POST";
    world.notion().fail_when(usize::MAX, Fault::ProxyRefusal, has_text);
    let daemon = world.daemon();

    card.wait_for_status("Review");
    daemon.wait_for_output(&format!("a comment for {} is not on the board", card.id));

    assert_eq!(world.last_run().outcome(), "flagged");
    world.run(&["outbox"]).exits(0).says(&["set aside", "the journal entry", "a comment", "outbox retry"]);
    let [entry, report] = outbox(&world).try_into().unwrap();
    assert_has(report["text"].as_str().unwrap(), &[DEFAULT_SUMMARY]);
    world.run(&["outbox", "retry", "999"]).exits(1).says(&["no write 999"]);
    world.notion().clear_faults();
    world.run(&["outbox", "drop", &entry["id"].to_string()]).exits(0);
    world.run(&["outbox", "retry"]).exits(0);

    wait_until("both alerts are closed", || daemon.stderr().matches("no longer so").count() == 2);
    wait_until("nothing waits", || outbox(&world).is_empty());
    assert_has(&card.report(), &[DEFAULT_SUMMARY]);
    assert_eq!(world.entries(), []);
}
