//! `send-back`, with and without `--fresh`.

use crate::support::*;

on_both_boards!(feedback_reaches_the_session_once, feedback_answers_a_question, a_fresh_start_loses_nothing);

fn feedback_reaches_the_session_once(board: Board) {
    let world = World::new(board);
    let card = world.add(task("Fix the greeting"));
    world.once().exits(0);
    world.run(&["send-back", &card.id, " "]).exits(2).says(&["say what to change"]);
    world.run(&["send-back", &card.id, "Make", "it", "Howdy."]).exits(0).says(&["The card is Ready"]);
    assert_eq!(card.status(), "Ready");
    world.once().exits(0);

    card.move_to("Done");
    let mut piped = world.command("sh");
    piped.args([
        "-c",
        r#"printf 'And wave.\r\n' | "$0" send-back last -"#,
        env!("CARGO_BIN_EXE_agent-worker"),
    ]);
    Running::start(&mut piped).wait().exits(0).says(&["reopens"]);
    world.once().exits(0);

    let heard = world.model.last_request().conversation();
    assert_eq!((heard.matches("Make it Howdy.").count(), heard.matches("And wave.").count()), (1, 1));
    assert!(world.runs().iter().all(|run| run.session_id == world.last_run().session_id));
    assert_eq!(card.status(), "Review");
}

fn feedback_answers_a_question(board: Board) {
    let world = World::new(board);
    let card = world.add(task("Paint it"));
    let question = json!({"key": "colour", "title": "Red or blue?", "body": "Both fit."});
    world.model.script([tool("mcp__worker__request_attention", question), say("I need a colour.")]);
    world.once().exits(0);

    world.run(&["send-back", &card.id, "Blue, please."]).exits(0).says(&["Answered"]);
    assert_eq!(world.json("attention"), json!([]));
    world.model.script([write("colour.txt", "blue"), journal("Painted", "Blue."), say("It is blue.")]);
    world.once().exits(0);
    world.run(&["send-back", &card.id, "Darker."]).exits(0);
    world.once().exits(0);

    let heard = world.model.last_request().conversation();
    assert_in_order(&heard, &["A person answered", "Blue, please.", "Darker."]);
    assert_eq!(heard.matches("Blue, please.").count(), 1);
}

fn a_fresh_start_loses_nothing(board: Board) {
    let world = World::for_merging(board);
    let card = world.add(task("Fix the greeting").body("It should be friendly."));
    world.model.script([write("first.txt", "1"), journal("Tried", "Once."), say("First try.")]);
    world.once().exits(0);
    world.run(&["send-back", &card.id, "Shorter."]).exits(0);
    world.once().exits(0);
    let first = world.last_run();
    write_file(&first.workspace().join("committed.txt"), "by hand");
    git(first.workspace(), &["add", "committed.txt"]);
    git(first.workspace(), &["commit", "-qm", "By hand"]);
    write_file(&first.workspace().join("edited.txt"), "by hand");
    world.colleague_pushes("main", "today.txt", "new");

    world.run(&["send-back", &card.id, "--fresh", "Use a table."]).exits(0).says(&["afresh", &first.id]);
    world.run(&["send-back", &card.id, "With borders."]).exits(0).says(&["afresh"]);
    world.model.forget_scripts();
    world.once().exits(0);

    let (second, prompt) = (world.last_run(), world.model.last_request().conversation());
    assert_ne!(second.session_id, first.session_id);
    assert_in_order(
        &prompt,
        &["It should be friendly.", "Shorter.", "Use a table.", "With borders.", "afresh"],
    );
    assert_lacks(&prompt, &["First try."]);
    assert!(second.workspace().join("today.txt").exists() && !first.workspace().exists());
    assert_eq!(world.patched(&card.id), [DEFAULT_FILE]);
    assert_eq!(world.patched(&first.id), ["committed.txt", "edited.txt", "first.txt"]);
    assert_has(card.notes().last().unwrap(), &["started afresh", &first.id]);

    world.run(&["accept", &card.id]).exits(0);
    assert_eq!(card.status(), "Done");
    assert_eq!(world.patched(&first.id).len(), 3);
}

#[test]
fn a_fresh_start_keeps_a_folder_that_cannot_be_saved() {
    let world = World::new(Board::Folder);
    let card = world.add(task("Fix the greeting"));
    world.once().exits(0);
    let first = world.last_run();
    let stray = first.workspace().with_file_name("notes.txt");
    write_file(&stray, "mine");
    world.run(&["send-back", &card.id, "--fresh"]).exits(0);
    world.once().exits(0);
    assert!(stray.exists() && world.last_run().workspace() != first.workspace());
    assert_has(card.notes().last().unwrap(), &["Its files stay in", "notes.txt"]);

    let listed = || {
        let items = world.json("gc");
        items
            .as_array()
            .unwrap()
            .iter()
            .find(|item| item["path"].as_str() == stray.parent().unwrap().to_str())
            .cloned()
    };
    assert_eq!(listed().unwrap()["state"], "open");
    world.run(&["gc", "--discard"]).exits(0);
    card.move_to("Done");
    let item = listed().unwrap();
    assert_eq!(item["state"], "discardable");
    assert_has(item["reason"].as_str().unwrap(), &["a fresh start left it", "notes.txt"]);
    assert!(stray.exists());
    world.run(&["gc", "--discard"]).exits(0);
    assert!(!stray.exists() && listed().is_none());
    assert_lacks(&world.site.git(&["worktree", "list"]), &[first.workspace().to_str().unwrap()]);
}

