//! A task follows its base, and starts on top of its blockers' work.

use crate::support::*;

fn again(world: &World, card: &Card, steps: impl IntoIterator<Item = Reply>) -> Finished {
    world.model.forget_scripts();
    world.model.script(steps.into_iter().chain([journal("Again", "Done again."), say("Done again.")]));
    card.move_to("Ready");
    world.once()
}

#[test]
fn a_task_that_is_ready_again_gets_what_a_colleague_pushed() {
    let mut world = World::for_merging(Board::Folder);
    let setups = world.path("setups");
    write_file(&world.site.path.join(".env"), "PORT=1\n");
    world
        .allow_bash()
        .configure(&format!("tasks: {{copy: [.env], setup: [sh, -c, 'echo x >> {}']}}", setups.display()));
    let card = world.add(task("Any task"));
    world.once().exits(0);
    let first = world.last_run();
    world.colleague_pushes("main", "news.txt", "fresh news\n");

    again(&world, &card, [bash("cat news.txt .env")]).exits(0);

    assert_has(
        &world.model.last_request().everything(),
        &["fresh news", "PORT=1", "has moved", "Change news.txt"],
    );
    assert_eq!(world.patched("last"), [DEFAULT_FILE]);
    assert_eq!(
        git(first.workspace(), &["rev-parse", "HEAD"]),
        git(&world.site.remote, &["rev-parse", "main"])
    );
    assert_eq!(read_file(&setups), "x\nx\n");

    // A person edits, commits and rebases by hand.
    world.colleague_pushes("main", "later.txt", "later\n");
    write_file(&first.workspace().join("mine.txt"), "mine\n");
    git(first.workspace(), &["add", "mine.txt"]);
    git(first.workspace(), &["commit", "-q", "-m", "Mine"]);
    git(first.workspace(), &["pull", "-q", "--rebase", "origin", "main"]);
    assert_eq!(world.patched(&card.id), ["mine.txt", DEFAULT_FILE]);
    assert_eq!(world.patched(&first.id), [DEFAULT_FILE]);
}

#[test]
fn a_conflict_goes_to_the_session_and_markers_that_remain_flag_the_run() {
    let mut world = World::for_merging(Board::Folder);
    world.allow_bash();
    let card = world.add(task("Any task"));
    world.once().exits(0);
    world.colleague_pushes("main", DEFAULT_FILE, "theirs\n");

    again(&world, &card, []).exits(3);

    assert_has(card.notes().last().unwrap(), &["Flagged: Conflict markers remain in result.txt"]);
    assert_has(&world.model.last_request().everything(), &["Resolve them first"]);
    world.run(&["accept", "--force", &card.id]).exits(1).says(&["conflict markers"]);

    again(&world, &card, [bash("echo both > result.txt && git add result.txt")]).exits(0);
    assert_has(&world.run(&["diff", &card.id]).stdout, &["-theirs\n+both"]);
}

#[test]
fn work_that_has_landed_is_not_carried_again_even_if_it_was_changed_since() {
    let world = World::for_merging(Board::Folder);
    let card = world.add(task("Any task"));
    world.once().exits(0);
    world.colleague_pushes("main", DEFAULT_FILE, "done\n");
    world.colleague_pushes("main", DEFAULT_FILE, "done better\n");

    again(&world, &card, [write("more.txt", "more\n")]).exits(0);

    assert_eq!(world.patched("last"), ["more.txt"]);
    assert_eq!(read_file(&world.last_run().workspace().join(DEFAULT_FILE)), "done better\n");
}

