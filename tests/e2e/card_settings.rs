//! What a card may choose for its task.

use crate::support::notion::column;
use crate::support::*;

on_both_boards!(a_card_picks_its_model_within_the_operators_turns_and_tools);
on_both_boards!(a_card_waits_while_its_own_model_is_at_a_usage_limit);

/// As front matter, or as Notion properties that `_schema.md` names.
pub fn set(world: &World, card: &Card, key: &str, value: Value) {
    if world.board() == Board::Folder {
        let text = read_file(&card.file());
        let others: String = text.split_inclusive('\n').filter(|line| !line.starts_with(key)).collect();
        return write_file(&card.file(), others.replacen("---\n", &format!("---\n{key}: {value}\n"), 1));
    }
    let kind = match value {
        Value::Bool(_) => "checkbox",
        Value::Number(_) => "number",
        _ => "rich_text",
    };
    let notion = world.notion();
    notion.set_column(&notion.tasks, key, column::plain(kind));
    notion.set(&card.id, key, if value.is_array() { json!(value.to_string()) } else { value });
}

fn a_card_picks_its_model_within_the_operators_turns_and_tools(board: Board) {
    let mut world = World::new(board);
    world.configure("tasks: {max_turns: 3}");
    if board == Board::Notion {
        world.bind("properties: {model: Model, max_turns: Max turns, timeout: Timeout}");
    }
    let card = world.add(task("Paint it"));
    set(&world, &card, "model", json!("haiku"));
    set(&world, &card, "max_turns", json!(500));
    set(&world, &card, "timeout", json!("soon"));
    set(&world, &card, "allowed_tools", json!(["Bash"]));
    world.model.script([bash("sh -c 'echo x > made.txt'").repeat()]);

    world.once().exits(1);

    let requests = world.model.requests();
    assert_eq!(requests.len(), 3);
    assert!(requests.iter().all(|request| request.body["model"].as_str().unwrap().contains("haiku")));
    assert!(!world.last_run().workspace().join("made.txt").exists());
    assert_in_order(
        &card.report(),
        &[
            "Used from the card: `model: haiku`.",
            "`max_turns: 500`, since a card cannot raise the limit of 3.",
            "`timeout: soon`, since it is not a duration",
            "`allowed_tools`, since a card cannot set tools",
        ],
    );
}

#[test]
fn a_lower_limit_or_an_unknown_model_stops_only_its_own_card() {
    let world = World::new(Board::Folder);
    let [short, odd, plain] = ["Short", "Odd", "Plain"].map(|title| world.add(task(title)));
    set(&world, &short, "max_turns", json!(1));
    set(&world, &odd, "model", json!("gpt-4"));
    world
        .model
        .respond_with(|request| (request.body["model"] == "gpt-4").then(|| api_error(404, "model: gpt-4")));

    (0..3).for_each(|_| drop(world.once()));

    assert_eq!([&short, &odd, &plain].map(Card::status), ["Blocked", "Blocked", "Review"]);
    assert_has(&short.report(), &["`max_turns: 1`"]);
    assert_has(&odd.report(), &["no model `gpt-4`"]);
    assert!(!plain.report().contains("from the card") && !world.log().contains("paused"));
}

fn a_card_waits_while_its_own_model_is_at_a_usage_limit(board: Board) {
    let world = World::new(board);
    world.bind("properties: {model: Model}");
    let cards = ["First", "Second", "Plain"].map(|title| world.add(task(title)));
    cards[..2].iter().for_each(|card| set(&world, card, "model", json!("opus")));
    let limit = api_error(429, "limit")
        .header("anthropic-ratelimit-unified-status", "rejected")
        .header("anthropic-ratelimit-unified-reset", chrono::Utc::now().timestamp() + 86_400)
        .header("anthropic-ratelimit-unified-representative-claim", "seven_day_opus");
    let is_opus = |request: &Request| request.body["model"].as_str().unwrap().contains("opus");
    world.model.respond_with(move |request| is_opus(request).then(|| limit.clone()));

    world.once().exits(1);
    world.once();

    assert_eq!(cards.each_ref().map(Card::status), ["Ready", "Ready", "Review"]);
    assert_eq!(world.runs().len(), 2);
}

#[test]
fn a_cards_base_holds_for_later_rounds_and_for_accept() {
    let world = World::for_merging(Board::Folder);
    let repo = world.add_repo("app");
    repo.git(&["push", "-q", "origin", "main:release/1"]);
    repo.publish("only-on-main.txt", "new\n");
    let card = world.add(task("Paint it").repos(&["app"]));
    set(&world, &card, "base", json!("release/2"));
    world.once().exits(1);
    assert_has(&card.report(), &["release/2", "`base` on the card"]);

    for base in ["release/1", "main"] {
        set(&world, &card, "base", json!(base));
        card.move_to("Ready");
        world.once().exits(0);
        assert!(!world.last_run().workspace().join("only-on-main.txt").exists());
    }
    assert_has(&card.notes()[1], &["Used from the card: `base: release/1`"]);
    assert_has(&card.notes()[2], &["`base: main`, since the work has begun on another base"]);

    world.run(&["accept", &card.id]).exits(0);
    let files = |branch| repo.git(&["ls-tree", "--name-only", branch]).contains(DEFAULT_FILE);
    assert_eq!([files("release/1"), files("main")], [true, false]);
}
