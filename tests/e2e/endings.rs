//! Each way in which a run can end, and what it does to the card.

use crate::support::*;

fn world_with_a_card() -> (World, Card) {
    let world = World::new(Board::Folder);
    let card = world.add(task("Try it"));
    (world, card)
}

#[track_caller]
fn assert_ended(world: &World, card: &Card, outcome: &str, status: &str) {
    assert_eq!((world.last_run().outcome(), card.status().as_str()), (outcome, status));
}

pub fn the_turn_limit_blocks_the_card_and_keeps_the_work(runner: Runner) {
    let mut world = World::on(runner, Board::Folder);
    let card = world.add(task("Try it"));
    world.configure("tasks: {max_turns: 2}");
    world.model.script([write("half.txt", "half\n"), bash("ls").repeat()]);

    assert_eq!(world.once().exits(1).cost_lines().len(), 1);

    assert_ended(&world, &card, "failed", "Blocked");
    assert_in_order(&card.report(), &["max_turns", "half.txt"]);
    assert!(only(world.entries()).is_draft);
}

#[test]
fn the_cost_limit_blocks_the_card() {
    let (mut world, card) = world_with_a_card();
    world.configure("tasks: {max_cost_usd: 0.005}");
    world.model.script([bash("ls").repeat()]);

    world.once().exits(1);

    assert_ended(&world, &card, "failed", "Blocked");
    assert_has(&card.report(), &["max_cost_usd"]);
}

pub fn the_time_limit_ends_the_session_and_all_it_started(runner: Runner) {
    let mut world = World::on(runner, Board::Folder);
    let card = world.add(task("Try it"));
    world.allow_bash().configure("tasks: {timeout: 4s}");
    world.model.script([bash("setsid sleep 600 >/dev/null 2>&1 &"), hang().repeat()]);

    world.once().exits(1);

    assert_ended(&world, &card, "failed", "Blocked");
    assert_has(&card.report(), &["timeout"]);
    assert_eq!(world.processes(), []);
}

#[test]
fn a_refusal_blocks_the_card() {
    let (world, card) = world_with_a_card();
    world.model.script([refusal().repeat()]);

    world.once().exits(1);

    assert_ended(&world, &card, "failed", "Blocked");
    assert_has(&card.report(), &["refus"]);
}

#[test]
fn a_failure_goes_to_review_on_a_board_without_blocked() {
    let mut world = World::new(Board::Notion);
    let stages = notion::column::choice("status", &["Not started", "Ready", "In progress", "Review"]);
    world.notion().set_column(&world.notion().tasks, "Status", stages);
    let card = world.add(task("Try it"));
    world.configure("tasks: {setup: ['false']}");

    world.once().exits(1);

    assert_ended(&world, &card, "failed", "Review");
}

#[test]
fn a_failed_setup_starts_no_session() {
    let (mut world, card) = world_with_a_card();
    world.configure("tasks: {setup: [sh, -c, 'echo no such package $((6 * 7)) >&2; exit 7']}");

    assert!(world.once().exits(1).cost_lines().is_empty());

    assert_ended(&world, &card, "failed", "Blocked");
    assert_has(&card.report(), &["setup", "no such package 42"]);
    assert_eq!((world.model.requests().len(), world.entries().len()), (0, 0));
}

#[test]
fn a_denied_tool_is_reported_with_the_line_that_allows_it() {
    let (world, card) = world_with_a_card();
    world.model.script([
        bash("make test"),
        write("a.txt", "a"),
        journal("Untested", "I could not run make."),
    ]);

    world.once().exits(0);

    assert_ended(&world, &card, "done", "Review");
    assert_has(&card.report(), &["allowed_tools", "Bash(make"]);
}

#[test]
fn denied_tools_and_no_change_flag_the_run() {
    let (world, card) = world_with_a_card();
    world.model.script([bash("make test"), journal("Stuck", "I could not run make.")]);

    world.once().exits(3);

    assert_ended(&world, &card, "flagged", "Review");
}

#[test]
fn a_usage_limit_before_any_work_returns_the_card() {
    let (world, card) = world_with_a_card();
    world.model.script([usage_limit(chrono::Utc::now().timestamp() + 3600).repeat()]);

    world.once().exits(1).says(&["limit"]);

    assert_ended(&world, &card, "paused", "Ready");
    assert_eq!(world.entries(), []);
}

#[test]
fn an_api_fault_leaves_the_card_in_progress() {
    let (world, card) = world_with_a_card();
    world.model.script([write("half.txt", "half\n"), api_error(500, "down").repeat()]);

    world.once().exits(1);

    assert_ended(&world, &card, "interrupted", "In progress");
}

#[test]
fn a_result_without_figures_is_unpriced() {
    let (mut world, card) = world_with_a_card();
    let result = json!({
        "type": "result", "subtype": "success", "is_error": false, "terminal_reason": "completed", "result": "Fine.",
    });
    let work = json!({"type": "assistant", "message": {"content": [{"type": "text", "text": "Fine."}]}});
    world.use_claude(&fake_claude(&format!(
        "echo not JSON; touch a.txt; {}; {}",
        emit(&work),
        emit(&result)
    )));

    assert!(world.once().exits(3).cost_lines().is_empty());

    assert_ended(&world, &card, "flagged", "Review");
    assert_eq!(world.last_run().cost_usd, None);
}

#[test]
fn a_crash_of_claude_code_is_reported_in_its_own_words() {
    let (mut world, card) = world_with_a_card();
    world.use_claude(&fake_claude("echo out of memory >&2; exit 134"));

    world.once().exits(1).says(&["out of memory"]);

    assert_ended(&world, &card, "interrupted", "In progress");
}

#[test]
fn without_claude_code_the_card_stays_ready() {
    let (mut world, card) = world_with_a_card();
    world.configure("claude: {bin: no-such-claude}");

    world.once().exits(1).says(&["no-such-claude"]);

    assert_eq!(card.status(), "Ready");
}
