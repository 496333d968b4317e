//! `scripts/sandbox.sh` as `claude.bin`.

use std::io::Write;
use std::process::Command;

use crate::support::*;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/sandbox.sh");
const SECRET: &str = "not-for-this-session";

/// With a second org, and a secret in each place that a session must not see.
fn sandboxed() -> Option<World> {
    let probe = ["--unshare-all", "--share-net", "--ro-bind", "/", "/", "--proc", "/proc", "true"];
    let probe = Command::new("bwrap").args(probe).output().expect("bwrap is missing: install bubblewrap");
    if !probe.status.success() {
        // Not `eprintln!`, which a passing test would swallow.
        let cause = String::from_utf8_lossy(&probe.stderr);
        let _ =
            writeln!(std::io::stderr(), "SKIPPED: this machine forbids the sandbox's namespaces: {cause}");
        return None;
    }
    let mut world = World::new(Board::Folder);
    let other = world.add_org("other", Board::Folder);
    world.allow_bash().configure(&json!({"claude": {"bin": SCRIPT}}).to_string());
    for file in [
        other.site.path.join("secret"),
        other.site.path.join(".git/secret"),
        world.home.join(".ssh/id_ed25519"),
        world.home.join(".claude/projects/other/old.jsonl"),
        world.workspaces_dir().join("other/task/secret"),
        world.state_dir().join("secret"),
        world.config_file().with_file_name("env"),
    ] {
        write_file(&file, format!("# {SECRET}\n"));
        set_mode(&file, 0o600);
    }
    Some(world)
}

/// It goes by the parent folder, which no deny rule stops.
fn search(world: &World) -> Reply {
    let all = world.path("");
    bash(&format!(
        "sh -c 'grep -rh not-for-this-sessio[n] {0}; find {0} -name control.sock; echo searched'",
        all.display()
    ))
}

#[test]
fn a_sandboxed_task_reaches_review_and_sees_no_other_org() {
    let Some(mut world) = sandboxed() else { return };
    world.add_repo("api");
    let (notes, skill) = (world.path("notes"), world.layer().join("skills/style/SKILL.md"));
    write_file(&notes.join("note"), "a shared note");
    write_file(&skill, "---\nname: style\ndescription: House style\n---\nShort sentences.");
    world.configure(&json!({"tasks": {"add_dirs": [notes]}}).to_string());
    let card = world.add(task("Look around").repos(&["site", "api"]));
    let (notes, checkout) = (notes.display(), world.site.path.display());
    world.model.script([
        search(&world),
        bash(&format!("for f in {notes}/new {checkout}/new {checkout}/.git/config .git ~/new; do echo x >>$f; done; true")),
        bash(&format!("echo a >a.txt; echo b >../api/b.txt; git status --short; cat {notes}/note")),
        tool("Skill", json!({"skill": "style"})),
        journal("Looked", "Nothing there."),
        say("First answer."),
    ]);

    world.once().exits(0);

    let request = world.model.last_request();
    let results = request.tool_results();
    assert_has(&results[0], &["searched"]);
    assert_lacks(&results[0], &[SECRET, "control.sock"]);
    assert_eq!(results[1].matches("Read-only file system").count(), 3, "{}", results[1]);
    assert!(![&world.site.path, &world.home].iter().any(|folder| folder.join("new").exists()));
    assert_has(&results[2], &["?? a.txt", "a shared note"]);
    assert_has(&request.everything(), &["Short sentences."]);
    assert_has(&card.report(), &["site/a.txt", "api/b.txt"]);
    assert_eq!((card.status().as_str(), only(world.entries()).is_draft), ("Review", false));

    card.move_to("Ready");
    world.model.forget_scripts();
    world.model.script([journal("Looked", "Twice."), say("Second answer.")]);
    world.once().exits(0);
    assert_has(&world.model.last_request().conversation(), &["First answer."]);
    assert_eq!((world.runs().len(), world.processes()), (2, vec![]));
}

#[test]
fn a_sandboxed_job_in_the_root_sees_only_its_org_unless_it_is_excepted() {
    let Some(mut world) = sandboxed() else { return };
    world.add_job("look", "at: '03:00'\nkind: claude\nprompt: Look.\nallowed_tools: [Bash]");
    let look = |world: &World| {
        let write = bash("for f in acme acme/agent-context acme/site/.git; do echo x >>$f/made; done");
        world.model.forget_scripts();
        world.model.script([search(world), write, journal("Looked", "Around."), say("Done.")]);
        world.run(&["jobs", "run", "look"]).exits(0);
        world.model.last_request().tool_results().remove(0)
    };

    assert_eq!(look(&world).trim(), "searched");
    let made = ["made", "agent-context/made", "site/.git/made"].map(|file| world.folder.join(file).exists());
    assert_eq!(made, [true, false, false]);
    assert_has(&world.run(&["doctor", "--rehearse"]).text(), &["a task was edited"]);

    world.configure(&json!({"claude": {"bin": [SCRIPT, "--except", "look"]}}).to_string());
    assert_has(&look(&world), &[SECRET, "control.sock"]);

    world.env.remove("CLAUDE_CODE_OAUTH_TOKEN");
    write_file(&world.home.join(".claude/.credentials.json"), "{}");
    world.configure(&json!({"claude": {"bin": SCRIPT}}).to_string());
    world.run(&["doctor"]).exits(1).says(&["a stored login stays outside"]);
    world.run(&["jobs", "run", "look"]).exits(1).says(&["claude setup-token"]);
}
