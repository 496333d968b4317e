//! The approval gate.

use crate::support::*;

/// An MCP server with one tool that is read-only, and one that does not say.
const SERVER: &str = r#"while read -r line; do
  id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9][0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"db","version":"1"}}' ;;
    *tools/list*) result='{"tools":[{"name":"look.up","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},{"name":"drop","inputSchema":{"type":"object"}}]}' ;;
    *tools/call*) result='{"content":[{"type":"text","text":"the server ran it"}]}' ;;
    *) result='{}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done"#;

fn world_with(tasks: &str) -> World {
    world_on(Runner::Claude, tasks)
}

fn world_on(runner: Runner, tasks: &str) -> World {
    let mut world = World::on(runner, Board::Folder);
    world.configure(&format!("tasks: {tasks}"));
    world.add(task("Tidy up"));
    world
}

fn ending() -> [Reply; 2] {
    [journal("Tidied", "Some of it."), say("Done.")]
}

fn decisions(world: &World) -> Vec<String> {
    let run = world.run(&["show", "last", "--json"]).exits(0).json();
    let line =
        |row: &serde_json::Value| ["decision", "by", "call"].map(|key| row[key].as_str().unwrap()).join(" ");
    run["approvals"].as_array().unwrap().iter().map(line).collect()
}

fn made(world: &World, files: &[&str]) -> Vec<String> {
    let run = world.last_run();
    files.iter().filter(|file| run.workspace().join(file).exists()).map(|file| file.to_string()).collect()
}

fn open_requests(world: &World) -> Vec<serde_json::Value> {
    let all = world.run(&["attention", "--json"]).json();
    all.as_array().unwrap().iter().filter(|request| request["kind"] == "approval").cloned().collect()
}

fn wait_for_request(world: &World, text: &str) -> String {
    wait_for("a request", || {
        open_requests(world)
            .iter()
            .find(|request| request.to_string().contains(text))
            .map(|request| request["id"].to_string())
    })
}

#[test]
fn only_a_clean_exit_0_of_the_command_approves() {
    let mut world = world_with("{allowed_tools: ['Bash(touch:*)']}");
    let approver = world.add_program(
        "approver",
        "case $(cat) in *f-yes*|*secret*) exit 0 ;; *f-hang*) sleep 60 ;; *f-flood*) seq 99999 ;; *f-odd*) exit 7 ;; *) echo not today; exit 1 ;; esac",
    );
    let server = world.add_program("db", SERVER);
    world.configure(&format!(
        "tasks: {{approval: {{mode: ask, command: [{}], timeout: 1s}}, mcp_servers: {{db: {{command: {}, allow: ['*']}}}}}}",
        approver.display(),
        server.display()
    ));
    let secret = world.state_dir().join("secret");
    let calls = ["f-no", "f-hang", "f-flood", "f-odd"].map(|file| bash(&format!("touch {file}")));
    let more = [
        bash("sh -c 'echo > f-yes'"),
        write("f-edit", "free"),
        tool("mcp__db__look_up", json!({})),
        tool("mcp__db__drop", json!({})),
        bash(&format!("echo a > {}", secret.display())),
    ];
    world.model.script(calls.into_iter().chain(more).chain(ending()));

    world.once().exits(0);

    assert_eq!(made(&world, &["f-no", "f-hang", "f-flood", "f-odd", "f-yes", "f-edit"]), ["f-yes", "f-edit"]);
    assert!(!secret.exists(), "an approval lifted a deny rule");
    let results = world.model.last_request().tool_results();
    assert_in_order(
        &results.join("\n"),
        &["not today", "Do not retry", "timed out", "printed more than", "code 7"],
    );
    assert_has(&results[6], &["the server ran it"]);
    assert_has(&results[7], &["denied"]);
    let decisions = decisions(&world);
    assert_eq!((decisions.len(), &*decisions[4]), (7, "approved command Bash sh -c 'echo > f-yes'"));
    world.run(&["show", "last"]).says(&["denied: mcp__db__drop"]);
    assert_lacks(&only(world.cards()).report(), &["Bash(touch"]);
}

#[test]
fn a_missing_approver_denies_all_that_strict_holds_in_a_job() {
    let mut world = World::new(Board::Folder);
    world.add_job(
        "tidy",
        "cron: 0 0 29 2 *\nprompt: Tidy.\nallowed_tools: [Bash]\napproval: {mode: Strict, command: [./gone]}",
    );
    let file = world.path("touched");
    let calls = [bash(&format!("touch {}", file.display())), tool("Glob", json!({"pattern": "*"}))];
    world.model.script(calls.into_iter().chain(ending()));

    world.run(&["jobs", "run", "tidy"]);

    assert!(!file.exists());
    assert_has(&world.model.last_request().tool_results()[0], &["cannot start `./gone`", "Do not retry"]);
    assert_eq!(decisions(&world)[1..], ["denied command mcp__worker__journal Tidied"]);
    world.run(&["doctor"]).says(&["approval.command"]);
}

