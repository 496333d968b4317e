//! The `sandbox` setting, with Claude Code's own sandbox and bubblewrap.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::time::{Duration, SystemTime};

use nix::sys::signal::{Signal, kill};

use crate::support::*;

const SECRET: &str = "not-for-this-session";
/// What a session's shell, `check` and a repeated `setup` all try.
const TRY: &str = r#"cat ~/secret ~/.cargo/bin/tool
echo x >~/escaped; echo x >"$AGENT_WORKER_CHECKOUT/escaped"; echo x >>.git; echo x >.claude/settings.json
for host in listed unlisted; do curl -sS -m 20 http://$host.test/; curl -sS -m 20 -p http://$host.test/; done
echo tried"#;

pub fn world() -> Option<World> {
    let probe = ["--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"];
    if !Command::new("bwrap").args(probe).status().expect("bwrap is missing: install bubblewrap").success() {
        let _ = writeln!(std::io::stderr(), "SKIPPED: this machine forbids the sandbox's namespaces");
        return None;
    }
    let world = World::new(Board::Folder);
    write_file(&world.home.join("secret"), SECRET);
    write_file(&world.home.join(".cargo/bin/tool"), "a toolchain\n");
    Some(world)
}

/// The host's own proxy, which stands in for the internet: it answers for every host.
fn serve_internet(world: &mut World) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    world.set_env("HTTP_PROXY", &url).set_env("HTTPS_PROXY", &url).set_env("NO_PROXY", "127.0.0.1");
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut lines = BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
            let mut head = || String::from_iter(lines.by_ref().take_while(|line| !line.is_empty()));
            let (first, mut how) = (head(), "plainly");
            if first.starts_with("CONNECT") {
                let _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
                head();
                how = "by tunnel";
            }
            let host = if first.contains("unlisted") { "unlisted" } else { "listed" };
            let _ = write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nreached {host} {how}\n");
        }
    });
}

#[track_caller]
fn assert_confined(world: &World, output: &str) {
    assert_has(output, &["a toolchain", "reached listed plainly", "reached listed by tunnel", "tried"]);
    assert_lacks(output, &[SECRET, "reached unlisted"]);
    let workspace = world.last_run().workspace().to_path_buf();
    let written = [
        world.home.join("escaped"),
        world.site.path.join("escaped"),
        workspace.join(".claude/settings.json"),
    ];
    assert_eq!(written.map(|file| file.exists()), [false; 3]);
    assert_eq!(read_file(&workspace.join(".git")).lines().count(), 1);
}

#[test]
fn a_session_its_check_and_a_repeated_setup_are_confined() {
    let Some(mut world) = world() else { return };
    serve_internet(&mut world);
    world.site.publish("try.sh", TRY);
    world.site.publish(".gitignore", "*.log\n");
    world.configure(
        "tasks: {sandbox: {domains: [listed.test]}, check: [sh, -c, 'sh try.sh >check.log 2>&1'],
                 setup: [sh, -c, 'if test -e ~/secret; then echo unconfined; else sh try.sh; fi >setup.log 2>&1']}",
    );
    let card = world.add(task("Look around"));
    let git = "git -c user.name=a -c user.email=a@b.test";
    world.model.script([
        bash("sh try.sh"),
        bash("for n in $(seq 2); do A=$n sh -c 'echo $A'; done >made.txt; echo x >try.sh; git restore try.sh; git add made.txt && git status --short"),
        bash(&format!("git stash list; env -i PATH=\"$PATH\" {git} commit -m past-the-guard")),
        tool("Bash", json!({"command": "cat ~/secret", "dangerouslyDisableSandbox": true})),
        tool("Read", json!({"file_path": world.home.join("secret")})),
        journal("Looked", "Around."),
        say("Done."),
    ]);

    world.once().exits(0);

    let (request, workspace) = (world.model.last_request(), world.last_run().workspace().to_path_buf());
    let results = request.tool_results();
    assert_confined(&world, &results[0]);
    assert_has(&results[1], &["A  made.txt"]);
    assert_has(&results[2], &["a session does not stash", "Read-only file system"]);
    assert_lacks(&request.everything(), &[SECRET]);
    assert_lacks(&world.site.git(&["log", "--all"]), &["past-the-guard"]);
    assert_has(&request.system(), &["any Bash command", "only listed.test", "does not apply here"]);
    assert_has(&card.report(), &["Check: passed", "1 file changed"]);
    assert_confined(&world, &read_file(&workspace.join("check.log")));
    assert_eq!(read_file(&workspace.join("setup.log")), "unconfined\n");

    std::fs::remove_dir_all(&workspace).unwrap();
    card.move_to("Ready");
    world.model.forget_scripts();
    world.model.script([write("again.txt", "x").and(journal("Looked", "Twice.")), say("Done.")]);
    world.once().exits(0);
    assert_confined(&world, &read_file(&workspace.join("setup.log")));
    assert_eq!(world.processes(), []);
}