#[test]
fn a_daemon_takes_feedback_at_once_and_a_running_task_refuses_it() {
    let mut world = World::new(Board::Folder);
    world.configure("poll_seconds: 3600");
    let (card, gate) = (world.add(task("Fix the greeting")), Gate::new());
    world.model.script([write("a.txt", "a").held_by(&gate), journal("Wrote", "a"), say("Written.")]);
    let _daemon = world.daemon();
    gate.wait();
    world.run(&["send-back", &card.id, "Too soon."]).exits(1).says(&["agent-worker send "]);
    world.run(&["open", &card.id, "--shell"]).exits(1).says(&["it is running"]);
    gate.open();
    card.wait_for_status("Review");

    world.run(&["send-back", &card.id, "Make it Howdy."]).exits(0);
    assert_lacks(&world.model.wait_for_request("Make it Howdy.").conversation(), &["Too soon."]);

    world.set_env("AGENT_WORKER_SESSION_ID", "some-session");
    world.run(&["send-back", &card.id, "Again."]).exits(2).says(&["from a session"]);
    world.run(&["open", &card.id, "--path"]).exits(2).says(&["from a session"]);
}

#[test]
fn feedback_outlasts_a_board_that_is_down() {
    let world = World::new(Board::Notion);
    let card = world.add(task("Fix the greeting"));
    world.once().exits(0);
    world.notion().set_down(true);
    world.run(&["send-back", &card.id, "Make it Howdy."]).exits(0).says(&["kept in the outbox"]);
    world.notion().set_down(false);
    world.once().exits(0);
    assert_eq!(world.model.last_request().conversation().matches("Make it Howdy.").count(), 1);
    assert_eq!(card.status(), "Review");
}

#[test]
fn a_session_is_told_once_that_its_files_are_gone() {
    let world = World::new(Board::Folder);
    let card = world.add(task("Fix the greeting"));
    world.once().exits(0);
    let times_told = || {
        world.run(&["send-back", &card.id, "Go on."]).exits(0);
        world.once();
        world.model.last_request().conversation().matches("are gone, in whole or in part").count()
    };
    assert_eq!(times_told(), 0);
    std::fs::remove_dir_all(world.last_run().workspace().parent().unwrap()).unwrap();
    assert_eq!((times_told(), times_told()), (1, 1));
    world.run(&["gc", "--discard", &card.id]).exits(0);
    assert_eq!(times_told(), 2);
}

#[test]
fn a_fresh_start_gets_a_new_pull_request_and_what_is_stacked_follows() {
    let mut world = World::for_merging(Board::Folder);
    let project = gitea::Project::of(&world.site.path);
    world.configure_org("acme", &project.settings()).configure("tasks: {stack: true}");
    world.set_env("FORGE_TOKEN", project.token());
    let lower = world.task_that_writes("old.txt", "old");
    world.once().exits(0);
    world.model.script_for("cue-upper", [write("upper.txt", "upper"), journal("Upper", "Written.")]);
    let upper = world.add(task("Upper").body("cue-upper").blocked_by(&lower));
    world.once().exits(0);
    let on_top = world.last_run();
    world.run(&["publish", &lower.id]).exits(0);

    let old_pull = project.pull(1);
    world.run(&["send-back", &lower.id, "--fresh"]).exits(0).says(&[old_pull["html_url"].as_str().unwrap()]);
    world.model.forget_scripts();
    world.once().exits(0);
    world.run(&["publish", &lower.id]).exits(0).says(&["Opened a pull request"]);
    assert_eq!((project.pulls().len(), &project.pull(1)["head"]["sha"]), (2, &old_pull["head"]["sha"]));

    assert_has(upper.notes().last().unwrap(), &["Out of date"]);
    world.run(&["send-back", &upper.id, "Catch up."]).exits(0);
    world.once().exits(0);
    let has = |file| on_top.workspace().join(file).exists();
    assert_eq!(["old.txt", DEFAULT_FILE, "upper.txt"].map(has), [false, true, true]);
}

#[test]
fn a_fresh_start_leaves_the_operators_checkout_as_it_is() {
    let mut world = World::new(Board::Folder);
    world.configure("tasks: {isolation: none}");
    let card = world.task_that_writes("old.txt", "old");
    world.once().exits(0);
    world.run(&["send-back", &card.id, "--fresh"]).exits(0).says(&["until you undo them"]);
    world.model.forget_scripts();
    world.once().exits(0);
    assert_has(&world.model.last_request().prompt(), &["in this same checkout"]);
    assert!(world.site.path.join("old.txt").exists());
    assert_eq!(world.patched("last"), [DEFAULT_FILE]);
}

#[test]
fn approve_lets_a_plan_be_carried_out() {
    let mut world = World::new(Board::Notion);
    world.configure("tasks: {plan: true}");
    let card = world.add(task("Fix the greeting"));
    world.model.script([say("I would write a file.")]);
    world.once().exits(0);
    world.run(&["send-back", &card.id, "approve"]).exits(0).says(&["Answered"]);
    world.model.script([write("a.txt", "a"), journal("Wrote", "a"), say("Written.")]);
    world.once().exits(0);
    assert_eq!(world.patched(&card.id), ["a.txt"]);
}
