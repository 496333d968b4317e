//! Setting up an issue tracker, and boards whose collections are on different services.

use std::os::unix::fs::PermissionsExt;

use crate::support::gitea::{OWNER, Project, WRITER};
use crate::support::notion::column::plain;
use crate::support::notion::{Notion, NotionOrg};
use crate::support::*;

/// An empty home folder, and a project on the real Gitea that has no labels.
fn newcomer() -> (World, Project) {
    let world = World::new(Board::Folder);
    let project = Project::of(&world.site.path);
    for folder in [".config", "agents"] {
        std::fs::remove_dir_all(world.home.join(folder)).unwrap();
    }
    (world, project)
}

fn init(world: &World, flags: &str) -> Running {
    let line = format!("init --org acme --jobs no --claude-base-url {} {flags}", world.model.url());
    world.spawn(&line.split_whitespace().collect::<Vec<_>>())
}

fn labels(project: &Project) -> Vec<Value> {
    project.api(OWNER, "GET", "/labels", Value::Null).as_array().unwrap().clone()
}

#[test]
fn init_offers_the_remotes_issues_and_creates_the_labels() {
    let (world, project) = newcomer();
    let mut running = init(&world, &format!("--root ~/agents --mirror yes --repo {}", project.push_url()));
    running.send_line(&["4", "", project.token(), "y"].join("\n"));
    let link = format!("{}/{}/issues", project.url(), project.name);
    let set_up = running.wait().exits(0).says(&[&link, "Created", "the label Ready"]);
    assert_lacks(&set_up.text(), &[project.token()]);
    let env = world.config_file().with_file_name("env");
    assert_eq!(read_file(&env), format!("FORGE_TOKEN={}\n", project.token()));
    assert_eq!(env.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_has(&read_file(&world.schema_file()), &[&link, "./log"]);
    assert_lacks(&read_file(&world.config_file()), &["# forge"]);

    let ready = labels(&project).into_iter().find(|label| label["name"] == "Ready").unwrap();
    project.api(WRITER, "POST", "/issues", json!({"title": "Check it", "labels": [ready["id"]]}));
    world.once();
    assert_eq!(project.api(OWNER, "GET", "/issues/1", Value::Null)["labels"][0]["name"], "Review");
    assert_eq!(std::fs::read_dir(world.layer().join("log")).unwrap().count(), 1);
}

#[test]
fn init_writes_nothing_for_a_bad_token_and_no_label_without_consent() {
    let (mut world, project) = newcomer();
    let flags = format!("-y --clone no --token-env MINE --tracker {}/{}", project.url(), project.name);
    world.set_env("MINE", "made-up-wrong-token");
    init(&world, &flags).wait().exits(2).says(&["MINE"]);
    assert!(!world.schema_file().exists() && !world.config_file().with_file_name("env").exists());

    world.set_env("MINE", project.token());
    init(&world, &format!("{flags} --create-stages no")).wait().says(&["Fix what failed", "Ready"]);
    assert_eq!(labels(&project).len(), 0);
    assert_lacks(&read_file(&world.config_file()), &["notion_token_env"]);
    init(&world, &flags).wait().exits(0).says(&["Created"]);
}

#[test]
fn a_host_that_only_the_bindings_name_gets_no_token() {
    let mut world = World::new(Board::Folder);
    let stranger = Notion::start();
    let schema = format!("---\ntracker: {}/acme/site/issues\nactivity_log: ./log\n---\n", stranger.url());
    write_file(&world.schema_file(), schema);
    world.set_env("FORGE_TOKEN", "made-up-forge-token");
    world.run(&["doctor"]).says(&["the org has no forge", "add `forge: {kind: gitea"]);
    std::fs::remove_file(world.config_file()).unwrap();
    init(&world, "-y").wait().exits(2).says(&["--forge"]);
    assert_eq!(stranger.requests().len(), 0);
}

fn rebind(world: &World, key: &str, value: &str) {
    let old = read_file(&world.schema_file());
    let others: Vec<_> = old.lines().filter(|line| !line.starts_with(key)).collect();
    write_file(&world.schema_file(), others.join("\n") + "\n");
    world.bind(&format!("{key}: {value}"));
}

#[test]
fn a_notion_journal_names_a_task_that_is_a_file() {
    let (mut world, notion) = (World::new(Board::Folder), NotionOrg::start());
    world.configure(&format!("notion: {{base_url: '{}', settle: 0s}}", notion.url()));
    world.set_env("NOTION_TOKEN", &notion.token).configure_org("acme", "notion_token_env: NOTION_TOKEN");
    rebind(&world, "activity_log", &notion.activity_log.link());
    world.run(&["doctor"]).exits(0).says(&["Notion accepts it", "a text property `Task`"]);

    let log = notion.add_database("Log", json!({"Name": plain("title"), "Task": plain("rich_text")}));
    notion.share_with(&log, &notion.bot_id);
    rebind(&world, "activity_log", &log.link());
    let card = world.add(task("Polish the sextant"));
    world.once();
    let tasks: Vec<_> = notion.rows(&log).iter().map(|entry| notion.text(entry, "Task")).collect();
    assert_eq!((card.status().as_str(), tasks), ("Review", vec![card.id.clone()]));
    world.run(&["mirror"]).exits(0);
    world.run(&["recall", "acme", "sextant"]).exits(0).says(&["Polish the sextant"]);
}

#[test]
fn a_notion_tracker_keeps_its_journal_and_knowledge_in_folders() {
    let world = World::new(Board::Notion);
    rebind(&world, "activity_log", "./log");
    rebind(&world, "knowledge", "./facts");
    write_file(&world.layer().join("facts/tides.md"), "# Tides\nThe astrolabe is in the loft.\n");
    let card = world.add(task("Polish the sextant"));
    world.once();
    let entries: Vec<_> = std::fs::read_dir(world.layer().join("log")).unwrap().flatten().collect();
    assert_eq!((card.status().as_str(), entries.len(), world.notion().entries().len()), ("Review", 1, 0));
    assert_has(&read_file(&entries[0].path()), &[&card.id]);
    world.run(&["doctor"]).exits(0).says(&["Notion accepts it", "agent-context/facts"]);
    world.run(&["mirror"]).exits(0);
    world.run(&["recall", "acme", "astrolabe"]).exits(0).says(&["Tides"]);
}
