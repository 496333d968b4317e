//! The unit under a real `systemd --user`. `scripts/test-systemd.sh` gives it the namespaces that it needs.

use nix::sys::signal::kill;
use nix::unistd::Pid;

use crate::support::*;

fn systemctl(world: &World, words: &str) -> Finished {
    Running::start(world.command("systemctl").arg("--user").args(words.split(' '))).wait()
}

fn property(world: &World, name: &str) -> String {
    systemctl(world, &format!("show agent-worker --value -p {name}")).exits(0).stdout.trim().into()
}

fn signal_worker(world: &World, signal: Signal) {
    let pid = property(world, "MainPID").parse().unwrap();
    assert!(pid > 1, "the service is not running");
    kill(Pid::from_raw(pid), signal).unwrap();
}

fn wait_for_restart(world: &World, count: &str) {
    wait_until("systemd has restarted it", || {
        property(world, "NRestarts") == count && property(world, "ActiveState") == "active"
    });
}

fn held_task(world: &World, title: &str) -> (Card, Gate) {
    let gate = Gate::new();
    world.model.script_for(title, [journal("Fixed", "A typo.").held_by(&gate), say("It is fixed.")]);
    (world.add(task(title)), gate)
}

#[test]
#[ignore = "run scripts/test-systemd.sh"]
fn systemd_starts_reloads_restarts_and_stops_the_worker() {
    assert!(std::env::var_os("SYSTEMD_TEST_NAMESPACE").is_some(), "run scripts/test-systemd.sh");
    let mut world = World::new(Board::Folder);
    world.configure("{poll_seconds: 3600, tasks: {backoff: 0s}}");
    let env_file = world.config_file().with_file_name("env");
    write_file(&env_file, format!("CLAUDE_CODE_OAUTH_TOKEN={LOGIN_TOKEN}\n"));
    set_mode(&env_file, 0o600);
    world.env.remove("CLAUDE_CODE_OAUTH_TOKEN");
    world.run(&["service", "install"]).exits(0);
    write_file(
        &world.home.join(".config/systemd/user/agent-worker.service.d/quick.conf"),
        "[Service]\nWatchdogSec=6\nRestartSec=1\nTimeoutStopSec=2\nLimitCORE=0\nStandardOutput=null\n",
    );

    let runtime = world.path("run");
    std::fs::create_dir(&runtime).unwrap();
    world.set_env("XDG_RUNTIME_DIR", runtime.to_str().unwrap());
    // `claude` is found only through the unit's PATH.
    let _manager =
        Running::start(world.command("/lib/systemd/systemd").arg("--user").env("PATH", "/usr/bin:/bin"));
    wait_until("systemd answers", || systemctl(&world, "daemon-reload").code == Some(0));
    systemctl(&world, "enable --now agent-worker").exits(0);
    assert_eq!(property(&world, "StatusText"), "Polling");

    // The next poll is an hour away, so only the reload can apply this.
    world.configure("poll_seconds: 0.2");
    systemctl(&world, "reload agent-worker").exits(0);
    let (card, gate) = held_task(&world, "Survive a crash");
    gate.wait();

    signal_worker(&world, Signal::SIGKILL);
    wait_for_restart(&world, "1");
    gate.open();
    card.wait_for_status("Review");

    signal_worker(&world, Signal::SIGSTOP);
    wait_for_restart(&world, "2");

    let (card, gate) = held_task(&world, "Outlast the stop timeout");
    gate.wait();
    systemctl(&world, "stop --no-block agent-worker").exits(0);
    wait_until("it is stopping", || property(&world, "StatusText") == "Finishing the current run");
    // Nothing may happen when `TimeoutStopSec` and `WatchdogSec` pass, so there is no event to wait for.
    std::thread::sleep(std::time::Duration::from_secs(8));
    assert_eq!(property(&world, "ActiveState"), "deactivating");
    gate.open();
    wait_until("it has stopped", || property(&world, "ActiveState") != "deactivating");
    assert_eq!([property(&world, "Result"), card.status()], ["success", "Review"]);

    world.configure("pol_seconds: 1");
    systemctl(&world, "start agent-worker").exits(1);
    assert_eq!([property(&world, "SubState"), property(&world, "ExecMainStatus")], ["failed", "2"]);
}