#[test]
fn a_published_branch_is_never_rewritten() {
    let world = World::for_merging(Board::Folder);
    let (card, remote) = (world.add(task("Any task")), &world.site.remote);
    world.once().exits(0);
    world.run(&["publish", &card.id]).exits(0).says(&["Pushed agent/"]);
    let branch = git(world.last_run().workspace(), &["branch", "--show-current"]);
    world.colleague_pushes(&branch, "review.txt", "a fix\n");
    world.colleague_pushes("main", "news.txt", "news\n");
    let pushed = git(remote, &["rev-parse", &branch]);

    again(&world, &card, [write("more.txt", "more\n")]).exits(0);

    assert_eq!(git(remote, &["rev-parse", &branch]), pushed);
    assert_eq!(world.patched("last"), ["more.txt", DEFAULT_FILE, "review.txt"]);
    world.run(&["publish", &card.id]).exits(0);
    let parents = git(remote, &["log", "-1", "--format=%P", &branch]);
    assert_eq!(parents, format!("{pushed} {}", git(remote, &["rev-parse", "main"])));
    assert_eq!(git(world.last_run().workspace(), &["status", "--porcelain"]), "");
}

fn chain(world: &World) -> [Card; 3] {
    let step = |name: &str, from: &str| {
        let copy = bash(&format!("(cat {from}; echo {name}) > {name}.txt"));
        world.model.script_for(
            &format!("cue-{name}"),
            [copy, journal(name, name), say(&format!("Summary of {name}."))],
        );
        task(&format!("Task {name}")).body(&format!("cue-{name}"))
    };
    let a = world.add(step("a", "README.md"));
    let b = world.add(step("b", "a.txt").blocked_by(&a));
    let c = world.add(step("c", "b.txt").blocked_by(&b));
    [a, b, c]
}

#[test]
fn a_stacked_chain_reaches_review_unattended_and_lands_in_order() {
    let mut world = World::for_merging(Board::Folder);
    world.allow_bash().configure("tasks: {stack: true}");
    let [a, b, c] = chain(&world);
    let worker = world.spawn(&["run"]);
    c.wait_for_status("Review");

    assert_eq!([&a, &b, &c].map(|card| world.patched(&card.id)), [["a.txt"], ["b.txt"], ["c.txt"]]);
    assert_has(&world.model.last_request().prompt(), &["Task b", "Summary of b."]);
    assert_has(&c.report(), &["on top of the work of \"Task b\""]);
    world.run(&["accept", &b.id]).exits(1).says(&["only after", "Task a"]);
    world.run(&["publish", &b.id]).exits(1).says(&[&format!("`publish {}` first", a.id)]);

    world.run(&["accept", &a.id, &b.id, &c.id]).exits(0);

    assert_eq!(world.site.git(&["log", "--format=%s"]), "Task c\nTask b\nTask a\nREADME.md");
    assert_eq!(read_file(&world.site.path.join("c.txt")), "# A repository\na\nb\nc\n");
    assert_eq!([a, b, c].map(|card| card.status()), ["Done"; 3]);
    worker.kill();
}

#[test]
fn a_reworked_blocker_marks_its_dependent_and_no_snapshot_is_pushed() {
    let mut world = World::for_merging(Board::Folder);
    world.allow_bash().configure("tasks: {stack: true}");
    let [a, b, c] = chain(&world);
    c.move_to("Not started");
    world.once().exits(0);
    world.once().exits(0);

    again(&world, &a, [write("extra.txt", "extra\n")]).exits(0);

    assert_has(b.notes().last().unwrap(), &["Out of date", "Task a"]);
    again(&world, &b, [bash("cat extra.txt")]).exits(0);
    assert_eq!(world.patched(&b.id), ["b.txt"]);
    [&a, &b].iter().for_each(|card| drop(world.run(&["publish", &card.id]).exits(0)));
    let branch = git(world.last_run().workspace(), &["branch", "--show-current"]);
    assert_eq!(git(&world.site.remote, &["log", "--format=%s", &branch]), "Task b\nTask a\nREADME.md");
    assert_eq!(git(&world.site.remote, &["show", "--format=", "--name-only", &branch]), "b.txt");
}

