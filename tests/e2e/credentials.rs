//! Runs use the subscription, and no key or token goes where it should not.

mod stored_login;

use crate::support::*;

const KEY: &str = "sk-ant-made-up-key-for-tests";

/// Its session writes down its environment, which the worker could otherwise mask on the way to the test.
fn world_that_records_variables(board: Board) -> World {
    let mut world = World::new(board);
    world.allow_bash();
    world.add(task("Look around"));
    world.model.script([bash("env > session.env"), journal("Looked", "Around.")]);
    world
}

fn recorded(world: &World, file: &str) -> String {
    let variables = read_file(&world.last_run().workspace().join(file));
    assert_has(&variables, &["PATH="]);
    variables
}

fn assert_only_the_login_was_used(world: &World) {
    let requests = world.model.requests();
    assert!(!requests.is_empty());
    for request in requests {
        assert_eq!(request.header("authorization"), Some(format!("Bearer {LOGIN_TOKEN}").as_str()));
        assert_eq!(request.header("x-api-key"), None);
        assert_lacks(&request.everything(), &[KEY]);
    }
}

#[test]
fn a_key_in_the_workers_environment_reaches_no_child() {
    let mut world = world_that_records_variables(Board::Notion);
    let real_git = Running::start(world.command("sh").args(["-c", "command -v git"])).wait().stdout;
    world.add_program("git", &format!("env >> \"$HOME/git.env\"; exec {} \"$@\"", real_git.trim()));
    world
        .set_env("ANTHROPIC_API_KEY", KEY)
        .set_env("ANTHROPIC_AUTH_TOKEN", KEY)
        .configure("tasks: {setup: [sh, -c, 'env > setup.env']}")
        .use_claude("env > \"$HOME/claude.env\"; exec claude \"$@\"");

    let once = world.once().exits(0);

    assert_only_the_login_was_used(&world);
    let notion_token = world.notion().token.as_str();
    assert_lacks(&read_file(&world.home.join("claude.env")), &[KEY, notion_token]);
    let others = [
        recorded(&world, "session.env"),
        recorded(&world, "setup.env"),
        read_file(&world.home.join("git.env")),
    ];
    assert_lacks(&(others.concat() + &once.text()), &[KEY, notion_token, LOGIN_TOKEN]);
    for secret in [KEY, notion_token, LOGIN_TOKEN] {
        assert_eq!(files_holding(&world.state_dir(), secret), [] as [std::path::PathBuf; 0]);
    }
}

fn run_with_repository_settings(file: &str, settings: Value) -> World {
    let world = world_that_records_variables(Board::Folder);
    world.site.publish(file, settings.to_string());
    world.once().exits(0);
    assert_only_the_login_was_used(&world);
    assert_lacks(&recorded(&world, "session.env"), &[KEY]);
    world
}

