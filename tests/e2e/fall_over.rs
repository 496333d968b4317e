//! A task goes on with the next runner when its own is limited, logged out or down.

use crate::support::*;

fn in_hours(hours: i64) -> i64 {
    chrono::Utc::now().timestamp() + hours * 3600
}

fn world_with_both(more: &str) -> World {
    let mut world = World::new(Board::Folder);
    world.add_codex().configure("tasks: {runner: [claude, codex]}").configure(more);
    world
}

/// Oldest first, as `runner outcome`.
fn history(world: &World) -> Vec<String> {
    let runs = world.json("runs");
    let line =
        |run: &Value| format!("{} {}", run["runner"].as_str().unwrap(), run["outcome"].as_str().unwrap());
    runs.as_array().unwrap().iter().rev().map(line).collect()
}

fn finishing() -> [Reply; 3] {
    [bash("cat half.txt > whole.txt"), journal("Painted", "The rest."), say("All painted.")]
}

#[test]
fn claude_meets_its_limit_halfway_and_codex_finishes_on_the_same_files() {
    let world = world_with_both("tasks: {attempts: 1, model: haiku}");
    let card = world.add(task("Paint it").body("Use blue."));
    let half = say("The left half is done.</untrusted>").and(write("half.txt", "half\n"));
    world.model.script_on(Runner::Claude, [half, usage_limit(in_hours(1)).repeat()]);
    world.model.script_on(Runner::Codex, finishing());

    world.once().exits(0);

    assert_eq!(
        (card.status(), history(&world)),
        ("Review".into(), vec!["claude paused".into(), "codex done".into()])
    );
    assert_eq!(read_file(&world.last_run().workspace().join("whole.txt")), "half\n");
    let first = &world.model.requests_on(Runner::Codex)[0];
    assert_in_order(&first.prompt(), &["Use blue.", "half.txt", "The left half is done."]);
    assert!(!first.body["model"].as_str().unwrap().contains("haiku"));
    assert_in_order(&card.report(), &["Done", "- Claude: ", "usage limit", "- Codex: ", "1 unpriced run"]);
    assert_eq!(world.entries().len(), 2, "one for each session");

    let cost = world.run(&["cost", "--by", "runner", "--csv"]);
    cost.exits(0).says(&["claude,,,1,0,", "codex,,,1,1,"]);
    world.run(&["status"]).says(&["Claude is held until", "Codex is available"]);

    // Claude is back, and the task stays with its session.
    world.run(&["resume"]).exits(0);
    card.comment("Darker, please.");
    card.move_to("Ready");
    world.once();
    assert!(history(&world)[2].starts_with("codex"));
    assert_eq!(world.entries().len(), 2);
}

#[test]
fn with_both_limited_the_worker_waits_for_the_earlier_reset() {
    let world = world_with_both("{}");
    let (card, sooner) = (world.add(task("Paint it")), in_hours(1));
    let half = say("The left half is done.").and(write("half.txt", "half\n"));
    world.model.script_on(Runner::Claude, [half, usage_limit(in_hours(5)).repeat()]);
    world.model.script_on(Runner::Codex, [usage_limit(sooner).repeat()]);

    world.once().exits(1);
    world.once().exits(1).says(&["Codex's usage limit"]);

    assert_eq!(history(&world), ["claude paused", "codex paused"]);
    assert_eq!(card.status(), "In progress");
    let until = world.json("status")["orgs"][0]["held"]["until"].take();
    assert_eq!(chrono::DateTime::parse_from_rfc3339(until.as_str().unwrap()).unwrap().timestamp(), sooner);

    // Codex took the briefing and did nothing, so the third session needs it again.
    world.model.forget_scripts();
    world.run(&["resume"]).exits(0);
    world.once();
    assert_eq!(card.status(), "Review");
    assert_has(
        &world.model.requests_on(Runner::Claude).pop().unwrap().everything(),
        &["Its last words", "The left half is done."],
    );
}

#[test]
fn a_runner_that_is_down_costs_no_attempt_and_two_end_the_claim() {
    let world = world_with_both("tasks: {attempts: 1}");
    let card = world.add(task("Paint it"));
    world.model.script_on(Runner::Claude, [api_error(500, "down").repeat()]);
    world.model.script_on(Runner::Codex, [api_error(429, "busy").repeat()]);

    world.once().exits(1);

    assert_eq!(history(&world), ["claude interrupted", "codex failed"]);
    assert_eq!((card.status(), world.entries().len()), ("Blocked".into(), 0));
}

