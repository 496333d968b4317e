//! Each case breaks one thing in a healthy world, and reads what `doctor` says of it.

use std::fs;

use crate::support::notion::column;
use crate::support::*;

const WARN: &str = "warn";
const FAIL: &str = "fail";

/// No finding but `ok`. The fake CLI saves half a second a case.
fn healthy(board: Board) -> World {
    let mut world = World::new(board);
    world.use_claude(&fake_claude("exit 1")).configure("claude: {base_url: null}");
    world
}

/// Every finding that is not `ok`, as `status check: detail; fix`. The host's free space is not ours to set,
/// and memory has its cases in `recall.rs`.
#[track_caller]
fn complaints(world: &World) -> Vec<String> {
    let finished = world.run(&["doctor", "--json"]);
    let checks = finished.json()["checks"].as_array().unwrap().clone();
    let has_failed = checks.iter().any(|check| check["status"] == FAIL);
    assert_eq!(finished.exits(has_failed.into()).json()["ok"], !has_failed);
    let line = |check: &Value| {
        let [status, name, detail, fix] =
            ["status", "check", "detail", "fix"].map(|key| check[key].as_str().unwrap());
        format!("{status} {name}: {detail}; {fix}")
    };
    checks
        .iter()
        .filter(|check| {
            check["status"] != "ok" && check["check"] != "free space" && check["check"] != "memory"
        })
        .map(line)
        .collect()
}

/// The one complaint has this status and these words.
#[track_caller]
fn case<T>(board: Board, status: &str, parts: &[&str], spoil: impl FnOnce(&mut World) -> T) {
    let mut world = healthy(board);
    spoil(&mut world);
    let complaint = only(complaints(&world));
    assert!(complaint.starts_with(status), "{complaint}");
    assert_has(&complaint, parts);
}

#[track_caller]
fn setting(yaml: &str, status: &str, parts: &[&str]) {
    case(Board::Folder, status, parts, |world| _ = world.configure(yaml));
}

on_both_boards!(a_healthy_world_passes_and_is_left_as_it_was);

fn a_healthy_world_passes_and_is_left_as_it_was(board: Board) {
    assert_eq!(complaints(&healthy(board)), [""; 0]);

    let mut world = World::new(board);
    world.add(task("Fix the greeting"));
    let seen = world.path("seen");
    world.use_claude(&format!(
        "echo \"$* $CLAUDE_CODE_OAUTH_TOKEN $CLAUDE_CONFIG_DIR\" >>{}\nexec claude \"$@\"",
        seen.display()
    ));
    write_file(&world.home.join(".claude/.credentials.json"), "{}");
    let before = snapshot(&world.home);

    let said = world.run(&["doctor"]).exits(0).text();

    assert_has(
        &said,
        &[
            "ok    claude: 2.1.358",
            "would bill the subscription",
            "ok    acme: repository site",
            "1 card ready",
        ],
    );
    assert_in_order(
        &said,
        &["warn  billing: requests and the login token go to http://127.0.0.1", "\n      fix: remove"],
    );
    assert_eq!(snapshot(&world.home), before);
    assert!(world.model.requests().is_empty() && world.processes().is_empty());
    assert_lacks(&read_file(&seen), &[LOGIN_TOKEN, "auth"]);
    assert!(read_file(&seen).lines().all(|line| line.contains("agent-worker-doctor-")));
    assert!(board == Board::Folder || world.notion().writes().is_empty());
}

#[test]
fn faults_of_the_configuration() {
    setting("pol_seconds: 3", FAIL, &["config.yaml", "did you mean `poll_seconds`?"]);
    setting("agent_ctx_bin: agent-ctx", FAIL, &["agent_ctx_bin: `agent-ctx` is not installed"]);
    case(Board::Folder, FAIL, &["no such file", "--config"], |world| fs::remove_file(world.config_file()));
    case(Board::Folder, WARN, &["other users can read it", "chmod 600"], |world| {
        let file = world.config_file().with_file_name("env");
        write_file(&file, "A=1\n");
        set_mode(&file, 0o644);
    });
    case(Board::Folder, FAIL, &["env_file", "acme.env"], |world| {
        _ = world.configure_org("acme", "env_file: acme.env")
    });
    case(Board::Folder, FAIL, &["_schema.md", "no such file"], |world| fs::remove_file(world.schema_file()));
    case(Board::Folder, WARN, &["did you mean `knowledge`?"], |world| world.bind("knowlege: x"));

    let mut world = healthy(Board::Folder);
    world.configure("constellation_root: ~/nowhere");
    assert_has(&complaints(&world)[0], &["fail root: there is no folder", "`constellation_root`"]);
}

