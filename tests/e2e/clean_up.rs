//! A Done card's clean-up never destroys the only copy of any work.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use crate::support::*;

/// Runs a session that does `script`. Returns its card and its worktree.
fn work(world: &mut World, script: &str) -> (Card, PathBuf) {
    world.allow_bash();
    let card = world.add(task("Work"));
    world.model.script([bash(script), journal("Worked", "Yes.")]);
    world.once().exits(0);
    (card, world.last_run().workspace().to_path_buf())
}

fn move_to(world: &World, card: &Card, stage: &str) {
    card.move_to(stage);
    world.once().exits(0);
}

fn shell(world: &World, script: &str) -> Finished {
    Running::start(world.command("sh").args(["-ec", script]).current_dir(&world.site.path)).wait()
}

#[test]
fn a_repository_in_an_ignored_or_a_tracked_folder_stays() {
    for folder in ["scratch", "docs"] {
        let mut world = World::new(Board::Folder);
        world.site.publish(".gitignore", "scratch/\n");
        world.site.publish("docs/index.md", "Docs\n");
        let commit = "git -c user.name=t -c user.email=t@example.com commit -qm Mine";
        let script = format!(
            "mkdir -p {folder} && cd {folder} && git init -q && echo mine >mine && git add mine && {commit}"
        );
        let (card, tree) = work(&mut world, &script);

        move_to(&world, &card, "Done");

        world.run(&["gc"]).exits(0).says(&["another repository", folder]);
        assert_eq!(git(&tree.join(folder), &["log", "--format=%s"]), "Mine");
        assert_eq!(read_file(&tree.join(folder).join("mine")), "mine\n");
    }
}

#[test]
fn only_files_of_setup_the_check_and_earlier_ignore_rules_are_dropped() {
    let mut world = World::new(Board::Folder);
    world.site.publish(".gitignore", "*.log\n");
    world.configure("tasks: {setup: [git, init, -q, vendor], check: [sh, -c, 'git init -q cache']}");
    let (card, tree) =
        work(&mut world, "echo found >findings.md; echo findings.md >>.gitignore; echo x >build.log");

    move_to(&world, &card, "Done");
    assert!(!tree.exists());
    move_to(&world, &card, "Ready");

    assert_eq!(read_file(&tree.join("findings.md")), "found\n");
    assert!(!tree.join("build.log").exists());
}

#[test]
fn edits_of_lfs_files_outlive_a_prune() {
    let mut world = World::new(Board::Folder);
    let track = "git lfs install --local; git lfs track '*.bin'; echo old | tee a.bin b.bin c.bin
                 git add .; git -c user.name=t -c user.email=t@example.com commit -qm LFS; git push -q";
    shell(&world, track).exits(0);
    let (card, tree) = work(&mut world, "echo more | tee -a a.bin; echo committed >b.bin");
    git(&tree, &["commit", "-qm", "B", "b.bin"]);
    let branch = git(&tree, &["branch", "--show-current"]);

    move_to(&world, &card, "Done");
    assert!(!tree.exists());
    shell(&world, &format!("git branch -D {branch}; git lfs prune; test -z \"$(grep -rl -e more -e committed .git/lfs/objects)\"")).exits(0);
    move_to(&world, &card, "Ready");

    assert_eq!(
        ["a.bin", "b.bin", "c.bin"].map(|name| read_file(&tree.join(name))),
        ["old\nmore\n", "committed\n", "old\n"]
    );
    assert_eq!(git(&tree, &["status", "--porcelain", "-uno"]), " M a.bin");
}

#[test]
fn a_large_file_is_kept_once_and_never_read_into_memory() {
    const SIZE: u64 = 40_000_000;
    let mut world = World::new(Board::Folder);
    let (card, tree) =
        work(&mut world, &format!("head -c {SIZE} /dev/urandom >big.bin; echo small >small.txt"));
    let bytes = fs::read(tree.join("big.bin")).unwrap();
    assert_has(&card.report(), &["big.bin"]);

    for _ in 0..2 {
        card.move_to("Done");
        // The limit on the heap holds for git too.
        shell(&world, &format!("ulimit -d 32000; {} gc", env!("CARGO_BIN_EXE_agent-worker"))).exits(0);
        assert!(!tree.exists());
        let folders = [world.state_dir().join("runs"), world.workspaces_dir(), world.site.path.clone()];
        let stored: u64 =
            folders.iter().flat_map(|folder| snapshot(folder).into_values()).map(|(size, _)| size).sum();
        assert!((SIZE..SIZE * 5 / 4).contains(&stored), "{stored}");
        world
            .run(&["diff", &world.last_run().id])
            .exits(0)
            .says(&["Too large for this patch: big.bin", "+small"]);

        move_to(&world, &card, "Ready");
        assert!(fs::read(tree.join("big.bin")).unwrap() == bytes);
    }
}

#[test]
fn nothing_is_removed_while_a_process_may_write_there() {
    let mut world = World::new(Board::Folder);
    let (card, tree) = work(&mut world, "echo early >log.txt");
    let log = fs::File::options().append(true).open(tree.join("log.txt")).unwrap();
    let mut writer = world
        .command("sh")
        .args(["-c", "read _; echo late"])
        .stdin(Stdio::piped())
        .stdout(log)
        .spawn()
        .unwrap();

    move_to(&world, &card, "Done");
    world.run(&["gc"]).exits(0).says(&["in use"]);
    world.run(&["gc", "--discard"]).exits(1).says(&["in use"]);
    writer.wait().unwrap();
    world.once().exits(0);

    assert!(!tree.exists());
    world.run(&["diff", &world.last_run().id]).exits(0).says(&["+early", "+late"]);
}