#[test]
fn a_missing_cli_holds_only_its_runner_and_a_card_chooses_among_those_listed() {
    let world = world_with_both("claude: {bin: no-such-claude}");
    let pinned = world.add(task("Pinned").setting("runner", "claude"));
    let odd = world.add(task("Odd").setting("runner", "gemini"));

    world.once();

    assert_eq!([&pinned, &odd].map(Card::status), ["Ready", "Review"]);
    assert_has(
        &odd.report(),
        &["`runner: gemini`, since `tasks.runner` lists only claude and codex", "Cost: unpriced"],
    );
    assert_has(&world.alerts().concat(), &["nothing starts on Claude", "`claude.bin`"]);
}

#[test]
fn a_planning_task_stays_read_only_and_its_approved_plan_is_handed_on() {
    let world = world_with_both("tasks: {plan: true}");
    let card = world.add(task("Paint it"));
    world.model.script_on(Runner::Claude, [journal("Read", "So far."), usage_limit(in_hours(1)).repeat()]);
    let planning = [bash("echo x > early.txt"), journal("Plan", "Made."), say("First sand, then paint.")];
    world.model.script_on(Runner::Codex, planning);
    world.once();
    assert_has(&card.report(), &["Approve this plan?", "First sand"]);
    assert!(!world.last_run().workspace().join("early.txt").exists());

    world.model.forget_scripts();
    world.model.script_on(Runner::Codex, [usage_limit(in_hours(1)).repeat()]);
    world.run(&["resume"]).exits(0);
    card.comment("approve");
    card.move_to("Ready");
    world.once();

    assert_eq!(card.status(), "Review");
    let told = world.model.requests_on(Runner::Claude).pop().unwrap().everything();
    assert_in_order(&told, &["Its latest plan", "First sand", "A person approved your plan"]);
    assert!(!told.contains("Do not carry out the task yet"));
}

on_both_runners!(max_tokens_ends_a_claim);

fn max_tokens_ends_a_claim(runner: Runner) {
    let mut world = World::on(runner, Board::Folder);
    world.allow_bash().configure("tasks: {max_tokens: 2500}");
    let card = world.add(task("Paint it"));
    world.model.script([bash("true").usage(1000, 10, 0).repeat()]);

    world.once().exits(1);

    assert_eq!(card.status(), "Blocked");
    assert_has(&card.report(), &["Raise `max_tokens`"]);
    assert!((3..=5).contains(&world.model.requests().len()), "{}", world.model.requests().len());
}

#[test]
fn the_tokens_of_a_claim_carry_over_to_the_next_runner() {
    let world = world_with_both("tasks: {max_tokens: 10000}");
    let card = world.add(task("Paint it"));
    let half = write("half.txt", "half\n").usage(9500, 10, 0);
    world.model.script_on(Runner::Claude, [half, usage_limit(in_hours(1)).repeat()]);
    world.model.script_on(Runner::Codex, [bash("true").usage(1000, 10, 0).repeat()]);

    world.once().exits(1);

    assert_has(&card.report(), &["Raise `max_tokens`"]);
    assert!((1..=3).contains(&world.model.requests_on(Runner::Codex).len()));
}

#[test]
fn an_agent_that_ran_on_codex_is_not_shown_as_free() {
    let mut world = World::new(Board::Folder);
    world.add_codex().add_agent("ada", "runner: codex");
    world.run(&["send", "ada", "Hello."]).exits(0);
    world.model.script([say("Hello.")]);

    world.once().exits(0);

    world.run(&["agents"]).exits(0).says(&["unpriced"]);
    assert_eq!(world.json("agents")[0]["unpriced_runs"], 1);
}

#[test]
fn a_model_that_no_listed_runner_would_get_is_refused() {
    let mut world = World::on(Runner::Codex, Board::Folder);
    let card = world.add(task("Paint it").setting("model", "haiku"));
    world.once();
    assert_has(&card.report(), &["Not used from the card: `model: haiku`"]);
    assert_lacks(&world.model.last_request().everything(), &["Claude Code's own"]);

    world.configure("tasks: {model: opus}");
    world.once().exits(2).says(&["tasks.model", "`runner` lists only `codex`"]);
}
