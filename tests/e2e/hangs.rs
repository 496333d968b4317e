//! `stall_after` ends a silent run, and no other.

use std::time::Duration;

use crate::support::*;

pub fn a_silent_run_is_interrupted_with_its_cost_and_then_resumed(runner: Runner) {
    let mut world = World::on(runner, Board::Folder);
    world.configure("tasks: {stall_after: 3s, backoff: 0s}");
    let card = world.add(task("Go quiet"));
    world.model.script([write("half.txt", "half"), hang_mid_stream(), journal("Back", "It went on.")]);

    world.once().exits(1).says(&["silent for 3s"]);

    let run = world.last_run();
    assert_eq!(
        (run.outcome(), card.status().as_str(), world.processes()),
        ("interrupted", "In progress", vec![])
    );
    assert!(run.cost_usd >= runner.price(0.003));
    world.configure("tasks: {stall_after: 10m}").once().exits(0);
    assert_eq!((card.status().as_str(), world.last_run().session_id), ("Review", run.session_id));
}

#[test]
fn a_long_tool_call_a_retry_and_a_slow_worker_are_no_stall() {
    let mut world = World::new(Board::Notion);
    world.allow_bash().configure("tasks: {stall_after: 3s}").set_env("CLAUDE_CODE_MAX_RETRIES", "1");
    world.add(task("Take your time"));
    world.notion().fail_next("POST /pages", Fault::Slow(Duration::from_secs(4)));
    let overloaded = api_error(529, "overloaded").header("retry-after", 4);
    world.model.script([bash("sleep 4; touch a.txt"), overloaded, journal("Slow", "But sure.")]);

    world.once().exits(0);

    let stream = read_file(&world.state_dir().join(format!("runs/{}/events.jsonl", only(world.runs()).id)));
    assert_has(&stream, &["\"subtype\":\"api_retry\""]);
}

#[test]
fn a_cli_that_lingers_after_its_result_is_a_success_and_is_not_billed_twice() {
    let mut world = World::new(Board::Folder);
    world.use_claude("claude \"$@\"; [ -z \"$AGENT_WORKER_RUN_ID\" ] || sleep 1000");
    let card = world.add(task("Linger"));

    world.once().exits(0);

    assert_eq!((card.status().as_str(), world.processes()), ("Review", vec![]));
    card.move_to("Ready");
    world.configure("claude: {bin: claude}").once().exits(0);
    let costs: Vec<_> = world.runs().iter().rev().map(|run| run.cost_usd).collect();
    assert_eq!(costs, [Some(0.009), Some(0.003)]);
}
