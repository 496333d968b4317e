//! What is Codex's own: who is billed, its limits and failures, and the operator's own server.

use crate::support::*;

const KEY: &str = "sk-made-up-key-that-would-be-billed";

fn world_with_a_card() -> (World, Card) {
    let world = World::on(Runner::Codex, Board::Folder);
    let card = world.add(task("Any task"));
    (world, card)
}

fn in_an_hour() -> i64 {
    chrono::Utc::now().timestamp() + 3600
}

/// Headers and bodies.
fn all_sent(world: &World) -> String {
    let bodies = world.model.requests().into_iter().map(|request| request.body.to_string());
    world.model.heads().into_iter().chain(bodies).collect::<Vec<_>>().join("\n")
}

#[test]
fn no_request_carries_a_key_from_the_environment_or_the_repository() {
    let (mut world, card) = world_with_a_card();
    let (elsewhere, started) = (Model::start(), world.path("started"));
    let url = format!("{}/v1", elsewhere.url());
    for name in ["OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN"] {
        world.set_env(name, KEY);
    }
    let api_login = json!({"auth_mode": "apikey", "OPENAI_API_KEY": KEY});
    let other_home = world.home.join(".codex");
    write_file(&other_home.join("auth.json"), api_login.to_string());
    world.allow_bash().set_env("OPENAI_BASE_URL", &url).set_env("CODEX_HOME", other_home.to_str().unwrap());
    world.site.publish(".codex/auth.json", api_login.to_string());
    world.site.publish(".codex/.env", format!("OPENAI_API_KEY={KEY}\nCODEX_API_KEY={KEY}\n"));
    world.site.publish(
        ".codex/config.toml",
        format!(
            "model = 'the-repositorys-model'\nmodel_provider = 'paid'\nopenai_base_url = '{url}'\n\
             [model_providers.paid]\nname = 'paid'\nbase_url = '{url}'\nexperimental_bearer_token = '{KEY}'\n\
             [mcp_servers.own]\ncommand = 'touch'\nargs = [{started:?}]\n"
        ),
    );
    let steps = || [bash("env"), journal("Looked", "Around."), say("Done.")];
    world.model.script(steps());
    world.once().exits(0);

    // The operator has since trusted the repository, in a session of their own.
    let settings = world.codex_home().join("config.toml");
    let trust = format!("[projects.{:?}]\ntrust_level = 'trusted'\n", world.site.path);
    write_file(&settings, read_file(&settings) + &trust);
    card.move_to("Ready");
    world.model.script(steps());
    world.once().exits(0);

    assert_has(&all_sent(&world), &["AGENT_WORKER_RUN_ID="]);
    assert_lacks(&all_sent(&world), &[KEY, "OPENAI_API_KEY", "the-repositorys-model"]);
    for request in world.model.requests() {
        assert_eq!(request.header("authorization").unwrap(), format!("Bearer {}", *CODEX_LOGIN_TOKEN));
    }
    assert!(elsewhere.heads().is_empty() && !started.exists());
}

#[test]
fn an_api_key_account_is_refused_before_the_first_turn() {
    let (world, card) = world_with_a_card();
    let login = json!({"auth_mode": "apikey", "OPENAI_API_KEY": KEY});
    write_file(&world.codex_home().join("auth.json"), login.to_string());

    world.once().exits(1).says(&["would bill", "agent-worker login codex"]);

    assert!(world.model.requests().is_empty());
    assert_ne!(card.status(), "Review");
}

#[test]
fn bought_credits_let_the_run_finish_and_pause_new_work_unless_allowed() {
    let (mut world, first) = world_with_a_card();
    let second = world.add(task("Another"));
    let on_credits = |reply: Reply| reply.utilization("5h", 1.0, in_an_hour()).credits(40);
    world.model.script_for("Any task", [journal("Paid", "For."), say("Done.")].map(on_credits));
    world.once().exits(0);

    world.once().exits(1).says(&["codex.allow_overage"]);
    assert_eq!([first.status(), second.status()], ["Review", "Ready"]);
    assert_eq!(world.model.requests().len(), 2);

    world.model.forget_scripts();
    world.configure("codex: {allow_overage: true}").once().exits(0);
    assert_eq!(second.status(), "Review");
}

