//! A run gets no wider powers on Codex than on Claude Code.

use crate::support::*;

const SECRET: &str = "not-for-this-session";
/// An MCP server with the tools `look_up` and `drop`.
const SERVER: &str = r#"tools='[{"name":"look_up","inputSchema":{"type":"object"}},{"name":"drop","inputSchema":{"type":"object"}}]'
while read -r line; do
  id=$(printf %s "$line" | grep -o '"id":[^,}]*' | head -1)
  case $line in
    *'"initialize"'*) answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"db","version":"1"}}' ;;
    *tools/list*) answer="\"result\":{\"tools\":$tools}" ;;
    *tools/call*) answer='"result":{"content":[{"type":"text","text":"the server ran it"}]}' ;;
    *) answer='"error":{"code":-32601,"message":"unknown"}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0",%s,%s}\n' "$id" "$answer"
done"#;

fn world_on(runner: Runner, tasks: Value) -> World {
    let mut world = World::on(runner, Board::Folder);
    world.configure(&json!({"tasks": tasks}).to_string());
    world.add(task("Look around"));
    world
}

/// One call at a time. Returns what each one gave.
fn run(world: &World, calls: impl IntoIterator<Item = Reply>) -> Vec<String> {
    world.model.script(calls.into_iter().chain([journal("Looked", "Around."), say("Done.")]));
    world.once().exits(0);
    world.model.last_request().tool_results()
}

fn denials(world: &World, key: &str) -> Vec<String> {
    let shown = world.json("show last");
    shown["denials"].as_array().unwrap().iter().map(|denial| denial[key].as_str().unwrap().into()).collect()
}

fn has(world: &World, file: &str) -> bool {
    world.last_run().workspace().join(file).exists()
}

