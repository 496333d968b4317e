//! A mistake is named with its fix, and holds up nothing else.

use crate::support::*;

on_both_boards!(an_unresolvable_workplace_gets_one_comment_and_holds_up_nothing);

#[test]
fn a_bad_config_names_the_file_the_key_and_the_fix() {
    let mut world = World::new(Board::Folder);
    let card = world.add(task("Untouched"));
    world.configure("tasks: {max_turn: 3}");
    let file = world.config_file().display().to_string();

    world.once().exits(2).says(&[&file, "tasks.max_turn", "unknown key", "`max_turns`"]);
    world.run(&["--config", "absent.yaml", "once"]).exits(2).says(&["absent.yaml", "no such file"]);

    assert_eq!(card.status(), "Ready");
}

#[test]
fn an_orgs_name_may_have_its_accents_as_separate_marks() {
    let mut world = World::new(Board::Folder);
    let card = world.add_org("cafe\u{301}", Board::Folder).add(task("Any task"));
    world.model.script([write("a.txt", "a"), journal("Wrote", "It.")]);

    world.once().exits(0);

    assert_eq!(card.status(), "Review");
}

#[test]
fn a_bad_schema_names_the_file_the_key_and_the_fix() {
    let world = World::new(Board::Folder);
    world.bind("stages: {review: Ready}");
    let file = world.schema_file().display().to_string();

    world.once().exits(2).says(&[&file, "stages.review", "also the name of", "its own status"]);
}

#[test]
fn a_schema_that_does_not_fit_the_board_names_the_column() {
    let world = World::new(Board::Notion);
    world.bind("properties: {status: Staus}");

    world.once().exits(2).says(&["_schema.md", "properties.status", "Staus", "Status"]);
}

#[test]
fn a_missing_token_names_its_variable_and_the_env_file_can_give_it() {
    let mut world = World::new(Board::Notion);
    let variable = world.token_variable();
    let token = world.env.remove(&variable).unwrap();

    world.once().exits(2).says(&[&variable]);

    let env_file = world.config_file().with_file_name("env");
    write_file(&env_file, format!("{variable}={token}\n"));
    set_mode(&env_file, 0o600);
    world.once().exits(0);
}

#[test]
fn a_tracker_that_is_not_found_mentions_sharing() {
    let world = World::new(Board::Notion);
    world.notion().set_shared(&world.notion().tasks, false);

    assert_ne!(world.once().says(&["shar"]).code, Some(0));
}

#[test]
fn an_empty_relation_mentions_sharing() {
    let world = World::new(Board::Notion);
    let card = world.add(task("Behind a closed door"));
    world.notion().set_shared(&world.notion().solutions, false);

    world.once();

    assert_eq!(card.status(), "Ready");
    assert_has(&card.report(), &["Solution", "shar"]);
}

#[test]
fn a_database_with_two_data_sources_lists_them() {
    let world = World::new(Board::Notion);
    let (notion, columns) = (world.notion(), json!({"Name": notion::column::plain("title")}));
    let second = notion.add_source(Some(&notion.tasks.database), "Archive", columns);

    let output = world.once().exits(2).says(&["Tasks", "Archive"]).text().replace('-', "");

    assert_has(&output, &[&notion.tasks.source.replace('-', ""), &second.source.replace('-', "")]);
}

#[test]
fn a_broken_task_file_is_reported_once_and_the_rest_goes_on() {
    let world = World::new(Board::Folder);
    let (broken, text) = (world.task_file("broken"), "---\ntitle: Never closed\nstatus: Ready\n");
    write_file(&broken, text);
    let card = world.add(task("Sound"));

    let once = world.once();

    assert_eq!(once.text().matches("broken.md").count(), 1);
    assert_eq!((card.status().as_str(), read_file(&broken).as_str()), ("Review", text));
}

fn an_unresolvable_workplace_gets_one_comment_and_holds_up_nothing(board: Board) {
    let mut world = World::new(board);
    world.add_org("other", Board::Folder);
    let homeless = [&["nowhere"][..], &["../other/site"], &["other/site"], &["agent-context"], &[]]
        .map(|repos| world.add(task("Homeless").repos(repos).priority(1)));
    let sound = world.add(task("Sound").priority(2));

    world.once();
    assert_eq!(sound.status(), "Review");
    world.once();

    assert_eq!(only(world.runs()).title, "Sound");
    for card in &homeless {
        assert_eq!((card.status().as_str(), card.notes().len()), ("Ready", 1));
    }
    assert_has(&homeless[0].report(), &["nowhere"]);
}

#[test]
fn a_failing_org_is_reported_once_and_the_others_go_on() {
    let mut world = World::new(Board::Notion);
    let [unbound, sound] = ["unbound", "sound"].map(|name| world.add_org(name, Board::Folder));
    world.notion().change_bot(&world.notion().token, |bot| bot.token = "revoked".into());
    std::fs::remove_file(unbound.schema_file()).unwrap();
    let card = sound.add(task("Carry on"));

    let once = world.once();

    assert_eq!(card.status(), "Review");
    assert_ne!(once.code, Some(0));
    for org in ["acme", "unbound"] {
        assert_eq!(once.text().lines().filter(|line| line.contains(org)).count(), 1, "{org}");
    }
}

#[test]
fn an_unknown_run_or_org_is_named() {
    let world = World::new(Board::Folder);

    assert!(world.runs().is_empty());
    for command in ["show", "diff"] {
        assert_ne!(world.run(&[command, "no-such-run"]).says(&["no-such-run"]).code, Some(0));
    }
    world.run(&["once", "--org", "acne"]).exits(2).says(&["acne", "acme"]);
}
