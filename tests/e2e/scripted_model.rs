//! The scripted model gets the reactions from Claude Code and Codex that the other tests count on.

use crate::support::*;

fn events_of_a_session(world: &World) -> Vec<Value> {
    let mut command = world.command(real_claude());
    command.env("ANTHROPIC_BASE_URL", world.model.url()).current_dir(&world.site.path);
    command.args(["-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "acceptEdits"]);
    let mut claude = Running::start(&mut command);
    claude.send_line("Begin.");
    claude.wait().stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn last_of<'a>(events: &'a [Value], kind: &str) -> &'a Value {
    events.iter().rfind(|event| event["type"] == kind).unwrap()
}

#[test]
fn text_tool_calls_usage_and_utilization_arrive() {
    let world = World::new(Board::Folder);
    let resets_at = chrono::Utc::now().timestamp() + 3600;
    world.model.script([
        say("Two files.").and(write("a.txt", "a")).and(write("b.txt", "b")),
        say("Both are written.").usage(7, 8, 9).utilization("5h", 0.42, resets_at),
    ]);

    let events = events_of_a_session(&world);

    assert_eq!(["a.txt", "b.txt"].map(|name| read_file(&world.site.path.join(name))), ["a", "b"]);
    let result = last_of(&events, "result");
    assert_eq!(result["result"], "Both are written.");
    let usage =
        ["input_tokens", "output_tokens", "cache_read_input_tokens"].map(|name| &result["usage"][name]);
    assert_eq!(usage, [1007, 108, 9]);
    let windows = &last_of(&events, "rate_limit_event")["rate_limit_info"]["unifiedWindows"];
    assert_eq!(windows["five_hour"]["utilization"], 0.42);
    assert_eq!(world.model.last_request().turn(), 1);
}

#[test]
fn a_usage_limit_is_taken_for_one() {
    let world = World::new(Board::Folder);
    let resets_at = chrono::Utc::now().timestamp() + 3600;
    world.model.script([usage_limit(resets_at).repeat()]);

    let events = events_of_a_session(&world);

    assert_eq!(last_of(&events, "assistant")["api_error"], "usage_limit_reached");
    assert_eq!(last_of(&events, "rate_limit_event")["rate_limit_info"]["resetsAt"], resets_at);
}

#[test]
fn an_answer_need_not_be_streamed() {
    let world = World::new(Board::Folder);
    world.model.respond_with(|request| {
        Some(if request.body["stream"] == true { api_error(404, "no streams here") } else { say("Whole.") })
    });

    assert_eq!(last_of(&events_of_a_session(&world), "result")["result"], "Whole.");
}

#[test]
fn the_same_script_drives_codex_on_a_made_up_login() {
    let world = World::on(Runner::Codex, Board::Folder);
    let config: Value = serde_yaml::from_str(&read_file(&world.config_file())).unwrap();
    let bin: Vec<String> = serde_json::from_value(config["codex"]["bin"].clone()).unwrap();
    let session = || {
        let mut command = world.command(&bin[0]);
        command.args(&bin[1..]).env("CODEX_HOME", world.codex_home()).current_dir(&world.site.path);
        Running::start(command.args(["exec", "--sandbox", "workspace-write", "Begin."])).wait()
    };
    // Codex runs the calls of one answer side by side, so neither may need the other.
    world
        .model
        .script([say("One file.").and(write("a.txt", "a\n")).and(bash("echo a")), say("It is written.")]);

    session().exits(0).says(&["It is written."]);

    let request = world.model.last_request();
    assert_eq!((request.turn(), request.tool_results()[1].as_str()), (1, "a"));
    assert_eq!(read_file(&world.site.path.join("a.txt")), "a\n");
    assert_has(request.header("authorization").unwrap(), &[&CODEX_LOGIN_TOKEN]);

    world.model.script([usage_limit(chrono::Utc::now().timestamp() + 3600)]);
    session().exits(1).says(&["usage limit"]);
}
