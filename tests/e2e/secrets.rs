//! A secret that a session sees and repeats is masked wherever the worker writes.

use crate::support::*;

on_both_boards!(a_repeated_secret_reaches_no_log_stream_or_board);

fn a_repeated_secret_reaches_no_log_stream_or_board(board: Board) {
    let (known, shaped) = ("made-up-Horse-Battery", format!("ghp_{}", "a1".repeat(18)));
    let both = format!("{known} and {shaped}");
    let mut world = World::new(board);
    world.allow_bash().set_env("DATABASE_PASSWORD", known);
    world.use_claude(&format!("echo 'warned {both}' >&2; exec claude \"$@\""));
    let card = world.add(task("Look around"));
    world.model.script([
        bash(&format!("touch a.txt; echo printed $DATABASE_PASSWORD and {shaped}")),
        journal(&format!("Titled {both}"), &format!("Noted {both}")),
        say(&format!("Found {both}")),
    ]);
    world.add_job(
        "leak",
        &format!(
            "every_minutes: 1440\nkind: command\nargv: [sh, -c, 'echo failed $DATABASE_PASSWORD and {shaped} >&2; exit 1']"
        ),
    );

    let output = world.once().exits(1).text();

    // The session did see them, so their absence below is the worker's doing.
    assert_has(&world.model.last_request().everything(), &[&format!("printed {both}")]);
    let masked = |verb: &str| format!("{verb} [masked] and [masked]");
    for verb in ["printed", "warned", "failed"] {
        assert!(!files_holding(&world.state_dir().join("runs"), &masked(verb)).is_empty(), "{verb}");
    }
    assert_has(&world.log(), &[&masked("failed")]);
    let on_board = format!("{} {:?}", card.report(), only(world.entries()));
    assert_has(&on_board, &["Found", "Titled", "Noted", "masked"]);
    assert_lacks(&(on_board + &output), &[known, &shaped]);
    for secret in [known, &shaped] {
        assert_eq!(files_holding(&world.state_dir(), secret), [] as [std::path::PathBuf; 0]);
    }
}

const PASSWORD: &str = "Tr0ub4dor-made-up";

fn world_that_copies(board: Board, files: &[(&str, &str)]) -> World {
    let mut world = World::new(board);
    let names: Vec<_> = files.iter().map(|(name, _)| name.split('/').next().unwrap()).collect();
    world.allow_bash().configure(&format!("tasks: {{backoff: 0s, copy: [{}]}}", names.join(", ")));
    files.iter().for_each(|(name, text)| write_file(&world.site.path.join(name), text));
    world
}

fn assert_stays_in(world: &World, card: &Card, secrets: &[&str]) {
    let mut shown = format!("{} {:?}", card.report(), world.entries());
    for command in [&["show", "last"][..], &["logs", "last", "--full"], &["runs", "--json"]] {
        shown += &world.run(command).exits(0).text();
    }
    assert_has(&shown, &["masked"]);
    assert_lacks(&shown, secrets);
    for secret in secrets {
        assert_eq!(files_holding(&world.state_dir(), secret), [] as [std::path::PathBuf; 0], "{secret}");
    }
}

on_both_boards!(secrets_of_every_source_are_masked_and_other_values_are_not);

