//! Usage limits, a refused login, overage, retries and the breaker.

use crate::support::*;

fn in_seconds(seconds: i64) -> i64 {
    chrono::Utc::now().timestamp() + seconds
}

fn statuses(cards: &[Card]) -> Vec<String> {
    cards.iter().map(Card::status).collect()
}

fn world_with_cards(count: usize) -> (World, Vec<Card>) {
    let world = World::new(Board::Folder);
    let cards = (0..count).map(|number| world.add(task(&format!("Card {number}.")))).collect();
    (world, cards)
}

#[test]
fn a_usage_limit_holds_ten_cards_until_the_reset_also_across_a_restart() {
    let (mut world, cards) = world_with_cards(10);
    world.configure("tasks: {attempts: 1}");
    let times = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = times.clone();
    world.model.respond_with(move |request| {
        let mut seen = seen.lock().unwrap();
        seen.push(in_seconds(0));
        match (seen.len(), request.turn()) {
            (1, _) => Some(usage_limit(seen[0] + 6)),
            (_, 0) => Some(journal("Done", "It is.")),
            _ => Some(say("Done.")),
        }
    });
    let daemon = world.daemon();
    daemon.wait_for_output("nothing starts: paused");
    daemon.kill();

    let _daemon = world.daemon();
    cards.iter().for_each(|card| card.wait_for_status("Review"));

    let times = times.lock().unwrap();
    assert!(times[1] >= times[0] + 6, "{times:?}");
    assert_eq!(world.entries().len(), 10);
}

#[test]
fn a_refused_login_pauses_claude_but_not_commands_until_resume() {
    let (mut world, cards) = world_with_cards(2);
    world.model.script([api_error(401, "expired").repeat()]);
    world.once().exits(1).says(&["claude setup-token"]);
    let asked = world.model.requests().len();
    world.add_job("a-thinks", "at: 0:00\nprompt: Think.").add_job("b-acts", "at: 0:00\nargv: ['true']");

    world.once().exits(1).says(&["paused until"]);
    assert_eq!((world.model.requests().len(), statuses(&cards)), (asked, vec!["Ready".to_string(); 2]));
    assert_eq!(
        [&world.job("b-acts")["last_result"], &world.job("a-thinks")["due"]],
        [&json!("done"), &json!(true)]
    );

    world.model.forget_scripts();
    world.run(&["resume"]).exits(0).says(&["Resumed"]);
    world.once().exits(0);
    assert_eq!(
        (cards[0].status().as_str(), &world.job("a-thinks")["last_result"]),
        ("Review", &json!("done"))
    );
}

#[test]
fn overage_lets_the_run_finish_and_pauses_new_work_unless_allowed() {
    let (mut world, cards) = world_with_cards(2);
    let in_overage = |reply: Reply| {
        let headers = [
            ("status", "rejected".to_string()),
            ("overage-status", "allowed".into()),
            ("representative-claim", "five_hour".into()),
            ("reset", in_seconds(3600).to_string()),
        ];
        headers.into_iter().fold(reply, |reply, (name, value)| {
            reply.header(&format!("anthropic-ratelimit-unified-{name}"), value)
        })
    };
    world.model.script_for("Card 0.", [in_overage(journal("Paid", "For.")), in_overage(say("Done."))]);
    world.once().exits(0);

    world.once().exits(1).says(&["allow_overage"]);
    assert_eq!(statuses(&cards), ["Review", "Ready"]);

    world.configure("claude: {allow_overage: true}").once().exits(0);
    assert_eq!(cards[1].status(), "Review");
}

#[test]
fn a_plain_429_is_retried_while_others_go_on_until_its_attempts_are_used() {
    let (mut world, cards) = world_with_cards(2);
    world.configure("tasks: {attempts: 2, backoff: 1h}");
    world.model.script_for("Card 0.", [api_error(429, "slow down").repeat()]);
    world.once().exits(1);
    world.once().exits(0);
    assert_eq!(statuses(&cards), ["In progress", "Review"]);

    world.configure("tasks: {backoff: 0s}").run(&["release", &cards[0].id]).exits(0);
    world.once().exits(1);
    world.once().exits(1);
    assert_eq!(cards[0].status(), "Blocked");
    assert_has(&cards[0].report(), &["2 attempts"]);
}

#[test]
fn one_fault_does_not_burn_through_the_board() {
    let (mut world, cards) = world_with_cards(6);
    world.configure("tasks: {attempts: 1}");
    world.model.script([api_error(500, "down").repeat()]);
    let daemon = world.daemon();
    daemon.wait_for_output("3 runs in a row failed");
    assert_eq!(statuses(&cards), ["Blocked", "Blocked", "Ready", "Ready", "Ready", "Ready"]);

    world.model.forget_scripts();
    world.run(&["resume"]).exits(0);
    cards[2..].iter().for_each(|card| card.wait_for_status("Review"));
}