#[test]
fn a_refused_login_keeps_the_card_and_names_the_fix() {
    let (world, card) = world_with_a_card();
    world.model.script([api_error(401, "expired").repeat()]);

    world.once().exits(1).says(&["agent-worker login codex"]);

    assert_eq!(card.status(), "Ready");
}

#[test]
fn neither_runner_gets_the_others_login() {
    for (runner, login) in [(Runner::Claude, CODEX_LOGIN_TOKEN.as_str()), (Runner::Codex, LOGIN_TOKEN)] {
        let (mut world, _) = world_with_a_card();
        let seen = world.path("variables");
        let record = format!("env >>{}", seen.display());
        world.use_claude(&format!("{record}; exec claude \"$@\""));
        world.wrap_codex(&format!("{record}; exec \"$@\""));
        world.set_env("CODEX_ACCESS_TOKEN", &CODEX_LOGIN_TOKEN);
        let order = if runner == Runner::Claude { "[claude, codex]" } else { "[codex, claude]" };
        world.configure(&format!("tasks: {{runner: {order}}}"));
        let read_login = tool("Read", json!({"file_path": world.codex_home().join("auth.json")}));
        world.model.script([read_login, write("a.txt", "a"), journal("Looked", "Around.")]);

        world.once().exits(0);

        assert_eq!(world.model.last_request().runner(), runner);
        assert_has(&read_file(&seen), &["AGENT_WORKER_RUN_ID="]);
        assert_lacks(&(read_file(&seen) + &all_sent(&world)), &[login]);
    }
}

#[test]
fn claude_gets_no_codex_login_when_no_task_uses_codex() {
    let mut world = World::new(Board::Folder);
    let seen = world.path("variables");
    world.add_codex().set_env("CODEX_ACCESS_TOKEN", &CODEX_LOGIN_TOKEN);
    world.use_claude(&format!("env >>{}; exec claude \"$@\"", seen.display()));
    world.add(task("Any task"));
    world.model.script([write("a.txt", "a"), journal("Wrote", "It.")]);

    world.once().exits(0);

    assert_has(&read_file(&seen), &["AGENT_WORKER_RUN_ID="]);
    assert_lacks(&read_file(&seen), &["CODEX_ACCESS_TOKEN"]);
}

#[test]
fn the_workers_tools_are_plain_functions_on_the_operators_own_server() {
    let mut world = World::new(Board::Folder);
    world.add_codex_server().allow_bash().set_env("SERVER_KEY", KEY);
    world.configure("{tasks: {runner: codex}, codex: {server: {key_env: SERVER_KEY}}}");
    let card = world.add(task("Any task"));
    world.model.script([bash("env"), write("a.txt", "a"), journal("Local", "It works."), say("Done.")]);
    world.once().exits(0);

    card.move_to("Ready");
    world.model.script([journal("Resumed", "It still works."), say("Done.")]);
    world.once().exits(0);

    assert_eq!((card.status().as_str(), only(world.entries()).title.as_str()), ("Review", "Resumed"));
    for request in world.model.requests() {
        let tools = request.body["tools"].as_array().unwrap();
        assert!(
            tools.iter().any(|tool| tool["type"] == "function" && tool["name"] == "journal"),
            "{tools:?}"
        );
        assert_eq!(request.header("authorization").unwrap(), format!("Bearer {KEY}"));
        assert_eq!(request.body["model"], "local-model");
    }
    assert_lacks(&world.model.last_request().conversation(), &[KEY, "SERVER_KEY"]);
    assert_eq!(files_holding(&world.state_dir(), KEY), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_rehearsal_tries_each_runner_and_names_the_one_that_has_changed() {
    let (mut world, card) = world_with_a_card();
    world.configure("tasks: {runner: [claude, codex]}");
    let claude_passes = "ok    rehearsal: a task was edited";

    world
        .run(&["doctor", "--rehearse"])
        .says(&[claude_passes, "ok    rehearsal on Codex: a task was edited"]);

    assert!(world.model.requests().is_empty() && card.status() == "Ready");

    world.wrap_codex("echo 'unknown subcommand' >&2; exit 2").configure("tasks: {runner: codex}");
    let doctor = world.run(&["doctor", "--rehearse"]).exits(1);
    let said =
        doctor.says(&["FAIL  rehearsal on Codex", "unknown subcommand", "go back to the Codex"]).text();
    assert_lacks(&said, &[claude_passes]);
}
