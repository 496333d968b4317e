//! `chat`, and the history behind it.

use std::io::Write;

use crate::support::*;

const CTRL_C: &str = "\x03";
const LEFT: &str = "\x1b[D";

fn world_with_ada(keys: &str) -> World {
    let mut world = World::new(Board::Folder);
    world.add_agent("ada", keys);
    world
}

fn pipe(world: &World, message: &str, flags: &[&str]) -> Running {
    let mut chat = world.spawn(&[&["chat", "Ada"], flags].concat());
    // It may have refused its flags and gone.
    let _ = chat.stdin().write_all(message.as_bytes());
    chat
}

fn contents(world: &World) -> Vec<String> {
    world.history("ada").into_iter().map(|(_, content)| content).collect()
}

fn start_daemon(world: &World) -> Running {
    let daemon = world.spawn(&["run"]);
    daemon.wait_for_output("started as pid");
    daemon
}

#[test]
fn a_second_turn_holds_the_first_without_transcripts_and_past_a_torn_line() {
    let world = world_with_ada("");
    world.model.script([say("A heron, I see."), say("It was a heron.")]);
    let picture = world.path("bird.JPG");
    write_file(&picture, include_bytes!("../fixtures/dot.png"));
    let mut daemon = start_daemon(&world);
    let first =
        pipe(&world, "\u{feff}Look at this.\r\n", &["--attach", picture.to_str().unwrap()]).wait().exits(0);
    assert_eq!((first.stdout.as_str(), first.stderr.as_str()), ("A heron, I see.\n", ""));
    assert_has(&world.model.last_request().everything(), &["image/png", "iVBORw0KGgo"]);
    daemon.signal(Signal::SIGTERM);
    daemon.wait().exits(0);
    std::fs::remove_dir_all(world.home.join(".claude")).unwrap();
    let torn = r#"{"role":"user","content":"Half a th"#;
    write_file(&world.history_file("ada"), read_file(&world.history_file("ada")) + torn);
    world.run(&["send", "ada", "A letter."]).exits(0);

    let before = snapshot(&world.home);
    let shown = pipe(&world, "What was it?", &["--show-prompt"]).wait().exits(0).stdout;
    assert_eq!(snapshot(&world.home), before);
    let second = pipe(&world, "What was it?", &[]).wait().exits(0);

    assert_eq!(second.text(), "It was a heron.\n");
    let request = world.model.last_request();
    assert_has(&request.system(), &["Mandate of ada."]);
    assert_in_order(&request.prompt(), &["Look at this.", "A heron, I see.", "A letter.", "What was it?"]);
    assert_has(&shown, &["Mandate of ada.", request.prompt().trim()]);
    assert_lacks(&request.prompt(), &["Half a th"]);
    assert_eq!(read_file(&world.history_file("ada").with_extension("jsonl.torn")).trim(), torn);
    let roles: Vec<_> = world.history("ada").into_iter().map(|(role, _)| role).collect();
    assert_eq!(roles, ["user", "assistant", "user", "user", "assistant"]);
    assert_eq!(contents(&world)[0], "Look at this.\n\n(1 image attached)");
}

#[test]
fn older_turns_are_distilled_once_and_the_file_keeps_them() {
    let world = world_with_ada("history_budget: 1000");
    let line =
        |number| json!({"role": "user", "content": format!("Fact {number:02}. {}", "x".repeat(90)), "ts": 0});
    let old: String = (0..20).map(|number| format!("{}\n", line(number))).collect();
    write_file(&world.history_file("ada"), &old);
    world.model.script([say("The gist of it."), say("One."), say("Two.")]);

    assert_eq!(
        world.run(&["chat", "ada", "First?"]).exits(0).says(&["Waiting for a summary"]).stdout,
        "One.\n"
    );
    assert_eq!(world.run(&["chat", "ada", "Second?"]).exits(0).stdout, "Two.\n");

    let requests = world.model.requests();
    assert_has(&requests[0].prompt(), &["Distil", "Fact 00", "Fact 16"]);
    assert_in_order(
        &requests[2].prompt(),
        &["The gist of it.", "Fact 17", "Fact 19", "First?", "One.", "Second?"],
    );
    assert_lacks(&requests[2].prompt(), &["Fact 00", "Fact 16"]);
    assert!(read_file(&world.history_file("ada")).starts_with(&old));
    assert_eq!(contents(&world)[20..], ["First?", "One.", "Second?", "Two."]);
}