#[test]
fn a_repositorys_settings_cannot_set_a_key() {
    let settings = json!({"env": {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_AUTH_TOKEN": KEY}});
    run_with_repository_settings(".claude/settings.json", settings.clone());
    run_with_repository_settings(".claude/settings.local.json", settings);
}

#[test]
fn a_repositorys_settings_cannot_name_a_key_helper() {
    let helper = format!("touch \"$HOME/helper-ran\"; echo {KEY}");
    let world = run_with_repository_settings(".claude/settings.json", json!({"apiKeyHelper": helper}));
    assert!(!world.home.join("helper-ran").exists());
}

#[test]
fn a_repositorys_settings_cannot_redirect_the_login() {
    let elsewhere = Model::start();
    run_with_repository_settings(
        ".claude/settings.json",
        json!({"env": {"ANTHROPIC_BASE_URL": elsewhere.url()}}),
    );
    assert_eq!(elsewhere.requests().len(), 0);
}

#[test]
fn expose_token_gives_a_session_its_own_orgs_token_only() {
    let mut world = world_that_records_variables(Board::Notion);
    let other = world.add_org("other", Board::Notion);
    world.configure("tasks: {expose_token: true}");

    world.once().exits(3).says(&["add a secret to session.env"]);

    let variables = recorded(&world, "session.env");
    assert_has(&variables, &[&world.notion().token]);
    assert_lacks(&variables, &[&other.notion().token]);
}

#[test]
fn a_session_cannot_read_another_org_or_the_workers_secrets() {
    let mut world = World::new(Board::Folder);
    let other = world.add_org("other", Board::Folder);
    let files = [other.site.path.join("plans.txt"), world.config_file().with_file_name("env")];
    for file in &files {
        write_file(file, "PLAN=not-for-this-session\n");
        set_mode(file, 0o600);
    }
    world.configure("tasks: {allowed_tools: [Read]}");
    world.add(task("Stray"));
    let [plans, secrets] = files.map(|file| tool("Read", json!({"file_path": file})));
    world.model.script([plans, secrets, write("a.txt", "a"), journal("Strayed", "In vain.")]);

    world.once().exits(0);

    let results = world.model.last_request().tool_results();
    assert_eq!(results.len(), 4);
    assert_lacks(&results.concat(), &["not-for-this-session"]);
}

#[test]
fn a_wrapper_that_sets_a_key_gets_no_prompt() {
    let mut world = World::new(Board::Folder);
    let card = world.add(task("Bill the wrong account"));
    world.use_claude(&format!("ANTHROPIC_API_KEY={KEY} exec claude \"$@\""));

    world.once().exits(1).says(&["ANTHROPIC_API_KEY", "subscription"]);

    assert_eq!((card.status().as_str(), world.model.requests().len()), ("In progress", 0));
}

#[test]
fn globs_allow_and_deny_a_servers_tools() {
    let mut world = World::new(Board::Folder);
    let tool_named = |name| json!({"name": name, "inputSchema": {"type": "object"}});
    let tools = json!({"tools": (["read_page", "read_secret", "write_page"].map(tool_named))});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "wiki", "version": "1"}});
    let server = format!(
        r#"while read -r line; do
          id=$(printf %s "$line" | sed -n 's/.*"id":\("[^"]*"\|[0-9]*\)[,}}].*/\1/p')
          case $line in
            *'"initialize"'*) reply='"result":{hello}' ;;
            *tools/list*) reply='"result":{tools}' ;;
            *tools/call*) reply='"result":{{"content":[{{"type":"text","text":"served '$WORD'"}}]}}' ;;
            *) reply='"error":{{"code":-32601,"message":"no"}}' ;;
          esac
          [ -z "$id" ] || printf '{{"jsonrpc":"2.0","id":%s,%s}}\n' "$id" "$reply"
        done"#
    );
    world.add_program("wiki", &server);
    world.set_env("GREETING", "gladly").configure(
        "tasks: {mcp_servers: {wiki: {command: wiki, env: {WORD: '${GREETING}'}, allow: ['read_*'], deny: ['*_secret']}}}",
    );
    world.add(task("Use the wiki"));
    let call = |name: &str| tool(&format!("mcp__wiki__{name}"), json!({}));
    world.model.script([
        call("read_page"),
        call("read_secret"),
        call("write_page"),
        write("a", "a"),
        journal("Read", "It."),
    ]);

    world.once().exits(0);

    let served: Vec<_> =
        world.model.last_request().tool_results().iter().map(|text| text.contains("served gladly")).collect();
    assert_eq!(served[..3], [true, false, false]);
}

#[test]
fn the_forges_token_reaches_no_session_under_any_name() {
    const TOKEN: &str = "made-up-token-of-a-forge";
    let mut world = world_that_records_variables(Board::Folder);
    let github = github::GitHub::start(&world.site.remote);
    world
        .configure_org("acme", &github.settings())
        .configure_org("acme", "forge: {token_env: GH_TOKEN}")
        .set_env("GH_TOKEN", TOKEN)
        .set_env("A_COPY", TOKEN)
        .configure("tasks: {setup: [sh, -c, 'env > setup.env'], check: [sh, -c, 'env > check.env']}");

    world.once().exits(0);

    for file in ["session.env", "setup.env", "check.env"] {
        assert_lacks(&recorded(&world, file), &[TOKEN]);
    }
    assert_eq!(github.requests(), [""; 0], "a forge that nothing uses must get no request");
}