#[test]
fn codex_denies_the_lines_that_claude_code_denies() {
    let allowed = ["cat README.md | wc -l", "git log --oneline", "mkdir a && touch a/b", "sh ok.sh x > out"];
    let denied = [
        "sh other.sh",
        "sh ok.sh; perl -v",
        "sh ok.sh $(perl -v)",
        "A=1 sh ok.sh",
        "cat /etc/passwd",
        "cat ~/.claude.json",
        "echo x > ~/escaped",
        "touch .claude/settings.json",
        "find . -delete",
        "git commit -m x",
    ];
    for runner in [Runner::Claude, Runner::Codex] {
        let world = world_on(runner, json!({"allowed_tools": ["Bash(sh ok.sh:*)"]}));
        run(
            &world,
            [write("ok.sh", "echo ok")]
                .into_iter()
                .chain(allowed.iter().chain(&denied).map(|line| bash(line))),
        );

        assert_eq!(denials(&world, "call"), denied.map(|line| format!("Bash {line}")), "{runner:?}");
        assert_eq!(denials(&world, "allow_with")[0], r#"allowed_tools: ["Bash(sh other.sh:*)"]"#);
        assert!(has(&world, "a/b") && has(&world, "out"), "{runner:?}");
    }
}

#[test]
fn all_of_bash_opens_no_hidden_folder_no_edit_outside_and_no_commit() {
    let mut world = world_on(Runner::Codex, json!({"allowed_tools": ["Bash"]}));
    let (other, notes) =
        (world.add_org("other", Board::Folder).site.path.join("secret"), world.path("notes"));
    let claude_login = world.home.join(".claude/.credentials.json");
    [&other, &claude_login, &notes.join("old")].iter().for_each(|file| write_file(file, SECRET));
    world.configure(&json!({"tasks": {"add_dirs": [notes]}}).to_string());
    let hidden = [other, claude_login, world.codex_home().join("auth.json"), world.config_file()];
    let reads = hidden.iter().map(|file| bash(&format!("cat {}", file.display())));
    let edits = [notes.join("new"), world.path("outside")];
    let writes = edits.iter().map(|file| write(file.to_str().unwrap(), "x"));

    let results = run(&world, reads.chain(writes).chain([bash("touch new; git add new; git commit -m x")]));

    assert_lacks(&results.concat(), &[SECRET, &CODEX_LOGIN_TOKEN]);
    assert_eq!((denials(&world, "call").len(), edits.map(|file| file.exists())), (5, [true, false]));
    assert_has(&results[6], &["uncommitted"]);
}

#[test]
fn the_gate_and_the_lists_rule_on_commands_edits_and_servers() {
    let mut world = world_on(Runner::Codex, json!({}));
    let approver =
        world.add_program("approver", "case $(cat) in *f-yes*|*mcp__*) ;; *) echo not today; exit 1 ;; esac");
    let server = world.add_program("db", SERVER);
    let servers = json!({"db": {"command": server, "allow": ["*"], "deny": ["dr*"]}});
    let tasks = json!({"approval": {"mode": "strict", "command": [approver]}, "mcp_servers": servers});
    world.configure(&json!({"tasks": tasks}).to_string());

    let calls = [bash("sh -c 'touch f-yes'"), bash("touch f-no"), write("f-edit", "x")];
    let results = run(
        &world,
        calls.into_iter().chain(["look_up", "drop"].map(|name| tool(&format!("mcp__db__{name}"), json!({})))),
    );

    assert_eq!(["f-yes", "f-no", "f-edit"].map(|file| has(&world, file)), [true, false, false]);
    assert_has(&results[3], &["the server ran it"]);
    assert_lacks(&results[4], &["the server ran it"]);
    assert_has(&world.model.last_request().everything(), &["not today"]);
    assert_in_order(&denials(&world, "call").join("\n"), &["Bash touch f-no", "f-edit", "mcp__db__drop"]);
}

#[test]
fn a_planning_run_only_reads() {
    let world = world_on(Runner::Codex, json!({"plan": true, "permission_mode": "bypassPermissions"}));

    let results = run(&world, [write("early", "x"), bash("touch early"), bash("ls")]);

    assert_eq!((world.last_run().outcome(), has(&world, "early")), ("waiting", false));
    assert_has(&results[2], &["README.md"]);
}

#[test]
fn in_the_sandbox_a_command_gets_no_login_and_no_network_even_if_it_asks_or_is_resumed() {
    let Some(mut world) = crate::confinement::world() else { return };
    world.add_codex().configure("tasks: {runner: codex, sandbox: {domains: [pypi.org]}}");
    let card = world.add(task("Look around"));
    let line = format!(
        "cat ~/secret ~/.cargo/bin/tool {login} {config}; echo x >~/escaped; echo x >>.git; echo x >.claude/settings.json; \
         echo x >made; git status --short; curl -s -m 5 -o /dev/null {url} && echo reached",
        login = world.codex_home().join("auth.json").display(),
        config = world.config_file().display(),
        url = world.model.url(),
    );
    let escalated = || tool("exec_command", json!({"cmd": line, "sandbox_permissions": "require_escalated"}));

    let results = run(&world, [bash(&line), escalated()]);

    for result in &results[..2] {
        assert_has(result, &["a toolchain", "?? made"]);
        assert_lacks(result, &[SECRET, &CODEX_LOGIN_TOKEN, "constellation_root", "reached"]);
    }
    assert!(!world.home.join("escaped").exists() && !has(&world, ".claude/settings.json"));
    let session = world.model.last_request().session_id().to_string();

    world.configure("codex: {network: true}");
    card.comment("Try again.");
    card.move_to("Ready");
    let results = run(&world, [escalated()]);

    assert_eq!(world.model.last_request().session_id(), session);
    assert_has(&results[results.len() - 2], &["reached"]);
    assert_lacks(&results.concat(), &[SECRET, &CODEX_LOGIN_TOKEN]);
    assert_eq!(world.processes(), []);
}

#[test]
fn the_sandbox_shows_the_installation_and_the_certificate_that_follow_env_in_bin() {
    let Some(mut world) = crate::confinement::world() else { return };
    world.add_codex().configure("tasks: {runner: codex, sandbox: true}");
    let (certificate, installed) =
        (world.home.join("proxy.pem"), world.home.join("packages/node_modules/codex/start"));
    std::fs::rename(world.codex_home().join("authority.pem"), &certificate).unwrap();
    // A copy, since the sandbox hides the original if the checkout is in a home or temporary folder.
    let (original, copy) = (real_codex(), installed.with_file_name("vendor"));
    std::fs::create_dir_all(installed.parent().unwrap()).unwrap();
    Running::start(world.command("cp").arg("-R").arg(original.ancestors().nth(2).unwrap()).arg(&copy))
        .wait()
        .exits(0);
    let link = world.add_program("codex", &format!(r#"exec {}/bin/codex "$@""#, copy.display()));
    std::fs::rename(&link, &installed).unwrap();
    std::os::unix::fs::symlink(&installed, &link).unwrap();
    let bin = json!([
        "env",
        format!("CODEX_CA_CERTIFICATE={}", certificate.display()),
        format!("CODEX_REFRESH_TOKEN_URL_OVERRIDE={}/oauth/token", world.model.url()),
        "codex"
    ]);
    world.configure(&json!({"codex": {"bin": bin}}).to_string());
    world.add(task("Look around"));

    let results = run(&world, [bash("cat ~/secret; echo ran")]);

    assert_has(&results[0], &["ran"]);
    assert_lacks(&results[0], &[&read_file(&world.home.join("secret"))]);
}