#[test]
fn a_done_blockers_work_is_used_and_listed_until_it_is_discarded() {
    let mut world = World::for_merging(Board::Folder);
    world.allow_bash();
    let [a, b, _] = chain(&world);
    world.once().exits(0);
    let removed = world.last_run().workspace().to_path_buf();
    a.move_to("Done");

    world.once().exits(0);

    assert!(!removed.exists());
    assert_eq!(read_file(&world.last_run().workspace().join("b.txt")), "# A repository\na\nb\n");
    for command in ["status", "digest", "gc"] {
        world.run(&[command]).says(&["not merged", "Task a"]);
    }
    Terminal::start(&world, &["gc", "--discard"])
        .shows("Discard it?")
        .press("n\n")
        .shows("Nothing was discarded")
        .exits(0);
    Terminal::start(&world, &["gc", "--discard"]).shows("Discard it?").press("y\n").exits(0);
    assert_eq!(world.json("status")["not_merged"], serde_json::json!([]));
    again(&world, &b, []).exits(0);
    assert_has(b.notes().last().unwrap(), &["without the work of \"Task a\"", "discarded"]);
}

#[test]
fn an_aborted_merge_reverts_nothing_of_the_base() {
    let world = World::for_merging(Board::Folder);
    let lines = |first: &str, last: &str| format!("{first}\n{}{last}\n", "same\n".repeat(9));
    world.site.publish("list", lines("old", "old"));
    let card = world.add(task("Any task"));
    world.once().exits(0);
    let workspace = world.last_run().workspace().to_path_buf();
    write_file(&workspace.join("list"), lines("ours", "old"));
    world.run(&["publish", &card.id]).exits(0);
    world.colleague_pushes("main", "list", &lines("old", "theirs"));
    again(&world, &card, []).exits(0);

    git(&workspace, &["merge", "--abort"]);
    world.run(&["accept", &card.id]).exits(0);

    assert_eq!(read_file(&world.site.path.join("list")), lines("ours", "theirs"));
}

#[test]
fn what_a_person_takes_off_a_published_branch_stays_off() {
    let world = World::for_merging(Board::Folder);
    let (card, remote) = (world.add(task("Any task")), &world.site.remote);
    world.once().exits(0);
    let workspace = world.last_run().workspace().to_path_buf();
    let branch = git(&workspace, &["branch", "--show-current"]);
    let published = || {
        world.run(&["publish", &card.id]).exits(0);
        git(remote, &["ls-tree", "--name-only", &branch])
    };
    write_file(&workspace.join("extra"), "extra\n");
    assert_eq!(published(), "README.md\nextra\nresult.txt");

    git(&workspace, &["rm", "-q", "extra"]);
    git(&workspace, &["commit", "-q", "--amend", "--no-edit"]);
    assert_eq!(published(), "README.md\nresult.txt");

    world.colleague_pushes(&branch, "slip", "slip\n");
    assert_eq!(published(), "README.md\nresult.txt\nslip");
    git(remote, &["update-ref", &format!("refs/heads/{branch}"), &format!("{branch}~")]);
    assert_eq!(published(), "README.md\nresult.txt");
}

#[test]
fn a_deletion_after_a_squash_and_a_file_added_by_force_are_both_work() {
    let world = World::for_merging(Board::Folder);
    world.site.publish(".gitignore", "*.log\n");
    let card = world.add(task("Any task"));
    world.once().exits(0);
    let workspace = world.last_run().workspace().to_path_buf();
    world.run(&["publish", &card.id]).exits(0);
    std::fs::remove_file(workspace.join(DEFAULT_FILE)).unwrap();
    write_file(&workspace.join("kept.log"), "kept\n");
    git(&workspace, &["add", "--force", "kept.log"]);
    world.colleague_pushes("main", DEFAULT_FILE, "done\n");

    again(&world, &card, []).exits(0);

    assert_eq!(world.patched(&card.id), ["kept.log", DEFAULT_FILE]);
}

#[test]
fn a_conflict_without_markers_that_is_left_alone_flags_the_run() {
    let world = World::for_merging(Board::Folder);
    let card = world.add(task("Any task"));
    world.once().exits(0);
    std::fs::remove_file(world.last_run().workspace().join("README.md")).unwrap();
    world.colleague_pushes("main", "README.md", "edited\n");

    again(&world, &card, []).exits(3);

    assert_has(world.last_run().reason(), &["A conflict in README.md was left as it was"]);
}