#[test]
fn a_repositorys_commands_are_tried_in_a_workspace_that_leaves_no_trace() {
    let mut world = healthy(Board::Folder);
    let git_state = |world: &World| {
        [["branch", "-a"], ["worktree", "list"], ["status", "-s"]].map(|args| world.site.git(&args))
    };
    let before = git_state(&world);
    for (setup, check, code, said) in [
        ("[touch, made]", "[test, -f, made]", 0, "ok    acme: check of site: `test -f made` passed"),
        ("[touch, made]", "[ls, absent]", 1, "FAIL  acme: check of site: `ls absent` exited with"),
        ("[ls, absent]", "[test, -f, made]", 1, "FAIL  acme: setup of site: the setup command `ls absent`"),
    ] {
        world.configure(&format!("tasks: {{isolation: none, setup: {setup}, check: {check}}}"));
        world.run(&["doctor", "--repo", "Site"]).exits(code).says(&[said]);
        assert_eq!(git_state(&world), before);
        assert!(files_holding(&world.workspaces_dir(), "A repository").is_empty());
    }
    world.run(&["doctor", "--repo", "shop"]).exits(2).says(&["`shop` has no checkout"]);
    world.add_org("beta", Board::Folder);
    world.run(&["doctor", "--repo", "site"]).exits(2).says(&["`acme/site`"]);
    world.run(&["doctor", "--repo", "beta/site"]).says(&["beta: setup of site"]);
}

#[test]
fn faults_of_the_host() {
    case(Board::Folder, FAIL, &["sandbox", "user namespaces"], |world| {
        world.allow_bash().configure("tasks: {sandbox: true}").add_program("bwrap", "exit 1")
    });
    for (key, check) in [("state_dir", "state folder"), ("workspaces_dir", "workspaces")] {
        setting(&format!("{key}: config.yaml/below"), FAIL, &[check, "config.yaml is not a folder", key]);
    }
    case(Board::Folder, WARN, &["chmod 700"], |world| {
        fs::create_dir_all(world.state_dir()).unwrap();
        set_mode(&world.state_dir(), 0o755);
    });
    case(Board::Folder, FAIL, &["state.db", "not a database", "backup"], |world| {
        write_file(&world.state_dir().join("state.db"), "damaged ".repeat(200));
    });
    for (script, words) in [("echo git version 2.30.2", "too old"), ("exit 9", "`git --version`")] {
        case(Board::Folder, FAIL, &[words, "install git 2.31"], |world| {
            world.configure("tasks: {isolation: none}").add_program("git", script);
        });
    }
}