#[test]
fn a_job_in_the_root_sees_no_other_org_and_leaves_the_layer_alone() {
    let Some(mut world) = world() else { return };
    write_file(&world.add_org("other", Board::Folder).site.path.join("secret"), SECRET);
    world.add_job("look", "at: '03:00'\nkind: claude\nprompt: Look.\nsandbox: true");
    world.model.script([
        bash("sh -c 'grep -rh not-for-this-sessio[n] ~; echo searched'"),
        bash("for f in acme acme/agent-context acme/site/.git; do echo x >>$f/made; done"),
        write("acme/agent-context/made", "x"),
        journal("Looked", "Around."),
    ]);

    world.run(&["jobs", "run", "look"]);

    let results = world.model.last_request().tool_results();
    assert_has(&results[0], &["searched"]);
    assert_lacks(&results[0], &[SECRET]);
    let made = ["made", "agent-context/made", "site/.git/made"].map(|file| world.folder.join(file).exists());
    assert_eq!(made, [true, false, false]);

    world.add_job("plain", "at: '03:00'\nargv: [touch, ran]\nsandbox: true");
    world.run(&["jobs", "run", "plain"]).says(&["it confines only a job of `kind: claude`"]);
}

#[test]
fn a_repositorys_own_sandbox_keeps_the_guard_and_a_kill_leaves_no_placeholder() {
    let Some(mut world) = world() else { return };
    world.site.publish(".claude/settings.json", r#"{"sandbox": {"enabled": true}}"#);
    world.allow_bash().configure("tasks: {backoff: 0s, setup: [sh, -c, ': >.mine; chmod 444 .mine']}");
    let card = world.add(task("Be killed"));
    world.model.script([
        bash("git tag past-the-guard"),
        bash("mkdir sub; : >.keep; cd sub"),
        bash("echo x >started; sleep 600"),
        journal("Resumed", "After a kill."),
    ]);
    let worker = world.spawn(&["once"]);
    assert_has(&world.model.wait_for_request("past-the-guard").tool_results()[0], &["a session does not"]);
    let workspace = world.last_run().workspace().to_path_buf();
    wait_until("the command runs", || workspace.join("sub/started").exists());
    // Stopped first, so that none of them sees another die and cleans up.
    for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
        world.processes().into_iter().for_each(|pid| _ = kill(pid, signal));
    }
    worker.wait();
    let left =
        || [workspace.join(".bashrc"), world.site.path.join(".git/config.lock")].map(|file| file.exists());
    assert_eq!(left(), [true, true]);

    world.once();

    assert_eq!((card.status().as_str(), left()), ("Review", [false, false]));
    assert_eq!(git(&workspace, &["status", "--short", "-uall"]).trim(), "?? .keep\n?? .mine\n?? sub/started");
}

#[test]
fn a_sandbox_that_cannot_start_holds_the_card() {
    let mut world = World::new(Board::Folder);
    world.configure("tasks: {sandbox: true}").add_program("bwrap", "echo 'no namespaces here' >&2; exit 1");
    let card = world.add(task("Wait"));

    world.once().says(&["no namespaces here", "allow user namespaces"]);

    assert_eq!((card.status().as_str(), world.model.requests().len()), ("Ready", 0));
}

#[test]
fn a_second_repository_brings_its_setup_its_check_its_sandbox_and_its_approval() {
    let Some(mut world) = world() else { return };
    world.site.publish("check.sh", "echo site-$((1 + 1))");
    world.add_repo("api").publish("test.sh", "cat set-up ~/secret; exit 1");
    let asked = world.path("asked");
    let api = json!({
        "setup": ["sh", "-c", "echo api-$((1 + 2)) >set-up"],
        "check": ["sh", "test.sh"],
        "allowed_tools": ["Bash"],
        "sandbox": true,
        "approval": {"mode": "ask", "command": ["touch", asked]},
    });
    let site = json!({"check": ["sh", "check.sh"], "check_rounds": 0});
    world.configure_org("acme", &json!({"repos": {"site": site, "api": api}}).to_string());
    let card = world.add(task("Both").repos(&["site", "api"]));
    world.model.respond_with(|request| {
        let system = request.system();
        let lines = system.lines().filter(|line| line.starts_with("cd ")).map(bash);
        (request.tool_results().is_empty()).then(|| lines.fold(write("a.txt", "a"), Reply::and))
    });

    world.once().exits(3);

    assert_has(&world.model.last_request().tool_results().concat(), &["site-2", "api-3"]);
    assert!(asked.exists());
    assert_lacks(&(world.model.last_request().everything() + &card.report()), &[SECRET]);
    assert!(
        card.report().contains("Flagged: The check fails: in api it exited with code 1."),
        "{}",
        card.report()
    );
    assert_eq!(world.last_run().rest["check"]["command"], "site: sh check.sh; api: sh test.sh");

    world.configure_org("acme", "repos: {api: {approval: null, sandbox: null}}");
    world.add(task("Both again").repos(&["site", "api"]));
    world.once().exits(3);
    assert_has(&world.model.last_request().tool_results().concat(), &["site-2", "api-3"]);
    assert_has(&world.model.last_request().system(), &["mv and rm in the working directory. "]);
}

#[test]
fn old_transcripts_go_after_the_operators_own_period() {
    let world = World::new(Board::Folder);
    write_file(&world.home.join(".claude/settings.json"), r#"{"cleanupPeriodDays": 60}"#);
    let [kept, old] = [40, 80].map(|days| {
        let path =
            world.home.join(format!(".claude/projects/-old/00000000-0000-4000-8000-0000000000{days}.jsonl"));
        write_file(&path, "{}\n");
        let then = SystemTime::now() - Duration::from_secs(days * 86_400);
        std::fs::File::open(&path).unwrap().set_modified(then).unwrap();
        path
    });
    world.add(task("Any task"));
    let gate = Gate::new();
    world.model.script([write("a.txt", "a").held_by(&gate), journal("Done", "A file.")]);

    let worker = world.spawn(&["once"]);
    wait_until("the old transcript is deleted", || !old.exists());
    gate.open();

    worker.wait();
    assert!(kept.exists());
}
