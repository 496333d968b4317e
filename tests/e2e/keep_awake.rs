//! The machine is kept awake while a run is live.

use std::path::PathBuf;

use crate::support::*;

/// Notes its start, and runs its last argument as the real programs do.
fn stand_in(world: &World, name: &str) -> PathBuf {
    let (starts, home) = (world.path("starts"), world.home.display());
    let note = format!("echo \"$*\" >>{}", starts.display());
    world
        .add_program(name, &format!("{note}\nfor last; do :; done\nHOME={home} AWAKE={home} exec \"$last\""));
    starts
}

fn inhibitors(world: &World) -> usize {
    processes_with(&format!("AWAKE={}", world.home.display())).len()
}

/// Runs until the file of its name exists.
fn add_waiting_job(world: &mut World, name: &str) {
    let script = format!("touch {0}.up; until [ -e {0} ]; do sleep 0.05; done", world.path(name).display());
    world.add_job(name, &format!("every_minutes: 600\nargv: {}", json!(["sh", "-c", script])));
}

#[test]
fn runs_share_one_inhibitor_which_ends_with_the_last() {
    let mut world = World::new(Board::Folder);
    let starts = stand_in(world.set_env("AGENT_WORKER_PORTABLE", "0"), "systemd-inhibit");
    add_waiting_job(&mut world, "a");
    let gate = Gate::new();
    world.add(task("Long"));
    world.model.script([journal("Done", "At last.").held_by(&gate)]);
    let _daemon = world.daemon();
    gate.wait();
    wait_until("the job runs too", || world.path("a.up").exists());
    wait_until("it is held", || inhibitors(&world) == 1);

    write_file(&world.path("a"), "");
    wait_until("one has ended", || world.job("a")["last_result"] == "done");
    assert_eq!(inhibitors(&world), 1);
    gate.open();
    wait_until("it is released", || inhibitors(&world) == 0);

    assert_eq!(read_file(&starts), "--what=sleep --who=agent-worker --why=A run is live cat\n");
}

#[test]
fn the_inhibitor_ends_with_a_killed_worker() {
    let mut world = World::new(Board::Folder);
    let starts = stand_in(world.set_env("AGENT_WORKER_PORTABLE", "1"), "caffeinate");
    add_waiting_job(&mut world, "a");
    let daemon = world.daemon();
    wait_until("it is held", || inhibitors(&world) == 1);

    daemon.kill();

    wait_until("it is released", || inhibitors(&world) == 0);
    assert_eq!(read_file(&starts), "-i cat\n");
}

#[test]
fn it_can_be_turned_off_and_a_program_that_refuses_hangs_or_is_missing_goes_unnoticed() {
    let mut world = World::new(Board::Folder);
    let starts = stand_in(world.set_env("AGENT_WORKER_PORTABLE", "0"), "systemd-inhibit");
    world.add_job("a", "at: 0:00\nargv: [/bin/sleep, '0.1']");
    let run = |world: &World| {
        let said = world.run(&["jobs", "run", "a"]).exits(0).text() + &world.log();
        assert!(!said.contains("inhibit") && !said.contains("awake"), "{said}");
    };
    run(world.configure("keep_awake: false"));
    assert!(!starts.exists());

    world.configure("keep_awake: true");
    for script in ["echo 'Failed to inhibit' >&2; exit 1", "exec sleep 600"] {
        world.add_program("systemd-inhibit", script);
        run(&world);
    }
    let nothing = world.path("nothing");
    run(world.set_env("PATH", nothing.to_str().unwrap()));
}
