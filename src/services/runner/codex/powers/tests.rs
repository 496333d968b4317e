use std::path::Path;

use super::files::Permission::{Allowed, Forbidden, Unlisted};
use super::files::{Folders, Rules, resolve};
use crate::config::session_settings::SessionSettings;
use crate::config::table::Table;
use crate::config::{Problem, paths, yaml};

fn settings(keys: &str) -> Result<SessionSettings, Problem> {
    let (file, text) = (Path::new("config.yaml"), format!("{{runner: [claude, codex], {keys}}}"));
    let node = yaml::parse(file, &text, 1)?;
    SessionSettings::read(&mut Table::new(file, "tasks", &node)?, std::time::Duration::ZERO)
}

/// The working folder is `work`, with a link to the hidden `state` and another org's folder in it.
fn rules(root: &Path, keys: &str) -> Rules {
    let root = paths::real(root);
    for folder in ["work/src", "work/.git", "work/other", "state", "outside"] {
        std::fs::create_dir_all(root.join(folder)).unwrap();
    }
    std::fs::write(root.join("state/token"), "").unwrap();
    let _ = std::os::unix::fs::symlink(root.join("state/token"), root.join("work/link"));
    let _ = std::os::unix::fs::symlink(root.join("outside/new"), root.join("work/dangling"));
    let folders = Folders {
        cwd: root.join("work"),
        working: vec![root.join("work")],
        skills: Vec::new(),
        hidden: vec![root.join("state"), root.join("work/other")],
        protected: Vec::new(),
    };
    Rules::new(settings(keys).unwrap(), folders)
}

#[test]
fn a_line_runs_only_if_each_of_its_commands_is_admitted() {
    let root = tempfile::tempdir().unwrap();
    let rules =
        rules(root.path(), "allowed_tools: ['Bash(npm test:*), Bash(make * all)', 'Bash(python3 -:*)']");
    let allowed = [
        "npm test",
        "cd src && npm test -- -t 'a b' 2>&1 | tail -5 >out",
        "make -j2 all",
        "sed -n '1,80p' src/a.rs; ls src/*.rs",
        "rg -n /api src",
        "cd src && git diff HEAD~1",
        "mkdir -p a/b && cp x a/b && rm -r a",
        "python3 - <<'END'\nprint($x)\nEND",
    ];
    let unlisted = [
        "npm testing",
        "npm test && curl example.test",
        "npm test $(id)",
        "CI=1 npm test",
        "npm test > ../outside/x",
        "echo x > .git/config",
        "cat ../outside/x",
        "cat .\\\n./outside/x",
        "cat ~root/x",
        "cat .*/outside/x",
        "grep -f../outside/x y",
        "grep -e x ../outside/x",
        "grep -rn x",
        "rg x .",
        "rg --pre sh x src",
        "sort --out=x y",
        "sed -n '1e id' x",
        "find src -exec id ';'",
        "printf -v 'a[$(id)]' x",
        "git -c core.pager=id log",
        "git commit -m x",
        "cd src | cat ../x",
        "cd ../outside && ls",
        "rm -rf .",
        "cat <<'A'\n A\necho '\nA\nid\n'",
    ];
    let forbidden = ["cat ../state/token", "cat link", "cat li*", "ls other", "npm test ../sta'te'/token"];
    for (lines, expected) in [(&allowed[..], Allowed), (&unlisted, Unlisted), (&forbidden, Forbidden)] {
        lines.iter().for_each(|line| assert_eq!(rules.command(line, &rules.folders.cwd), expected, "{line}"));
    }
    assert_eq!(rules.command("ls", &rules.folders.cwd.join("../outside")), Unlisted);
}

#[test]
fn the_mode_and_the_rules_decide_on_edits_and_never_open_a_hidden_folder() {
    let root = tempfile::tempdir().unwrap();
    let files = ["src/a", "b", ".claude/settings.json", "../outside/a"];
    for (keys, expected) in [
        ("permission_mode: acceptEdits", [Allowed, Allowed, Unlisted, Unlisted]),
        ("permission_mode: dontAsk", [Unlisted; 4]),
        ("permission_mode: manual, allowed_tools: ['Edit(src/**)']", [Allowed, Unlisted, Unlisted, Unlisted]),
        ("permission_mode: plan, allowed_tools: [Edit]", [Unlisted; 4]),
        ("permission_mode: bypassPermissions", [Allowed; 4]),
    ] {
        let rules = rules(root.path(), keys);
        let cwd = &rules.folders.cwd;
        let edit = |name| rules.edit(&resolve(cwd, name));
        assert_eq!(files.map(edit), expected, "{keys}");
        assert_eq!(["link", "dangling", "other/a", "new/../link"].map(edit), [Forbidden; 4], "{keys}");
        assert_eq!(rules.command("touch b", cwd), expected[1], "{keys}");
        assert_eq!(rules.command("x=$(cd .. && cat state/token)", cwd), Forbidden, "{keys}");
    }
}

#[test]
fn a_servers_tool_needs_an_allow_rule_and_deny_wins() {
    let root = tempfile::tempdir().unwrap();
    let keys =
        "allowed_tools: [mcp__db__count], mcp_servers: {db: {command: x, allow: ['get*'], deny: ['*_key']}}";
    let rules = rules(root.path(), keys);
    let found = ["get_row", "count", "drop", "get.key"].map(|tool| rules.server_tool("db", tool));
    assert_eq!(found, [Allowed, Allowed, Unlisted, Forbidden]);
    assert_eq!(rules.server_tool("other", "get_row"), Forbidden);
}

#[test]
fn a_setting_that_codex_cannot_honour_is_refused_by_name() {
    for (keys, place) in [
        ("engines: [memory]", "tasks.engines"),
        ("approval: {mode: engine}", "tasks.approval.mode"),
        ("permission_mode: auto", "tasks.permission_mode"),
        ("allowed_tools: ['Read WebFetch(domain:a.test)']", "WebFetch(domain:a.test)"),
        ("mcp_servers: {a: {type: sse, url: 'http://a.test'}}", "tasks.mcp_servers.a.type"),
    ] {
        let problem = settings(keys).unwrap_err().to_string();
        assert!(problem.contains(place), "{problem}");
    }
    settings("sandbox: {domains: [pypi.org]}, allowed_tools: ['Bash(npm test:*)']").unwrap();
}
