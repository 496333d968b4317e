//! Input past a limit is refused by name, and the worker goes on.

use crate::support::*;

#[test]
fn oversized_settings_are_refused() {
    let world = World::new(Board::Folder);
    let aliases = format!("a: &a {}\nb: [{}]", "z".repeat(100_000), "*a,".repeat(20_000));
    for (text, limit) in
        [(aliases, "4 MiB"), ("[".repeat(900_000), "brackets"), ("#".repeat(2 << 20), "1 MiB")]
    {
        write_file(&world.path("big.yaml"), &text);
        let config = world.path("big.yaml").display().to_string();
        world.run(&["--config", &config, "once"]).exits(2).says(&["big.yaml", "limit", limit]);
        write_file(&world.schema_file(), format!("---\n{text}\n---\n"));
        world.once().exits(2).says(&["_schema.md", "limit", limit]);
    }
}

#[test]
fn the_daemon_outlives_oversized_tasks_and_a_100_mb_stream_line() {
    let mut world = World::new(Board::Folder);
    let task_with = |front: String| format!("---\nstatus: Ready\n{front}\n---\n");
    write_file(&world.task_file("huge"), task_with(String::new()) + &"z".repeat(5 << 20));
    write_file(&world.task_file("wide"), task_with("a:\n".repeat(100_000)));
    write_file(&world.task_file("deep"), task_with(format!("blocked_by: {}", "[".repeat(5000))));
    let card = world.add(task("Say a lot"));
    let result = json!({"type": "result", "subtype": "success", "num_turns": 1, "result": "Still here."});
    world.use_claude(&fake_claude(&format!("head -c 100000000 /dev/zero; echo; {}", emit(&result))));

    let mut daemon = world.daemon();
    card.wait_for_status("Review");

    assert!(daemon.is_alive());
    assert_has(&card.report(), &["Still here."]);
    assert_has(&daemon.stderr(), &["huge.md", "4 MiB", "wide.md", "256 KiB", "deep.md", "32 levels"]);
    assert!(!files_holding(&world.state_dir().join("runs"), "was skipped").is_empty());
    if cfg!(target_os = "linux") {
        let status = read_file(format!("/proc/{}/status", daemon.pid()).as_ref());
        let peak = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
        assert!(peak.parse::<u64>().unwrap() < 90 << 10, "the peak was {peak} KiB");
    }
}
