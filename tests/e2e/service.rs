//! Supervision and packaging: the scripts, the unit, systemd's notifications, completions and the man page.

mod live_systemd;
mod portable_scripts;

use std::os::unix::net::UnixDatagram;
use std::process::Command;

use crate::support::*;

const BINARY: &str = env!("CARGO_BIN_EXE_agent-worker");

fn script(world: &World, name: &str, args: &[&str]) -> Running {
    let mut command = world.command(format!("{}/scripts/{name}", env!("CARGO_MANIFEST_DIR")));
    Running::start(command.env("AGENT_WORKER_BIN", BINARY).args(args))
}

#[test]
fn systemd_hears_of_readiness_life_and_a_stop_that_lets_the_run_finish() {
    let mut world = World::new(Board::Folder);
    let address = world.path("notify");
    let socket = UnixDatagram::bind(&address).unwrap();
    socket.set_nonblocking(true).unwrap();
    world.set_env("NOTIFY_SOCKET", address.to_str().unwrap()).set_env("WATCHDOG_USEC", "150000");
    let next = || {
        let mut buffer = [0; 512];
        let length = wait_for("a notification comes", || socket.recv(&mut buffer).ok());
        String::from_utf8_lossy(&buffer[..length]).into_owned()
    };
    world.once().exits(0);
    assert!(socket.recv(&mut [0; 512]).is_err(), "`once` is not the service");

    let mut worker = world.spawn(&["run"]);
    assert_has(&next(), &["READY=1\n"]);
    (0..12).for_each(|_| assert_eq!(next(), "WATCHDOG=1\n"));

    let (card, gate) = (world.add(task("Fix the greeting")), Gate::new());
    world.model.script([journal("Fixed", "A typo.").held_by(&gate), say("It is fixed.")]);
    let tick = world.spawn(&["once"]);
    gate.wait();
    worker.signal(Signal::SIGTERM);
    wait_until("it says that it is stopping", || next().contains("STOPPING=1\n"));
    assert_has(&next(), &["EXTEND_TIMEOUT_USEC="]);
    gate.open();
    worker.wait().exits(0);
    tick.wait();
    assert_eq!(card.status(), "Review");
}

#[test]
fn the_scripts_start_and_stop_a_worker_and_spare_a_reused_pid() {
    let mut world = World::new(Board::Folder);
    world.configure("state_dir: ~/my state");
    let pidfile = world.home.join("my state/agent-worker.pid");
    let mut bystander = Running::start(&mut Command::new("cat"));
    write_file(&pidfile, format!("{}\n", bystander.pid()));
    write_file(&pidfile.with_file_name("lock"), "");
    script(&world, "stop.sh", &[]).wait().exits(0).says(&["not running"]);

    let (card, gate) = (world.add(task("Fix the greeting")), Gate::new());
    world.model.script([journal("Fixed", "A typo.").held_by(&gate), say("It is fixed.")]);
    let started = script(&world, "start.sh", &[]).wait().exits(0);
    let pid = format!("pid {}", read_file(&pidfile).trim());
    started.says(&[&pid]);
    script(&world, "start.sh", &[]).wait().exits(1).says(&["already running", &pid]);

    // Neither a wrong pidfile nor a bad edit keeps the right process from being stopped.
    gate.wait();
    write_file(&pidfile, format!("{}\n", bystander.pid()));
    world.configure("pol_seconds: 1");
    let config = world.config_file();
    let mut stop = script(&world, "stop.sh", &["--config", config.to_str().unwrap()]);
    stop.wait_for_output("finishes its current run");
    assert!(stop.is_alive());
    gate.open();
    stop.wait().exits(0).says(&["Stopped", &pid]);
    assert_eq!(card.status(), "Review");
    assert!(!pidfile.exists() && bystander.is_alive());

    script(&world, "start.sh", &[]).wait().exits(2).says(&["ended at once", "pol_seconds"]);
}

#[test]
fn start_detaches_a_worker_also_without_setsid() {
    let mut world = World::new(Board::Folder);
    let link = r#"for name in bash cat dirname git mkdir perl readlink sleep tail; do ln -s "$(command -v $name)" "$0"; done"#;
    Running::start(world.command("sh").args(["-ec", link]).arg(world.path("bin"))).wait().exits(0);
    let claude = real_claude();
    world.set_env("PATH", &format!("{}:{}", world.path("bin").display(), claude.parent().unwrap().display()));
    script(&world, "start.sh", &[]).wait().exits(0);
    let pid = read_file(&world.state_dir().join("agent-worker.pid")).trim().parse().unwrap();
    let pid = nix::unistd::Pid::from_raw(pid);
    assert_eq!(nix::unistd::getsid(Some(pid)), Ok(pid));
    script(&world, "stop.sh", &[]).wait().exits(0).says(&["Stopped"]);
}

#[test]
fn stop_now_interrupts_the_run() {
    let world = World::new(Board::Folder);
    let (card, gate) = (world.add(task("Fix the greeting")), Gate::new());
    world.model.script([say("Never said.").held_by(&gate)]);
    let worker = world.spawn(&["run"]);
    gate.wait();
    script(&world, "stop.sh", &["--now"]).wait().exits(0);
    worker.wait();
    assert_eq!((world.last_run().outcome(), card.status().as_str()), ("interrupted", "In progress"));
}