#[test]
fn faults_of_the_cli_and_its_login() {
    setting("claude: {bin: no-such-claude}", FAIL, &["cannot start `no-such-claude`", "npm install"]);
    let cli = |script: &str, status, parts: &[&str]| {
        case(Board::Folder, status, parts, |world| _ = world.use_claude(script))
    };
    cli(&fake_claude("exit 1").replace("2.1.358", "2.0.9"), WARN, &["2.0.9", "is older", "claude update"]);
    cli(&fake_claude("exit 1").replace("2.1.358", "some"), WARN, &["printed no version"]);
    cli("echo broken >&2; exit 3", FAIL, &["--version", "broken"]);
    cli(
        "[ \"$1\" = --version ] && exec claude \"$@\"\nexec claude --gone \"$@\"",
        FAIL,
        &["unknown option '--gone'"],
    );
    cli(
        "ANTHROPIC_API_KEY=made-up exec claude \"$@\"",
        FAIL,
        &["billing", "would bill `ANTHROPIC_API_KEY`", "wrapper"],
    );

    let variable = |name, value, status, parts: &[&str]| {
        case(Board::Folder, status, parts, |world| _ = world.set_env(name, value))
    };
    variable("ANTHROPIC_API_KEY", "made-up-key", WARN, &["ANTHROPIC_API_KEY is set", "withholds"]);
    variable("CLAUDE_CODE_USE_BEDROCK", "1", WARN, &["CLAUDE_CODE_USE_BEDROCK is set"]);
    variable("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-api03-made-up", FAIL, &["holds an API key"]);
    variable("CLAUDE_CODE_OAUTH_TOKEN", "", WARN, &["a wrapper or the Keychain"]);

    let mut world = healthy(Board::Folder);
    world.add_program("claude", &fake_claude("exit 1"));
    world.configure("claude: null").set_env("CLAUDE_CODE_OAUTH_TOKEN", "");
    assert_has(
        &only(complaints(&world)),
        &["login: CLAUDE_CODE_OAUTH_TOKEN is not set", "claude setup-token"],
    );
    let stored = world.home.join(".claude/.credentials.json");
    let login = |access: &str, refresh: &str| {
        json!({"claudeAiOauth": {"accessToken": access, "refreshToken": refresh, "expiresAt": 1}}).to_string()
    };
    for (content, cause) in [
        (login("", ""), "a refused refresh"),
        (login("made-up", ""), "an expired token"),
        ("{}".into(), "holds no subscription login"),
        ("{\"made-up".into(), "is not valid JSON"),
    ] {
        write_file(&stored, content);
        let complaint = only(complaints(&world));
        assert_has(&complaint, &["fail login", ".credentials.json", cause, "claude auth login"]);
        assert_lacks(&complaint, &["made-up"]);
    }
    write_file(&stored, login("made-up", "made-up-2"));
    assert_eq!(complaints(&world), [""; 0]);

    write_file(&world.home.join(".claude.json"), r#"{"primaryApiKey": "made-up-key"}"#);
    for token in ["", LOGIN_TOKEN] {
        let complaint = only(complaints(world.set_env("CLAUDE_CODE_OAUTH_TOKEN", token)));
        assert_has(&complaint, &["fail login", ".claude.json holds `primaryApiKey`"]);
        assert_lacks(&complaint, &["made-up"]);
    }
}

#[test]
fn a_pause_is_reported() {
    let limit = usage_limit(chrono::Utc::now().timestamp() + 3600);
    for (reply, expected) in
        [(api_error(401, "Invalid token"), "fail login: paused until"), (limit, "warn pause: paused until")]
    {
        let mut world = World::new(Board::Folder);
        world.add(task("Fix the greeting"));
        world.model.script([reply.repeat()]);
        world.once().exits(1);
        world.use_claude(&fake_claude("exit 1")).configure("claude: {base_url: null}");
        assert_has(&only(complaints(&world)), &[expected]);
    }
}

#[test]
fn faults_of_a_folder_board() {
    let folder = |world: &World, name: &str| world.layer().join(name);
    case(Board::Folder, FAIL, &["tracker: cannot read", "create it"], |world| {
        fs::remove_dir(folder(world, "tasks"))
    });
    case(Board::Folder, FAIL, &["anchor: cannot read"], |world| fs::remove_dir(folder(world, "projects")));
    case(Board::Folder, FAIL, &["knowledge: cannot read"], |world| world.bind("knowledge: ./notes"));
    case(Board::Folder, FAIL, &["activity_log", "is not a folder"], |world| {
        fs::remove_dir(folder(world, "log")).unwrap();
        write_file(&folder(world, "log"), "");
    });
    case(Board::Folder, WARN, &["did you mean `Ready`?"], |world| world.add(task("Typo").status("Redy")));
    case(Board::Folder, WARN, &["card \"Lost\"", "names no repository"], |world| {
        world.add(task("Lost").repos(&[]))
    });
}

#[test]
fn faults_of_access_to_notion() {
    let token = |value, parts: &[&str]| {
        case(Board::Notion, FAIL, parts, |world| _ = world.set_env("ACME_NOTION_TOKEN", value))
    };
    token("", &["token", "ACME_NOTION_TOKEN is not set"]);
    token("made-up-wrong-token", &["token: Notion answered 401", "check the org's Notion token"]);
    case(Board::Notion, FAIL, &["503", "can be reached"], |world| world.notion().set_down(true));
    case(Board::Notion, WARN, &["may not read comments", "capabilities"], |world| {
        world.notion().allow_comments(&world.notion().token, false);
    });

    let world = healthy(Board::Notion);
    let notion = world.notion();
    for (collection, words) in [
        (&notion.tasks, "fail tracker"),
        (&notion.activity_log, "fail activity_log"),
        (&notion.knowledge, "fail knowledge"),
        (&notion.projects, "fail anchor"),
        (&notion.solutions, "`Solution`"),
        (&notion.repos, "`Repos`"),
    ] {
        notion.set_shared(collection, false);
        let failures: Vec<_> = complaints(&world).into_iter().filter(|line| line.starts_with(FAIL)).collect();
        assert_has(failures.last().unwrap(), &[words, "share it with the integration"]);
        notion.set_shared(collection, true);
    }
}

#[test]
fn faults_of_notions_columns() {
    for (yaml, status, words) in [
        ("properties: {status: State}", FAIL, "no status or select property `State` (it has: `Status`)"),
        ("stages: {review: Check}", FAIL, "no option `Check`"),
        ("stages: {blocked: Stuck}", WARN, "a failed task goes to review"),
        ("stages: {done: Shipped}", WARN, "waits for ever"),
        ("properties: {priority: Where}", WARN, "tasks go oldest first"),
        ("properties: {blocked_by: Priority}", WARN, "make it a relation"),
        ("properties: {session: Run}", WARN, "add a text property `Run`"),
        ("properties: {entry_status: State}", WARN, "the option `Draft`"),
        ("properties: {entry_task: Card}", WARN, "add a relation `Card`"),
        ("workplace_path: [Code]", FAIL, "the tracker shows no property `Code`"),
    ] {
        case(Board::Notion, status, &[words], |world| world.bind(yaml));
    }
    case(Board::Notion, FAIL, &["`Client` in the tracker is not a relation"], |world| {
        world.notion().set_column(&world.notion().tasks, "Client", column::plain("rich_text"));
        world.bind("workplace_path: [Client, Repos]");
    });
}

#[test]
fn faults_of_repositories() {
    case(Board::Notion, FAIL, &["`shop` has no checkout", "clone it into"], |world| {
        world.add(task("Sell").repos(&["shop"]))
    });
    case(Board::Folder, FAIL, &["did you mean `site`?"], |world| {
        _ = world.configure_org("acme", "repos: {sitee: {attempts: 1}}")
    });
    case(Board::Folder, WARN, &["no checkout for tasks"], |world| fs::remove_dir_all(&world.site.path));
    case(Board::Folder, WARN, &["cannot reach `origin`", "git fetch"], |world| {
        fs::remove_dir_all(&world.site.remote)
    });
    case(Board::Folder, WARN, &["repository new", "first commit"], |world| {
        git(&world.folder, &["init", "-q", "new"])
    });
    case(Board::Folder, FAIL, &["not a git checkout"], |world| {
        world.add(task("Fix"));
        fs::remove_dir_all(world.site.path.join(".git"))
    });
    case(Board::Folder, WARN, &["apiKeyHelper", "divert billing"], |world| {
        write_file(&world.site.path.join(".claude/settings.json"), r#"{"apiKeyHelper": "echo made-up"}"#);
    });
    for (yaml, words) in [
        ("base: develop", "no branch, tag or commit `develop`"),
        ("setup: [no-such-tool]", "`no-such-tool` is not installed"),
    ] {
        case(Board::Folder, FAIL, &["repository site", words], |world| {
            _ = world.configure_org("acme", &format!("repos: {{site: {{{yaml}}}}}"))
        });
    }
}

#[test]
fn powers_and_servers_of_a_session() {
    setting("tasks: {expose_token: true}", WARN, &["`expose_token`", "turn it off"]);
    for tasks in
        ["allowed_tools: [Bash]", "allowed_tools: ['Edit,Bash(*)']", "permission_mode: bypassPermissions"]
    {
        setting(&format!("tasks: {{{tasks}}}"), WARN, &["unrestricted Bash", "sandbox"]);
    }
    setting("tasks: {add_dirs: [gone], allowed_tools: ['Bash(npm test:*)']}", WARN, &["`add_dirs`"]);
    setting(
        "tasks: {mcp_servers: {db: {command: no-such-server}}}",
        FAIL,
        &["`no-such-server`", "mcp_servers.db"],
    );
    setting(
        "tasks: {mcp_servers: {db: {command: sh, args: ['${DB}']}}}",
        FAIL,
        &["DB is not set", "`env` file"],
    );
}

#[test]
fn a_rehearsal_passes_with_the_real_cli_and_fails_when_the_cli_has_changed() {
    let mut world = World::new(Board::Folder);
    let (card, seen) = (world.add(task("Not for the rehearsal")), world.path("seen"));
    world.use_claude(&format!(
        "echo \"$HOME $CLAUDE_CODE_OAUTH_TOKEN\" >{}\nexec claude \"$@\"",
        seen.display()
    ));

    world.run(&["doctor", "--rehearse"]).exits(0).says(&["ok    rehearsal: a task was edited"]);

    assert_has(&read_file(&seen), &["agent-worker-rehearsal-", "made-up-token-for-the-demo"]);
    assert!(world.model.requests().is_empty() && card.status() == "Ready");
    assert_eq!(files_holding(&world.path("tmp"), "greeter"), Vec::<std::path::PathBuf>::new());

    world.use_claude(&fake_claude("echo 'unknown message' >&2; exit 1"));
    world.run(&["doctor", "--rehearse"]).exits(1).says(&[
        "FAIL  rehearsal",
        "unknown message",
        "fix: go back",
    ]);
}

#[test]
fn faults_of_jobs() {
    setting("jobs_dir: gone", FAIL, &["jobs_dir", "create that folder"]);
    case(Board::Folder, WARN, &["jobs.json is corrupt", "rebuilds it"], |world| {
        write_file(&world.state_dir().join("jobs.json"), "{");
        set_mode(&world.state_dir(), 0o700);
    });

    let mut world = healthy(Board::Folder);
    world.configure("jobs_dir: ~/jobs").add_program("npx", "exit 1");
    let save = |name: &str, keys: &str| {
        write_file(
            &world.home.join(format!("jobs/{name}.yaml")),
            format!("name: {name}\nat: 3:17\n{keys}\n"),
        );
    };
    save("pinned", "kind: command\nargv: [npx, -y, '@acme/tool@1.2.3']");
    world.run(&["doctor"]).exits(0).says(&["ok    job pinned: a command job"]);
    for (keys, expected) in [
        ("argv: [sh]\nevery_minutes: 5", &["fail jobs", "nightly.yaml: every_minutes", "keep one"][..]),
        ("argv: [no-such-tool]", &["fail job nightly: `no-such-tool` is not installed", "`argv`"]),
        ("argv: [sh]\nonly_if: [no-such-gate]", &["fail job nightly: `no-such-gate`", "`only_if`"]),
        ("argv: [sh]\ncwd: gone", &["fail job nightly: there is no folder", "`cwd`"]),
        ("argv: [npx, tool]", &["warn job nightly: npx runs `tool`", "`tool@<exact version>`"]),
        ("argv: [npx, -y, '@acme/tool@latest']", &["warn", "`@acme/tool@<exact version>`"]),
        ("prompt: Tidy.\nmcp_servers: {db: {command: npx, args: [db]}}", &["warn", "`mcp_servers.db`"]),
        ("prompt: Tidy.\nallowed_tools: [Bash]", &["warn job nightly", "unrestricted Bash"]),
    ] {
        save("nightly", keys);
        assert_has(&only(complaints(&world)), expected);
    }
}

#[test]
fn the_forges_token_and_its_rights_are_checked() {
    let mut world = healthy(Board::Folder);
    let project = gitea::Project::of(&world.site.path);
    world.configure_org("acme", &project.settings());
    assert_has(&only(complaints(&world)), &["fail forge", "FORGE_TOKEN is not set"]);

    world.set_env("FORGE_TOKEN", "a-wrong-token");
    assert_has(&only(complaints(&world)), &["fail forge", "401", "a valid token in FORGE_TOKEN"]);
    world.set_env("FORGE_TOKEN", project.token_of(gitea::OUTSIDER));
    assert_has(&only(complaints(&world)), &["fail forge site", "outsider"]);
    world.set_env("FORGE_TOKEN", project.token());
    assert_eq!(complaints(&world), [""; 0]);
}

#[test]
fn a_token_that_cannot_read_ci_is_a_warning() {
    let mut world = healthy(Board::Folder);
    let github = github::GitHub::start(&world.site.remote);
    world.configure_org("acme", &github.settings()).set_env("FORGE_TOKEN", github::TOKEN);
    github.forbid("/check-runs");
    assert_eq!(complaints(&world), [""; 0]);

    github.forbid("/actions/");
    assert_has(&only(complaints(&world)), &["warn forge site", "actions/runs gave 403"]);
    assert!(github.requests().iter().all(|request| request.starts_with("GET ")));
}

#[test]
fn codex_is_signed_in_apart_and_doctor_checks_only_the_runners_in_use() {
    let mut world = World::new(Board::Folder);
    assert_lacks(&world.run(&["doctor"]).text().to_lowercase(), &["codex"]);

    world
        .add_codex()
        .configure("{tasks: {runner: codex}, budget: {day_usd: 5}, claude: {bin: no-such-claude}}");
    let checked = world.run(&["doctor"]).exits(0).says(&["no dollar limit binds its runs for acme's tasks"]);
    assert_lacks(&checked.text(), &["no-such-claude"]);

    world
        .set_env("OPENAI_API_KEY", "sk-made-up")
        .wrap_codex(r#"echo "$CODEX_HOME ${OPENAI_API_KEY:-no key} $*""#);
    let home = format!("{} no key", world.codex_home().display());
    world.run(&["login", "codex", "--device-auth"]).exits(0).says(&[&home, "login --device-auth"]);
}
