//! Set-up, from an empty home folder.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::support::notion::column::{choice, plain, relation};
use crate::support::*;

/// The world's remotes and Notion databases remain, but nothing of the worker's.
fn newcomer(board: Board) -> World {
    let world = World::new(board);
    for folder in [".config", "agents"] {
        std::fs::remove_dir_all(world.home.join(folder)).unwrap();
    }
    world
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn env_file(world: &World) -> PathBuf {
    world.config_file().with_file_name("env")
}

/// `flags` is split at its spaces.
fn init(world: &World, flags: &str, answers: &[&str]) -> Finished {
    let mut line = format!("init --claude-base-url {} {flags}", world.model.url());
    if world.board() == Board::Notion {
        line += &format!(" --notion-base-url {}", world.notion().url());
    }
    let mut running = world.spawn(&line.split_whitespace().collect::<Vec<_>>());
    if !answers.is_empty() {
        running.send_line(&answers.join("\n"));
    }
    running.wait()
}

on_both_boards!(an_installed_binary_goes_from_init_to_review);

fn an_installed_binary_goes_from_init_to_review(board: Board) {
    let world = newcomer(board);
    let binary = world.path("bin/agent-worker");
    // By another process, since a handle of ours could make the file busy.
    Running::start(world.command("cp").arg(env!("CARGO_BIN_EXE_agent-worker")).arg(&binary)).wait().exits(0);
    let start = |args: &[&str]| Running::start(world.command(&binary).args(args));

    let (card, set_up);
    if board == Board::Notion {
        let notion = world.notion();
        card = Some(world.add(task("Check the README")));
        let mut init =
            start(&["init", "--claude-base-url", world.model.url(), "--notion-base-url", notion.url()]);
        let (link, remotes) = (notion.tasks.link(), text(world.site.remote.parent().unwrap()));
        init.send_line(&["acme", "", "1", &notion.token, &link, "", "", "y", remotes].join("\n"));
        set_up = init.wait().exits(0);
        assert_eq!(notion.writes().len(), 0);
        assert_eq!(files_holding(&world.home, &notion.token), [env_file(&world)]);
        assert_eq!(env_file(&world).metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_lacks(&set_up.text(), &[&notion.token]);
    } else {
        card = None;
        let (url, remote) = (world.model.url(), text(&world.site.remote));
        set_up = start(&[
            "init",
            "-y",
            "--jobs",
            "no",
            "--org",
            "acme",
            "--claude-base-url",
            url,
            "--repo",
            remote,
        ])
        .wait()
        .exits(0);
        let sample = world.task_file("first-task");
        assert_has(&read_file(&sample), &["status: Not started"]);
        write_file(&sample, read_file(&sample).replace("Not started", "Ready"));
    }
    assert_in_order(&set_up.stdout, &["Cloning", "doctor", "Next:"]);

    start(&["doctor"]).wait().exits(0);
    start(&["once", "--dry-run"]).wait().exits(0).says(&["Check the README", "site"]);
    let mut worker = start(&["run"]);
    match card {
        Some(card) => card.wait_for_status("Review"),
        None => wait_until("it is in Review", || {
            read_file(&world.task_file("first-task")).contains("status: Review")
        }),
    }
    worker.signal(Signal::SIGTERM);
    worker.wait().exits(0);
    assert_eq!((world.last_run().outcome(), world.entries().len()), ("done", 1));
}

#[test]
fn a_tracker_with_its_own_names_is_inferred_and_its_repository_cloned() {
    let world = newcomer(Board::Notion);
    let notion = world.notion();
    let epics = notion.add_database("Epics", json!({"Name": plain("title"), "Repository": plain("url")}));
    let stages = ["Backlog", "Go: now", "🔨 Doing", "In Review", "Shipped"];
    let columns = json!({
        "Name": plain("title"), "Phase": choice("select", &stages), "Epic": relation(&epics),
        "Urgency": choice("select", &["High", "Low"]),
    });
    let tracker = notion.add_database("Issues", columns);
    notion.set_column(&tracker, "Depends on", relation(&tracker));
    let epic =
        notion.add_row(&epics, json!({"Name": "Shop", "Repository": "https://127.0.0.1/acme/shop.git"}));
    notion.add_row(&tracker, json!({"Name": "Mend the cart", "Phase": "Go: now", "Epic": [epic]}));
    Repo::create(world.path("shop"), world.path("host/shop.git")).publish("package-lock.json", "{}");
    let rewrite = format!("[url \"{}/\"]\ninsteadOf = https://127.0.0.1/acme/\n", text(&world.path("host")));
    write_file(&world.home.join(".gitconfig"), rewrite);
    let flags =
        format!("-y --org acme --trust tests --token-env ACME_NOTION_TOKEN --tracker {}", tracker.link());

    init(&world, &flags, &[]).exits(2).says(&["--ready", "Backlog, Go: now"]);
    assert!(!world.config_file().exists());
    let page = notion.add_page("Home");
    init(&world, &format!("{flags} --ready go-now --activity-log create --parent {page}"), &[]).exits(0);

    let bound = [
        "[Epic, Repository]",
        "status: Phase",
        "priority: Urgency",
        "blocked_by: Depends on",
        "done: Shipped",
    ];
    assert_has(&read_file(&world.schema_file()), &bound);
    assert_has(&read_file(&world.config_file()), &["setup: [npm, ci]", "Bash(npm test:*)"]);
    world.run(&["once", "--dry-run"]).exits(0).says(&["Mend the cart", "would claim", "/shop"]);
    assert_eq!(world.job("nightly-sweep")["kind"], "claude");
}

#[test]
fn created_databases_take_a_card_to_review_and_are_not_created_twice() {
    let mut world = newcomer(Board::Notion);
    let notion = world.notion().clone();
    let (page, remote) = (notion.add_page("Home"), world.site.remote.clone());
    let flags =
        format!("-y --jobs no --org acme --parent {} --repo {}", notion.page_url(&page), text(&remote));

    init(&world, &flags, &[]).exits(2).says(&["NOTION_TOKEN", "set this variable"]);
    world.set_env("NOTION_TOKEN", "ntn_made_up_and_wrong");
    init(&world, &flags, &[]).exits(2).says(&["NOTION_TOKEN", "401"]);
    assert!(!env_file(&world).exists());
    world.set_env("NOTION_TOKEN", &notion.token);
    init(&world, &flags, &[]).exits(0);
    world.env.remove("NOTION_TOKEN");

    let files = || [world.config_file(), env_file(&world), world.schema_file()].map(|file| read_file(&file));
    let before = (files(), notion.writes().len());
    init(&world, &flags, &[]).exits(0);
    assert_eq!((files(), notion.writes().len()), before);

    let card = json!({"Name": "Fix it", "Status": "Ready", "Repos": ["site"]});
    let card = notion.add_row(&notion.newest_database("Tasks"), card);
    world.once().exits(0);
    assert_eq!(notion.status(&card), "Review");
    let entry = only(notion.rows(&notion.newest_database("Activity Log")));
    assert_eq!(
        (notion.text(&entry, "Session"), notion.get(&entry, "Task")),
        (world.last_run().token(), json!([card]))
    );
}

#[test]
fn a_second_org_leaves_the_rest_of_the_file_alone() {
    let world = World::new(Board::Folder);
    let config = world.config_file();
    let head = "\u{feff}# Mine\r\nconstellation_root: ~/agents\r\norgs:\r\n  - name: acme # first\r\n";
    let tail = format!("\r\nclaude: {{base_url: \"{}\"}}\r\n", world.model.url());
    write_file(&config, format!("{head}{tail}"));

    init(&world, "", &[]).exits(2).says(&["--org"]);
    init(&world, "-y --org beta --root elsewhere", &[]).exits(2).says(&["--root", "overwrites nothing"]);
    let pasted = init(&world, "-y --org beta --token-env ntn_pasted", &[]).exits(2).says(&["--token-env"]);
    assert_lacks(&pasted.text(), &["pasted"]);
    let flat = world.home.join("agents/flat");
    Repo::create(flat.clone(), world.path("flat.git"));
    init(&world, "-y --org beta", &[]).exits(2).says(&["would lose flat"]);
    std::fs::remove_dir_all(flat).unwrap();

    init(&world, "--trust tests", &["beta", "folder", text(&world.site.remote)]).exits(0);
    let added = "  - name: beta\r\n    notion_token_env: BETA_NOTION_TOKEN\r\n";
    assert_eq!(read_file(&config), format!("{head}{added}{tail}"));

    let in_one_line = format!("constellation_root: ~/agents\norgs: [{{name: acme}}]{tail}");
    write_file(&config, &in_one_line);
    init(&world, "-y --org gamma", &[]).exits(1).says(&["Add this under `orgs`", "- name: gamma"]);
    assert_eq!(read_file(&config), in_one_line);
}

#[test]
fn a_further_orgs_token_is_saved_only_once_the_config_withholds_it_from_the_others() {
    let world = World::new(Board::Notion);
    let beta = world.notion().add_org();
    write_file(&env_file(&world), "MINE=1");
    set_mode(&env_file(&world), 0o644);

    init(&world, "--org beta --board notion", &[&beta.token]).exits(2).says(&["--tracker"]);
    assert_eq!(read_file(&env_file(&world)), "MINE=1");

    let flags = format!("--org beta --tracker {} --repo {}", beta.tasks.link(), text(&world.site.remote));
    init(&world, &flags, &[&beta.token, "", ""]).exits(0);
    assert_eq!(read_file(&env_file(&world)), format!("MINE=1\nBETA_NOTION_TOKEN={}\n", beta.token));
    assert_eq!(env_file(&world).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_forge_is_proposed_as_a_comment_that_works_once_it_is_uncommented() {
    let mut world = newcomer(Board::Folder);
    let project = gitea::Project::of(&Repo::create(world.path("shop"), world.path("shop.git")).path);

    init(&world, &format!("-y --jobs no --org acme --repo {}", project.push_url()), &[]).exits(0);

    let written = read_file(&world.config_file());
    assert_has(&written, &["# forge: {kind: gitea, url: ", project.url()]);
    assert_lacks(&written, &[project.token_of(gitea::WORKER)]);
    write_file(&world.config_file(), written.replace("# forge:", "forge:"));
    world.set_env("FORGE_TOKEN", project.token());
    world.run(&["doctor"]).exits(0).says(&[&format!("worker can write to {}", project.name)]);
}

#[test]
fn repo_add_clones_proposes_commands_and_keeps_the_comments() {
    let world = World::new(Board::Folder);
    let api = Repo::create(world.path("elsewhere/api"), world.path("remotes/api.git"));
    api.publish("package.json", r#"{"scripts": {"test": "node --test"}}"#);
    let before = "\u{feff}# Mine.\r\nconstellation_root: ~/agents\r\norgs:\r\n  - name: acme # the firm\r\n# The end.\r\n";
    write_file(&world.config_file(), before);
    let add = |url: &str| world.run(&["repo", "add", url, "--trust", "tests"]);

    add(text(&api.remote)).exits(0).says(&["Added api"]);
    let after = read_file(&world.config_file());
    assert_in_order(
        &after,
        &["\u{feff}# Mine.\r\n", "# the firm\r\n", "api:\r\n", "check: [npm, test]", "# The end."],
    );
    assert!(world.site.path.with_file_name("api").join("package.json").exists());

    add(text(&api.remote)).exits(0).says(&["Kept the checkout", "Kept its settings"]);
    let namesake = Repo::create(world.path("other/api"), world.path("other-remotes/api.git"));
    add(text(&namesake.remote)).exits(1).says(&["another repository's checkout"]);
    add("just words").exits(2).says(&["neither a git URL nor a folder"]);
    add(&format!("file://{}", text(&world.path("missing.git")))).exits(1).says(&["could not be cloned"]);
    assert_eq!(read_file(&world.config_file()), after);
}