fn secrets_of_every_source_are_masked_and_other_values_are_not(board: Board) {
    let key_line = "bWFkZS11cC1rZXk0".repeat(4);
    let key = format!("-----BEGIN OPENSSH PRIVATE KEY-----\n{key_line}\n-----END OPENSSH PRIVATE KEY-----\n");
    let dotenv = format!("NODE_ENV=development\nDB_PASSWORD={PASSWORD}\nCACHE=redis://:in%2Furl-77@db\n");
    let files = [(".env", &*dotenv), ("deploy/id", &key), ("app.json", r#"{"clientSecret": "in-json-77"}"#)];
    let mut world = world_that_copies(board, &files);
    write_file(&world.config_file().with_file_name("env"), "ALERTS=https://ntfy.sh/in-webhook-7777777");
    write_file(&world.path("org.env"), "SMTP_PASS=in-org-77\nPLAIN=in-header-77");
    let org = world.name.clone();
    world.configure_org(&org, &format!("env_file: {}", world.path("org.env").display())).configure(
        "tasks: {mcp_servers: {a: {command: 'true', env: {API_KEY: in-server-77}, args: [--token, '${PLAIN}']}}}",
    );
    let secrets = [
        PASSWORD,
        &key_line,
        "in/url-77",
        "in-json-77",
        "in-webhook-7777777",
        "in-org-77",
        "in-header-77",
        "in-server-77",
    ];
    let all = format!("development {}", secrets.join(" "));
    let card = world.add(task("Look around"));
    world.model.script([
        bash("cat .env deploy/id app.json; touch a.txt"),
        journal("Looked", &all),
        say(&all),
    ]);

    world.once().exits(0);

    assert_has(&world.model.last_request().tool_results().concat(), &[PASSWORD]);
    assert_has(&card.report(), &["development"]);
    assert_stays_in(&world, &card, &secrets);
}

#[test]
fn a_secret_that_a_cut_would_split_is_masked_whole() {
    let mut world = world_that_copies(Board::Folder, &[(".env", &format!("DB_PASSWORD={PASSWORD}"))]);
    let print = "for i in $(seq 9000); do cut -d= -f2 .env; done | tr -d '\\n'; exit 1";
    world.add_program("print", &print.replace("cut -d= -f2 .env", &format!("echo {PASSWORD}")));
    world.configure("tasks: {check: [print], check_rounds: 0}");
    let card = world.add(task("Look around"));
    world.model.script([write("a.txt", "a"), journal("Looked", "Around."), say(&PASSWORD.repeat(2000))]);

    world.once().exits(3);

    assert_stays_in(&world, &card, &["Tr0u", "made-up"]);
}

#[test]
fn a_workspaces_secret_stays_masked_after_a_crash_and_a_new_password() {
    let mut world = world_that_copies(Board::Folder, &[(".env", &format!("DB_PASSWORD={PASSWORD}"))]);
    let (card, gate) = (world.add(task("Long")), Gate::new());
    world.model.script([bash("cat .env; touch a.txt"), say("Never heard.").held_by(&gate)]);
    let daemon = world.daemon();
    gate.wait();
    daemon.kill();
    write_file(&world.site.path.join(".env"), "DB_PASSWORD=another-one-9");
    world.model.forget_scripts();
    world.model.script([say(&format!("It was {PASSWORD}."))]);

    world.once().exits(3);

    assert_stays_in(&world, &card, &[PASSWORD]);
}

#[test]
fn a_patch_that_adds_a_secret_flags_the_run() {
    let world = world_that_copies(Board::Folder, &[(".env", &format!("DB_PASSWORD={PASSWORD}"))]);
    world.site.publish("fixture.txt", format!("ghp_{}\n", "a1".repeat(18)));
    let card = world.add(task("Configure"));
    let key = "printf -- '-----BEGIN PRIVATE KEY-----\\n%064d\\n-----END PRIVATE KEY-----\\n' 7 >new.pem";
    // The password lies across the place where a long line is split.
    let long = "(printf '%1048555s' ''; cat .env; printf '%99999s' '') >long.txt";
    let harmless = "cp fixture.txt moved.txt; echo postgres://me:password@db development >notes.txt";
    world.model.script([
        bash(&[key, long, harmless].join("; ")),
        journal("Configured", "All."),
        say("Done."),
    ]);

    world.once().exits(3);

    assert_has(&card.report(), &["Flagged: The changes add a secret to long.txt, new.pem. Remove"]);
    assert_lacks(&world.run(&["diff", "last"]).exits(0).says(&["=[masked]", "--exact"]).text(), &[PASSWORD]);
    world.run(&["diff", "last", "--exact"]).exits(0).says(&[PASSWORD]);
}

#[test]
fn the_workers_credentials_reach_no_child_once_they_are_no_longer_named() {
    let mut world = World::new(Board::Folder);
    let own = [
        "TEAM_DB=postgres://me:made-up-1@127.0.0.1:1/claims",
        "BETA=made-up-2",
        "PAGER_URL=http://127.0.0.1:1/made-up-3",
        "NOTION_TOKEN=made-up-4",
        "OLD=ntn_made-up-5",
        "ALERT_WEBHOOK=http://127.0.0.1:1/made-up-6",
    ];
    let others = [
        "DATABASE_URL=postgres://app:of-the-app-1@127.0.0.1:1/app",
        "GITHUB_TOKEN=of-the-app-2",
        "NODE_ENV=test",
    ];
    write_file(&world.config_file().with_file_name("env"), [&own[..], &others].concat().join("\n"));
    let (org, usual) = (world.name.clone(), world.token_variable());
    world.configure("postgres: {url_env: TEAM_DB}\nnotify: {webhook_env: PAGER_URL}");
    world.configure_org(&org, "notion_token_env: BETA").once().exits(0);
    world
        .configure("postgres: null\nnotify: null")
        .configure_org(&org, &format!("notion_token_env: {usual}"));
    world.add_job("look", "every_minutes: 1440\nkind: command\nargv: [sh, -c, 'env > \"$HOME/job.env\"']");

    world.once().exits(0);

    let variables = read_file(&world.home.join("job.env"));
    assert_has(&variables, &others);
    assert_lacks(&variables, &own);
}