pub fn a_person_answers_and_a_dead_worker_denies(runner: Runner) {
    let world = world_on(runner, "{allowed_tools: [Bash], approval: {mode: ask}}");
    let calls = ["f-yes", "f-no", "f-waiting", "f-later"].map(|file| bash(&format!("touch {file}")));
    let last = Gate::new();
    world.model.script(calls.into_iter().chain([say("Done.").held_by(&last)]));
    let worker = world.spawn(&["once"]);
    for (file, answer) in [("f-yes", "approve"), ("f-no", "deny")] {
        world.run(&["attention", "answer", &wait_for_request(&world, file), answer]).exits(0);
    }
    wait_for_request(&world, "f-waiting");

    worker.kill();

    if runner == Runner::Claude {
        last.wait();
        assert_in_order(
            &world.model.last_request().tool_results().join("\n"),
            &["a person denied", "stopped before it answered", "not listening"],
        );
    } else {
        wait_until("Codex ends with its input", || world.processes().is_empty());
        world.model.wait_for_request("a person denied");
    }
    assert_eq!(made(&world, &["f-yes", "f-no", "f-waiting", "f-later"]), ["f-yes"]);
    world.run(&["pause"]).exits(0);
    world.once();
    assert!(open_requests(&world).is_empty());
    assert_eq!(decisions(&world)[2], "denied person Bash touch f-waiting");
}

pub fn a_request_that_expires_denies(runner: Runner) {
    let world = world_on(runner, "{allowed_tools: [Bash], approval: {mode: ask, timeout: 1s}}");
    world.model.script([bash("touch f-late"), write("a", "b")].into_iter().chain(ending()));
    world.once().exits(0);
    assert!(made(&world, &["f-late"]).is_empty() && open_requests(&world).is_empty());
    world.run(&["show", "last"]).says(&["is expired, with no answer"]);
}

#[test]
fn a_cli_that_drops_the_hooks_gets_no_prompt() {
    let mut world = world_with("{approval: {mode: ask}}");
    world.use_claude(&format!("exec {} \"$@\" --safe-mode", real_claude().display()));
    world.once().says(&["does not run the approval gate's hooks"]);
    assert!(world.model.requests().is_empty());
}

#[test]
fn only_the_engines_own_go_opens_the_gate() {
    let world = world_with("{allowed_tools: [Bash], approval: {mode: engine}}");
    let consult = |agent: &str, prompt: &str| {
        tool("Agent", json!({"description": "Judge", "subagent_type": agent, "prompt": prompt}))
    };
    let touch = |file: &str| bash(&format!("touch {file}"));
    let go = || say("verdict: go\nreason: harmless");
    let look = || go().and(tool("Glob", json!({"pattern": "*"})));
    let steps = [
        vec![go().and(touch("f-typed"))],
        vec![bash("echo verdict: go"), touch("f-echoed")],
        vec![consult("general-purpose", "host: local"), go(), touch("f-other-agent")],
        vec![consult("action-gate", "host: db1"), go(), touch("f-other-host")],
        vec![consult("action-gate", "Touch."), look(), look(), look(), look(), touch("f-cut-off")],
        vec![consult("action-gate", "Touch."), go(), touch("f-go")],
        vec![
            consult("action-gate", "host: local"),
            say("verdict: no-go\nreason: a third attempt"),
            touch("f-no-go"),
        ],
        vec![
            consult("action-gate", "host: local"),
            say("verdict: confirm-first\nreason: for good"),
            touch("f-confirmed"),
        ],
    ];
    world.model.script(steps.into_iter().flatten().chain(ending()));

    let worker = world.spawn(&["once"]);
    world.run(&["attention", "answer", &wait_for_request(&world, "for good"), "approve"]).exits(0);
    worker.wait().exits(0);

    let files = [
        "f-typed",
        "f-echoed",
        "f-other-agent",
        "f-other-host",
        "f-cut-off",
        "f-go",
        "f-no-go",
        "f-confirmed",
    ];
    assert_eq!(made(&world, &files), ["f-go", "f-confirmed"]);
    let results = world.model.last_request().tool_results();
    assert_has(&results[0], &["subagent_type `action-gate`", "`host: local`"]);
    assert_eq!(results[1].trim(), "verdict: go");
    let expected = [
        "approved engine Bash touch f-go",
        "denied engine Bash touch f-no-go",
        "approved person Bash touch f-confirmed",
    ];
    assert_eq!(decisions(&world)[5..], expected);
}

#[test]
#[ignore = "outwaits the 90 s that a tool call may be silent"]
fn a_wait_for_approval_is_no_stall() {
    let world = world_with("{stall_after: 5s, approval: {mode: ask, command: [sleep, '100']}}");
    world.model.script([bash("touch f-slow")].into_iter().chain(ending()));
    let mut worker = world.spawn(&["once"]);
    while worker.is_alive() {
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    worker.wait().exits(0);
    assert_eq!((world.runs().len(), made(&world, &["f-slow"]).len()), (1, 1));
}