#[test]
fn two_chats_take_turns_and_one_that_leaves_the_queue_never_runs() {
    for has_daemon in [true, false] {
        let (world, gate) = (world_with_ada(""), Gate::new());
        world.model.script([say("One.").held_by(&gate), say("Two.")]);
        let _daemon = has_daemon.then(|| start_daemon(&world));
        let first = world.spawn(&["chat", "ada", "First?"]);
        gate.wait();
        let [mut leaver, second] = ["Never mind", "Second?"].map(|text| world.spawn(&["chat", "ada", text]));
        [&leaver, &second].iter().for_each(|chat| chat.wait_for_output("Waiting for a free slot"));
        leaver.signal(Signal::SIGINT);
        leaver.wait().exits(1).says(&["Cancelled"]);
        gate.open();

        assert_eq!([first, second].map(|chat| chat.wait().exits(0).stdout), ["One.\n", "Two.\n"]);
        assert_eq!(contents(&world), ["First?", "One.", "Second?", "Two."]);
        assert_in_order(&world.model.last_request().prompt(), &["First?", "One.", "Second?"]);
        assert_eq!(world.runs().len(), 2);
    }
}

#[test]
fn on_a_terminal_lines_are_edited_answers_stream_and_ctrl_c_loses_nothing() {
    let world = world_with_ada("");
    world.model.script([say("Good morning."), hang_after("Let me think about"), say("Yours now.")]);
    let mut terminal = Terminal::start(&world, &["chat", "ada"]);
    terminal.shows("> ").press(&format!("Helo{LEFT}l\r")).shows("Good morning.").shows("> ");
    // The state folder is free while it waits for the person.
    world.run(&["holder"]).says(&["free"]);
    world.run(&["send", "ada", "A letter."]).exits(0);
    terminal.press("Think hard\r").shows("Let me think ");
    assert_has(&world.model.last_request().prompt(), &["A letter."]);
    let queued = world.spawn(&["chat", "ada", "My turn?"]);
    queued.wait_for_output("Waiting for a free slot");

    terminal.press(CTRL_C).shows("Cancelled").exits(0);

    assert_lacks(&terminal.screen(), &["INFO", "cost:"]);
    assert_eq!(queued.wait().exits(0).stdout, "Yours now.\n");
    let history = contents(&world);
    assert_eq!([&history[..2], &history[3..]].concat(), ["Hello", "Good morning.", "My turn?", "Yours now."]);
    assert_has(&history[2], &["A letter."]);
    assert_eq!(world.runs()[1].outcome(), "cancelled");
    Terminal::start(&world, &["chat", "ada"]).shows("> ").press("Half a").shows("a").press(CTRL_C).exits(0);
    assert_eq!(contents(&world), history);
    assert_eq!(world.processes(), []);
}

#[test]
fn the_daemon_cancels_the_turn_of_a_chat_that_leaves() {
    let world = world_with_ada("");
    world.model.script([hang_after("Let me think about")]);
    let mut daemon = start_daemon(&world);
    let mut terminal = Terminal::start(&world, &["chat", "ada"]);
    terminal.shows("> ").press("Think hard\r").shows("Let me think ");
    world.run(&["send", "ada", "A letter."]).exits(0);

    terminal.press(CTRL_C).shows("Cancelled").exits(0);

    assert_eq!(only(world.runs()).outcome(), "cancelled");
    assert!(contents(&world).is_empty() && daemon.is_alive());
    world.run(&["chat", "ada", "--show-prompt"]).exits(0).says(&["A letter."]);
}

#[test]
fn what_cannot_be_sent_is_refused_and_a_pause_is_named() {
    let mut world = world_with_ada("");
    write_file(&world.home.join("notes.png"), "text");
    write_file(&world.home.join("huge.png"), vec![0; 4 << 20]);
    for (file, cause) in
        [("notes.png", "no PNG"), ("huge.png", "larger than"), ("absent.png", "No such file")]
    {
        pipe(&world, "Look.", &["--attach", file]).wait().exits(2).says(&[file, cause]);
    }
    pipe(&world, " \n", &[]).wait().exits(2).says(&["empty"]);
    pipe(&world, &"x".repeat(100_001), &[]).wait().exits(2).says(&["at most 100000"]);
    world.run(&["chat", "bob", "Hello"]).exits(2).says(&["there are ada"]);
    world.run(&["pause", "--reason", "Lunch"]).exits(0);
    world.run(&["chat", "ada", "Hello"]).exits(1).says(&["nothing starts", "Lunch"]);
    world
        .set_env("AGENT_WORKER_SESSION_ID", "some")
        .run(&["chat", "ada", "Hello"])
        .exits(2)
        .says(&["for a person"]);
    assert!(world.model.requests().is_empty() && contents(&world).is_empty());
}