#[test]
fn the_unit_is_valid_holds_no_secret_and_replaces_nothing_unasked() {
    let mut world = World::new(Board::Folder);
    let tools = world.path("100% \"my\" tools");
    world.set_env("PATH", &format!(".:{}:{}", tools.display(), world.env["PATH"]));
    world.set_env("XDG_STATE_HOME", world.path("state").to_str().unwrap());
    let file = world.home.join(".config/systemd/user/agent-worker.service");
    let printed = world.run(&["service", "install", "--print"]).exits(0).stdout;
    assert!(!file.exists());

    let warning = "CLAUDE_CODE_OAUTH_TOKEN is set only in this shell";
    world.run(&["service", "install"]).exits(0).says(&[
        "enable --now agent-worker",
        "enable-linger",
        warning,
    ]);
    assert_eq!(read_file(&file), printed);
    let claude = real_claude();
    assert_has(&printed, &["Type=notify", "KillMode=mixed", "OOMPolicy=continue", "TimeoutStopSec=7800"]);
    assert_has(&printed, &["kill -HUP", "XDG_STATE_HOME=", claude.parent().unwrap().to_str().unwrap()]);
    assert_lacks(&printed, &[LOGIN_TOKEN, "PATH=."]);

    if world.command("systemd-analyze").arg("--version").output().is_ok() {
        let mut verify = world.command("systemd-analyze");
        verify.env("XDG_RUNTIME_DIR", world.path("tmp")).args(["--user", "verify"]).arg(&file);
        // A line that it cannot parse is only a warning to it.
        assert_lacks(&Running::start(&mut verify).wait().exits(0).text(), &["agent-worker.service"]);
    } else {
        eprintln!("systemd-analyze is not installed, so the unit was not verified");
    }

    world.run(&["service", "install"]).exits(0).says(&["Up to date"]);
    write_file(&file, "# mine\n");
    world.run(&["service", "install"]).exits(2).says(&["--force"]);
    assert_eq!(read_file(&file), "# mine\n");
    world.run(&["service", "install", "--force"]).exits(0);
    assert_eq!(read_file(&file), printed);
    world.run(&["service", "install", "--name", "../up"]).exits(2);
    world.configure("claude: {bin: no-such-claude}");
    world.run(&["service", "install"]).exits(2).says(&["would not find `no-such-claude`"]);
    world.configure("{tasks: {runner: codex}, codex: {bin: no-such-codex}}");
    world.run(&["service", "install"]).exits(2).says(&["would not find `no-such-codex`"]);
}

#[test]
fn the_launchd_agent_is_a_property_list_with_the_paths_as_typed_and_no_secret() {
    let mut world = World::new(Board::Folder);
    let tools = format!("{}/R&D <\"é\"> ]]> 'tools'", world.home.display());
    world.set_env("PATH", &format!("{tools}:.:{}", world.env["PATH"]));
    let install = ["service", "install", "--manager", "launchd", "--name", "second.plist"];
    world.run(&install).exits(0).says(&["launchctl bootstrap", "is set only in this shell"]);
    let file = world.home.join("Library/LaunchAgents/second.plist");
    assert_lacks(&read_file(&file), &[LOGIN_TOKEN]);

    let to_json = "import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], 'rb'))))";
    let agent =
        Running::start(world.command("python3").args(["-c", to_json]).arg(&file)).wait().exits(0).json();
    let binary = std::fs::canonicalize(BINARY).unwrap();
    for (key, value) in [
        ("Label", json!("second")),
        ("ProgramArguments", json!([binary, "--config", world.config_file(), "run"])),
        ("RunAtLoad", json!(true)),
        ("KeepAlive", json!({"SuccessfulExit": false})),
        ("ExitTimeOut", json!(7800)),
        ("StandardErrorPath", json!(world.home.join("Library/Logs/second.log"))),
    ] {
        assert_eq!(agent[key], value, "{key}");
    }
    assert!(agent["EnvironmentVariables"]["PATH"].as_str().unwrap().starts_with(&format!("{tools}:/")));

    world.run(&install).exits(0).says(&["Up to date"]);
    world.set_env("LANG", "C").run(&install).exits(2).says(&["--force"]);
    world.set_env("LANG", "a\u{1}b").run(&install).exits(1).says(&["control character"]);
}

#[test]
fn completions_and_the_man_page_need_no_configuration() {
    let world = World::new(Board::Folder);
    std::fs::remove_file(world.config_file()).unwrap();
    write_file(&world.home.join("completions"), world.run(&["completions", "bash"]).exits(0).stdout);
    let complete = r#"source ./completions; COMP_WORDS=(agent-worker "$@"); COMP_CWORD=$#
        $(complete -p agent-worker | sed 's/.*-F \([^ ]*\).*/\1/') agent-worker "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[*]}""#;
    let offered = |words: &[&str]| {
        Running::start(world.command("bash").args(["-c", complete, "bash"]).args(words)).wait().stdout
    };
    assert_eq!(offered(&["service", "install", "--f"]), "--force\n");
    assert_has(&offered(&[""]), &["once", "service"]);
    assert_lacks(&offered(&[""]), &["holder", "relay"]);

    let page = world.run(&["man"]).exits(0).stdout;
    assert_in_order(&page, &[".TH agent-worker 1", r"\-\-dry\-run", "service install", "EXIT STATUS"]);
    assert_lacks(&page, &[r"worker holder", r"worker relay"]);
}
