//! `open`: a person takes over a task's session or its workspace for a while.

use crate::support::*;

#[test]
fn the_conversation_goes_on_by_hand_and_then_unattended() {
    let mut world = World::new(Board::Notion);
    let card = world.add(task("Fix the greeting"));
    world.once().exits(0);
    let (first, unattended) = (world.last_run(), world.model.last_request().system());
    assert_has(&unattended, &["leave your changes uncommitted"]);
    world.run(&["open", &card.id]).exits(2).says(&["needs a terminal"]);

    let trusted = json!({"hasTrustDialogAccepted": true});
    let projects = json!({first.workspace().to_str().unwrap(): trusted, world.folder.join("site").to_str().unwrap(): trusted});
    write_file(
        &world.home.join(".claude.json"),
        json!({"hasCompletedOnboarding": true, "projects": projects}).to_string(),
    );
    let own_settings = json!({"env": {"ANTHROPIC_API_KEY": "sk-ant-made-up-in-settings"}});
    write_file(&world.home.join(".claude/settings.json"), own_settings.to_string());
    world.set_env("ANTHROPIC_API_KEY", "sk-ant-made-up");
    world.model.respond_with(|request| {
        let heard = request.conversation();
        (heard.contains("Why so terse?") && !heard.contains("Go on alone."))
            .then(|| say("Nobodyasked.").usage(50_000, 10, 0))
    });
    let mut terminal = Terminal::start(&world, &["open", &card.id]);
    terminal.shows("written.").press("Why so terse?").shows("terse?").press("\r").shows("Nobodyasked.");
    let requests = world.model.requests();
    let asked = requests.iter().rfind(|request| request.conversation().contains(DEFAULT_SUMMARY)).unwrap();
    assert_has(&asked.system(), &["A person has opened this session"]);
    assert_lacks(&asked.system(), &["leave your changes uncommitted"]);
    assert_eq!(
        (asked.header("x-api-key"), asked.header("authorization")),
        (None, Some(&*format!("Bearer {LOGIN_TOKEN}")))
    );
    terminal.press("/exit").shows("/exit").press("\r").exits(0);

    world.run(&["send-back", &card.id, "Go on alone."]).exits(0);
    world.once().exits(0);
    let (second, request) = (world.last_run(), world.model.last_request());
    assert_eq!(second.session_id, first.session_id);
    assert_in_order(
        &request.conversation(),
        &[DEFAULT_SUMMARY, "Why so terse?", "Nobodyasked.", "Go on alone."],
    );
    assert_has(&request.conversation(), &["They have left"]);
    assert_has(&request.system(), &["leave your changes uncommitted"]);
    let cost = second.cost_usd.unwrap();
    assert!(cost > 0.0 && cost < first.cost_usd.unwrap(), "{cost}");
}

#[test]
fn the_worker_waits_for_a_shell_and_builds_on_its_work() {
    let mut world = World::for_merging(Board::Notion);
    world.set_env("ANTHROPIC_API_KEY", "sk-ant-made-up");
    let card = world.add(task("Fix the greeting"));
    world.once().exits(0);

    let mut shell = world.spawn(&["open", &card.id, "--shell"]);
    shell.send_line("env; echo mine >mine.txt; git add mine.txt; git commit -qm Mine && echo committed");
    shell.wait_for_output("committed");
    assert_lacks(&shell.stdout(), &[&world.notion().token, "sk-ant-made-up", LOGIN_TOKEN]);
    world.run(&["open", &card.id, "--shell"]).exits(1).says(&["open in another terminal"]);
    world.run(&["accept", &card.id]).exits(1).says(&["open in a terminal"]);
    world.run(&["gc", "--discard", &card.id]).says(&["a person has it open"]);
    world.run(&["send-back", &card.id, "Go on."]).exits(0).says(&["until you leave"]);
    world.once().exits(0);
    assert_eq!((world.runs().len(), card.status().as_str()), (1, "Ready"));
    world.run(&["status"]).says(&["a person has it open"]);

    shell.kill();
    world.once().exits(0);
    assert_eq!((world.runs().len(), world.last_run().outcome()), (2, "done"));
    assert_eq!(world.patched(&card.id), ["mine.txt", DEFAULT_FILE]);
}

#[test]
fn the_path_of_a_removed_workspace_has_its_work_again() {
    let world = World::new(Board::Folder);
    let card = world.add(task("Fix the greeting"));
    world.once().exits(0);
    let run = world.last_run();
    card.move_to("Done");
    world.run(&["gc"]).exits(0);
    assert!(!run.workspace().exists());
    assert_eq!(
        world.run(&["open", "last", "--path"]).exits(0).stdout.trim(),
        run.workspace().to_str().unwrap()
    );
    assert_eq!(read_file(&run.workspace().join(DEFAULT_FILE)), "done\n");
}

#[test]
fn an_answered_task_waits_too_and_ctrl_c_is_the_childs() {
    let mut world = World::new(Board::Folder);
    let card = world.add(task("Paint it"));
    let question = json!({"key": "colour", "title": "Red or blue?", "body": "Both fit."});
    world.model.script([tool("mcp__worker__request_attention", question), say("I need a colour.")]);
    world.once().exits(0);
    let shell = world.add_program("own-shell", "trap 'echo caught' INT; echo ready; read line; read line");
    world.set_env("SHELL", shell.to_str().unwrap());
    let mut terminal = Terminal::start(&world, &["open", &card.id, "--shell"]);
    terminal.shows("ready").press("\x03").shows("caught");

    world.run(&["send-back", &card.id, "Blue."]).exits(0).says(&["Answered", "until you leave"]);
    world.once().exits(0);
    assert_eq!(world.runs().len(), 1);
    world.run(&["status"]).says(&["a person has it open"]);

    terminal.press("\n\n").exits(0);
    world.model.script([write("colour.txt", "blue"), journal("Painted", "Blue."), say("It is blue.")]);
    world.once().exits(0);
    assert_eq!(card.status(), "Review");
}
