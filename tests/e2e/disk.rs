//! Freeing space without losing work, a disk that fills up, and a damaged `state.db`.

use std::fs;

use crate::support::*;

fn listed(world: &World, args: &[&str]) -> Vec<String> {
    let items = world.run(&[&["gc", "--json"], args].concat()).exits(0).json();
    let line = |item: &serde_json::Value| ["state", "kind"].map(|key| item[key].as_str().unwrap()).join(" ");
    items.as_array().unwrap().iter().map(line).collect()
}

fn count(world: &World, table: &str) -> i64 {
    let db = rusqlite::Connection::open(world.state_dir().join("state.db")).unwrap();
    db.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
}

on_both_boards!(a_done_card_gives_up_its_workspace_and_gets_its_work_back);

fn a_done_card_gives_up_its_workspace_and_gets_its_work_back(board: Board) {
    let mut world = World::new(board);
    let card = world.add(task("Greet"));
    world.model.script([write("greeting.txt", "Hello\n"), journal("Greeted", "Yes.")]);
    world.once().exits(0);
    let run = world.last_run();
    let tree = run.workspace();
    git(tree, &["add", "greeting.txt"]);
    git(tree, &["commit", "-qm", "Greet"]);
    write_file(&tree.join("later.bin"), [0, 1, 255]);
    let branch = git(tree, &["branch", "--show-current"]);
    assert_eq!(listed(&world, &["--discard"]), ["open workspace", "open patches"]);

    card.move_to("Done");
    world.once().exits(0);

    assert!(!tree.parent().unwrap().exists());
    assert_eq!(world.site.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(fs::read_dir(world.home.join(".cache/claude-cli-nodejs")).unwrap().count(), 0);
    assert!(count(&world, "outbox") > 0);
    world.configure("disk: {keep_runs: 1ms}");
    assert_eq!(listed(&world, &[]), ["freed run_files", "discardable patches"]);
    assert!(!world.state_dir().join("runs").join(&run.id).join("events.jsonl").exists());
    world.run(&["diff", &run.id]).exits(0).says(&["+Hello", "later.bin"]);
    assert_eq!(count(&world, "outbox"), 0);

    world.site.git(&["branch", "-D", &branch]);
    card.move_to("Ready");
    world.once().exits(0);

    assert_eq!(git(tree, &["log", "-1", "--format=%s"]), "Greet");
    assert_eq!(fs::read(tree.join("later.bin")).unwrap(), [0, 1, 255]);

    card.move_to("Done");
    assert_eq!(listed(&world, &["--discard"]), ["freed run_files", "freed workspace", "freed patches"]);
    world.run(&["diff", &run.id]).exits(1).says(&["gc --discard"]);
    assert_eq!(world.runs().len(), 2);
}

#[test]
fn a_workspace_stays_while_a_patch_cannot_hold_it_all() {
    let mut world = World::new(Board::Folder);
    write_file(&world.site.path.join(".env"), "PORT=1\n");
    world.configure("tasks: {copy: [.env]}");
    let card = world.add(task("Any"));
    world.once().exits(0);
    let run = world.last_run();
    let tree = run.workspace();
    card.move_to("Done");
    let stays = |reason| {
        world.run(&["gc"]).exits(0).says(&[reason, "gc --discard"]);
        assert!(tree.join("README.md").exists());
    };

    write_file(&tree.join(".env"), "PORT=2\n");
    stays("`.env` differs");
    write_file(&tree.join(".env"), "PORT=1\n");
    git(tree, &["init", "-q", "inner"]);
    stays("another repository");
    fs::remove_dir_all(tree.join("inner")).unwrap();
    let remote = world.site.remote.to_str().unwrap();
    git(tree, &["-c", "protocol.file.allow=always", "submodule", "add", "-q", remote, "part"]);
    stays("submodule");

    card.move_to("Review");
    assert_eq!(listed(&world, &["--discard", &run.id]), ["freed workspace", "freed patches"]);
    assert!(!tree.exists());
}

#[test]
fn the_daemon_frees_a_done_card_and_gc_leaves_a_claimed_one() {
    let mut world = World::new(Board::Folder);
    let (card, gate) = (world.add(task("Long")), Gate::new());
    world.model.script([write("half.txt", "half"), journal("Did it", "Yes.").held_by(&gate)]);
    let _daemon = world.daemon();
    gate.wait();
    let run = world.last_run();

    assert!(listed(&world, &["--discard"]).is_empty());
    world.run(&["gc", "--discard", &run.id]).exits(1).says(&["claimed"]);
    assert!(run.workspace().join("half.txt").exists());

    gate.open();
    card.wait_for_status("Review");
    card.move_to("Done");
    wait_until("the workspace is gone", || !run.workspace().exists());
    world.run(&["diff", &run.id]).exits(0).says(&["+half"]);
}

#[test]
fn low_space_holds_the_claim_and_a_checkout_is_never_removed() {
    let mut world = World::new(Board::Folder);
    world.configure("{disk: {min_free: 999999TB}, tasks: {isolation: none}}");
    let card = world.add(task("Any"));
    world.once().exits(1).says(&["disk.min_free"]);
    world.run(&["doctor"]).exits(1).says(&["disk.min_free"]);
    assert_eq!(card.status(), "Ready");

    world.configure("disk: {min_free: 0}");
    world.model.script([write("mine.txt", "mine"), journal("Did it", "Yes.")]);
    world.once().exits(0);
    card.move_to("Done");
    assert_eq!(listed(&world, &[]), ["discardable patches"]);
    assert_eq!(listed(&world, &["--discard"]), ["freed patches"]);
    assert_eq!(read_file(&world.site.path.join("mine.txt")), "mine");
}

#[test]
fn a_damaged_database_stops_the_worker_and_is_kept() {
    let mut world = World::new(Board::Folder);
    world.once().exits(0);
    let file = world.state_dir().join("state.db");
    let good = fs::read(&file).unwrap();
    let changed = |at: usize, bytes: &[u8]| [&good[..at], bytes, &good[at + bytes.len()..]].concat();
    let cases = [
        (Vec::new(), "damaged"),
        (good[..5000].to_vec(), "damaged"),
        (changed(0, &[7; 100]), "damaged"),
        (changed(good.len() - 4096, &[7; 4096]), "damaged"),
        (changed(60, &[0, 0, 0, 99]), "upgrade"),
    ];
    for (bytes, word) in cases {
        fs::write(&file, &bytes).unwrap();
        for command in ["once", "run"] {
            world.run(&[command]).exits(1).says(&["state.db", word]);
        }
        assert!(fs::read(&file).unwrap() == bytes);
        for side in ["db-wal", "db-shm"] {
            let _ = fs::remove_file(file.with_extension(side));
        }
    }

    fs::write(&file, good).unwrap();
    let gate = Gate::new();
    world.add(task("Long"));
    world.model.script([say("Never heard.").held_by(&gate)]);
    let daemon = world.daemon();
    gate.wait();
    fs::write(&file, "").unwrap();
    daemon.wait().exits(1).says(&["state.db is damaged", "backup"]);
    assert_eq!(file.metadata().unwrap().len(), 0);
    assert!(world.processes().is_empty());
}

#[test]
#[ignore = "mounts a tmpfs, which needs user namespaces"]
fn a_disk_that_fills_up_during_a_run_loses_no_result() {
    let mut world = World::new(Board::Notion);
    let small = world.path("small");
    fs::create_dir_all(&small).unwrap();
    let small = small.display();
    world.allow_bash().configure(&format!("{{state_dir: {small}/state, disk: {{min_free: 1MB}}}}"));
    let card = world.add(task("Fill the disk"));
    world.model.script([
        bash(&format!("cat /dev/zero > {small}/fill")),
        journal("Filled", "Yes."),
        say("It is full."),
    ]);

    let script = format!(r#"mount -t tmpfs -o size=24m small {small} && "$0" once && "$0" runs"#);
    let args = ["-rm", "sh", "-c", &script, env!("CARGO_BIN_EXE_agent-worker")];
    Running::start(world.command("unshare").args(args)).wait().exits(0).says(&["its reserve", "done"]);

    assert_eq!((card.status().as_str(), world.entries().len()), ("Review", 1));
    assert_has(&card.report(), &["It is full."]);
}
