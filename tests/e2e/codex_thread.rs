//! What a Codex thread is started and resumed with.

use crate::support::*;

#[test]
fn changed_instructions_reach_a_resumed_thread_once_and_skills_are_offered() {
    let world = World::on(Runner::Codex, Board::Folder);
    let skill = |name, text| format!("---\nname: {name}\ndescription: {text}\n---\n{text}\n");
    write_file(&world.layer().join("skills/deploy/SKILL.md"), skill("deploy", "Ships the site."));
    world.site.publish(".claude/skills/lint/SKILL.md", skill("lint", "Tidies the code."));
    let card = world.add(task("Fix the greeting"));
    let read_skill = format!("cat {}", world.layer().join("skills/deploy/SKILL.md").display());
    world.model.script([
        bash(&read_skill),
        write("a.txt", "a"),
        journal("Read", "The skill."),
        say(DEFAULT_SUMMARY),
    ]);
    world.once().exits(0);
    assert_has(&world.model.last_request().tool_results()[0], &["name: deploy"]);
    assert_eq!((card.status().as_str(), world.entries().len()), ("Review", 1));
    assert_has(&world.model.requests()[0].everything(), &["Ships the site.", "Tidies the code."]);

    write_file(&world.layer().join("skills/execute-task/SKILL.md"), skill("execute-task", "The new way."));
    for feedback in ["Once more.", "And again."] {
        world.run(&["send-back", &card.id, feedback]).exits(0);
        world.once().exits(0);
        let heard = world.model.last_request().body["input"].to_string();
        assert_has(&heard, &[DEFAULT_SUMMARY, feedback, "The new way."]);
        assert_eq!(heard.matches("These instructions replace").count(), 1);
    }
}

#[test]
fn a_repository_that_codex_trusts_still_configures_nothing() {
    let world = World::on(Runner::Codex, Board::Folder);
    world.site.publish(".codex/config.toml", "model = \"the-repositorys-model\"\n");
    let (file, checkout) = (world.codex_home().join("config.toml"), world.folder.join("site"));
    let trust = format!("\n[projects.{}]\ntrust_level = \"trusted\"\n", json!(checkout));
    write_file(&file, read_file(&file) + &trust);
    world.add(task("Any task"));
    world.once().exits(0);
    assert_eq!(world.last_run().outcome(), "done");
    assert_ne!(world.model.last_request().body["model"], "the-repositorys-model");
}

#[test]
fn a_thread_of_another_server_is_replaced_and_the_servers_key_reaches_only_the_server() {
    let mut world = World::on(Runner::Codex, Board::Folder);
    let card = world.add(task("Any task"));
    world.once().exits(0);

    let key = "made-up-key-of-the-server";
    world.add_codex_server().allow_bash().set_env("MODEL_PASS", key);
    world.configure("codex: {server: {key_env: MODEL_PASS}}");
    world.model.script([bash("env >seen.txt"), journal("Looked", "At the variables."), say("Seen.")]);
    world.run(&["send-back", &card.id, "Look around."]).exits(0);
    world.once().exits(0);

    let run = world.last_run();
    assert_eq!(run.outcome(), "done");
    assert_eq!(world.model.last_request().header("authorization"), Some(&*format!("Bearer {key}")));
    let seen = read_file(&run.workspace().join("seen.txt"));
    assert_has(&seen, &["AGENT_WORKER_SESSION_ID"]);
    assert_lacks(&seen, &[key, LOGIN_TOKEN]);
    assert_eq!(files_holding(&world.state_dir(), key), Vec::<std::path::PathBuf>::new());
}

#[test]
fn open_continues_the_thread_and_trusts_no_repository() {
    let world = World::on(Runner::Codex, Board::Folder);
    let card = world.add(task("Fix the greeting"));
    world.once().exits(0);

    world.model.respond_with(|request| {
        let heard = request.conversation();
        (heard.contains("Why so terse?") && !heard.contains("Go on alone.")).then(|| say("Nobodyasked."))
    });
    let mut terminal = Terminal::start(&world, &["open", &card.id]);
    // Codex drops an Enter that comes just after a dialog opens, and ignores one on an empty line.
    let enter_until = |terminal: &mut Terminal, text: &str| {
        wait_until(text, || terminal.press("\r").screen().contains(text));
    };
    enter_until(terminal.shows("restricted"), "written.");
    enter_until(terminal.press("\x1b[200~Why so terse?\x1b[201~"), "Nobodyasked.");
    terminal.press("\x1b[200~/exit\x1b[201~").shows("/exit").press("\r").exits(0);
    assert_lacks(&read_file(&world.codex_home().join("config.toml")), &["trusted"]);

    world.run(&["send-back", &card.id, "Go on alone."]).exits(0);
    world.once().exits(0);
    let heard = world.model.last_request().conversation();
    assert_in_order(&heard, &[DEFAULT_SUMMARY, "Why so terse?", "Nobodyasked.", "Go on alone."]);
}
