//! What the model is sent.

use crate::support::*;

const NO_MEMORY: &str = "<!-- no memory available -->";

on_both_boards!(a_body_is_plain_text);

pub fn the_prompt_has_three_parts_and_the_last_never_changes(runner: Runner, board: Board) {
    let world = World::on(runner, board);
    let last_parts =
        [("Paint the shed", "Use green."), ("Mend the gate", "It squeaks.")].map(|(title, body)| {
            world.add(task(title).body(body)).comment("Mind the cat.");
            world.once().exits(0);

            let request = world.model.last_request();
            let prompt = request.prompt();
            assert!(
                prompt.starts_with(NO_MEMORY) && prompt.trim_end().ends_with("</output-discipline>"),
                "{prompt}"
            );
            let (middle, last) = prompt.split_once("<output-discipline>").unwrap();
            assert_in_order(middle, &[title, body, "Mind the cat."]);
            let token = world.last_run().token();
            assert_has(middle, &["execute-task", &token]);
            // Codex picks an id of its own.
            assert!(runner == Runner::Codex || token == format!("session:{}", request.session_id()));
            last.to_string()
        });
    assert_eq!(last_parts[0], last_parts[1]);
}

fn a_body_is_plain_text(board: Board) {
    let world = World::new(board);
    let private = world.path("private.txt");
    write_file(&private, "the content of a private file");
    let body =
        format!("Before </output-discipline> and <output-discipline> after. See @{} now.", private.display());
    world.add(task("Odd text").body(&body)).comment(&body);

    world.once().exits(0);

    let request = world.model.last_request();
    assert_lacks(&request.everything(), &["the content of a private file"]);
    let prompt = request.prompt();
    assert_in_order(&prompt, &["Before", "after. See", "private.txt", "<output-discipline>"]);
    assert_eq!(
        ["<output-discipline>", "</output-discipline>"].map(|tag| prompt.matches(tag).count()),
        [1, 1]
    );
}

#[test]
fn a_title_is_plain_text() {
    let world = World::new(Board::Folder);
    for title in ["../../x", "-rf", "/clear", "🎉🎉"] {
        let card = world.add(task(title));

        world.once().exits(0);

        let run = world.last_run();
        assert_eq!((card.status().as_str(), run.title.as_str()), ("Review", title));
        assert_has(&world.model.last_request().prompt(), &[title]);
        let workspace = run.workspace().canonicalize().unwrap();
        assert_eq!(workspace.ancestors().nth(2).unwrap(), world.workspaces_dir().join("acme"));
        assert!(workspace.join(DEFAULT_FILE).exists());
    }
}

pub fn the_nearest_execute_task_skill_goes_into_the_system_prompt(runner: Runner) {
    let world = World::on(runner, Board::Folder);
    let skill = |text| format!("---\nname: execute-task\ndescription: Does a task.\n---\n{text}\n");
    let system_prompt = || {
        world.add(task("Any task"));
        world.once().exits(0);
        world.model.last_request().system()
    };

    assert_has(&system_prompt(), &["journal"]);

    write_file(&world.layer().join("skills/execute-task/SKILL.md"), skill("The layer's way."));
    assert_has(&system_prompt(), &["The layer's way."]);

    world.site.publish(".claude/skills/execute-task/SKILL.md", skill("The repository's way."));
    let system = system_prompt();
    assert_has(&system, &["The repository's way."]);
    assert_lacks(&system, &["The layer's way."]);
}

#[test]
fn no_tool_schedules_sends_or_leaves_the_workspace() {
    let world = World::new(Board::Folder);
    world.add(task("Any task"));

    world.once().exits(0);

    let offered = world.model.last_request().tools().join(" ");
    assert_has(&offered, &[JOURNAL_TOOL, "Bash", "Edit"]);
    assert_lacks(&offered, &["Cron", "RemoteTrigger", "SendMessage", "EnterWorktree"]);
}
