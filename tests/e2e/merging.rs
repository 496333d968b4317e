//! `accept` and `publish`.

use crate::support::*;

on_both_boards!(five_tasks_are_on_the_remotes_main_after_one_command);

fn five_tasks_are_on_the_remotes_main_after_one_command(board: Board) {
    let mut world = World::for_merging(board);
    write_file(&world.site.path.join(".env"), "PORT=1\n");
    world.configure("{max_sessions: 5, tasks: {copy: [.env], check: [test, -f, README.md]}}");
    let cards = ["a", "b", "c", "d", "e"].map(|name| world.task_that_writes(name, name));
    while cards.iter().any(|card| card.status() == "Ready") {
        world.once().exits(0);
    }
    world.colleague_pushes("main", "news.txt", "news\n");
    write_file(&world.site.path.join("README.md"), "uncommitted\n");
    let command = [vec!["accept", "--push"], cards.iter().map(|card| &*card.id).collect()].concat();

    world.run(&command).exits(0);

    let remote = &world.site.remote;
    assert_eq!(git(remote, &["ls-tree", "--name-only", "main"]), "README.md\na\nb\nc\nd\ne\nnews.txt");
    assert_eq!(git(remote, &["rev-list", "--count", "main"]), "7");
    assert_eq!(world.site.git(&["status", "--porcelain"]), " M README.md\n?? .env");
    assert!(cards.iter().all(|card| card.status() == "Done"));
    assert_eq!(world.run(&["gc", "--json"]).exits(0).stdout.matches("\"not_merged\": true").count(), 0);
    assert!(world.runs().iter().all(|run| !run.workspace().exists()));

    let refs = world.site.remote_refs();
    world.run(&command[..3]).exits(0).says(&["already"]);
    assert_eq!(world.site.remote_refs(), refs);
}

#[test]
fn a_refusal_changes_nothing_and_the_other_tasks_go_on() {
    let mut world = World::for_merging(Board::Folder);
    world.configure(
        "{max_sessions: 4, tasks: {check: [sh, -c, '! { test -f breaks && test -f news.txt; }']}}",
    );
    let names = ["news.txt", "breaks", "dirty", "fine"];
    let [conflicts, breaks, dirty, fine] = names.map(|name| world.task_that_writes(name, name));
    while fine.status() == "Ready" {
        world.once().exits(0);
    }
    world.colleague_pushes("main", "news.txt", "news\n");
    write_file(&world.site.path.join("dirty"), "the operator's\n");
    let states = || {
        let of_run = |run: &Run| {
            (
                git(run.workspace(), &["status", "-b", "--porcelain=2"]),
                run.workspace().join("news.txt").exists(),
            )
        };
        Vec::from_iter(world.runs().iter().filter(|run| run.title != "Add fine").map(of_run))
    };
    let before = states();

    let accepted = world.run(&["accept", &conflicts.id, &breaks.id, &dirty.id, &fine.id]).exits(1);

    accepted.says(&[
        "conflicts with origin/main",
        "the check of site",
        "`dirty` has uncommitted changes",
        "Accepted \"Add fine\"",
    ]);
    assert_eq!(
        [conflicts, breaks, dirty, fine].map(|card| card.status()),
        ["Review", "Review", "Review", "Done"]
    );
    assert_eq!(states(), before);
    assert_eq!(world.site.git(&["log", "--format=%s"]), "Add fine\nChange news.txt\nREADME.md");
    assert_eq!(read_file(&world.site.path.join("dirty")), "the operator's\n");
}

#[test]
fn a_push_sends_only_accepted_work_and_later_tasks_build_on_what_is_not_pushed() {
    let world = World::for_merging(Board::Folder);
    let first = world.task_that_writes("first", "first");
    world.once().exits(0);
    world.run(&["accept", &first.id]).exits(0).says(&["not pushed"]);
    let second = world.task_that_writes("second", "second");
    world.once().exits(0);
    assert!(world.last_run().workspace().join("first").exists());
    assert_eq!(world.patched(&second.id), ["second"]);
    world.run(&["publish", &second.id]).exits(1).says(&["accepted work"]);

    world.site.git(&["commit", "-q", "--allow-empty", "-m", "Private"]);
    world.run(&["accept", "--push", &second.id]).exits(1).says(&["your own unpushed commits"]);
    world.site.git(&["reset", "-q", "HEAD~"]);
    let hook = world.site.remote.join("hooks/pre-receive");
    std::fs::create_dir_all(hook.parent().unwrap()).unwrap();
    std::fs::rename(world.add_program("refuse", "echo protected branch; exit 1"), &hook).unwrap();
    world.run(&["accept", "--push", &second.id]).exits(1).says(&["protected branch"]);
    assert_eq!(
        (second.status(), world.site.git(&["log", "-1", "--format=%s"])),
        ("Review".into(), "Add first".into())
    );

    std::fs::remove_file(hook).unwrap();
    world.run(&["accept", "--push", &second.id]).exits(0);
    assert_eq!(git(&world.site.remote, &["ls-tree", "--name-only", "main"]), "README.md\nfirst\nsecond");
}

#[test]
fn accept_is_safe_to_run_again_after_a_kill_and_after_the_workspace_was_removed() {
    let world = World::for_merging(Board::Folder);
    let card = world.add(task("Any task"));
    world.once().exits(0);
    card.move_to("Done");
    world.run(&["gc"]).exits(0).says(&["not merged"]);
    let (hook, pushed) = (world.site.remote.join("hooks/post-receive"), world.path("pushed"));
    std::fs::create_dir_all(hook.parent().unwrap()).unwrap();
    std::fs::rename(world.add_program("hang", &format!("touch {}; sleep 600", pushed.display())), &hook)
        .unwrap();
    let accepting = world.spawn(&["accept", "--push", &card.id]);
    wait_until("the push", || pushed.exists());
    accepting.kill();
    std::fs::remove_file(hook).unwrap();

    world.run(&["accept", "--push", &card.id]).exits(0);

    assert_eq!(git(&world.site.remote, &["log", "--format=%s", "main"]), "Any task\nREADME.md");
    assert_eq!(read_file(&world.site.path.join(DEFAULT_FILE)), "done\n");
    assert_lacks(&world.run(&["status"]).stdout, &["not merged"]);
}

#[test]
fn a_session_cannot_land_its_work_and_a_flagged_task_needs_force() {
    let mut world = World::for_merging(Board::Folder);
    world.allow_bash();
    let (card, binary) = (world.add(task("Any task")), env!("CARGO_BIN_EXE_agent-worker"));
    world.model.script([bash(&format!("echo x > x; {binary} accept last; {binary} publish last"))]);
    world.once().exits(3);

    let results = world.model.last_request().tool_results().concat();
    assert_has(&results, &["`accept` is for a person", "`publish` is for a person"]);
    for command in ["accept", "publish"] {
        world.run(&[command, &card.id]).exits(1).says(&["it is flagged", "--force"]);
    }
    world.run(&["accept", "--force", &card.id]).exits(0);
    assert!(world.site.path.join("x").exists());
}

#[test]
fn hooks_run_unless_the_task_is_sandboxed() {
    let mut world = World::for_merging(Board::Folder);
    let card = world.add(task("Any task"));
    world.once().exits(0);
    let hooks = world.add_program("pre-commit", "echo no such commits; exit 1");
    world.site.git(&["config", "core.hooksPath", hooks.parent().unwrap().to_str().unwrap()]);

    world.run(&["publish", &card.id]).exits(1).says(&["pre-commit hook", "no such commits"]);
    world.configure("tasks: {sandbox: true}");
    world.run(&["publish", &card.id]).exits(0);
}

#[test]
fn after_publishes_one_pull_request_for_each_task_and_accept_merges_them() {
    let mut world = World::for_merging(Board::Folder);
    let project = gitea::Project::of(&world.site.path);
    world
        .configure_org("acme", &project.settings())
        .configure("tasks: {stack: true, after: [agent-worker, publish]}");
    world.set_env("FORGE_TOKEN", project.token());
    project.api(gitea::OWNER, "POST", "/issues", serde_json::json!({"title": "Unrelated"}));
    let first = world.add(task("Fixes #1 for @owner"));
    world.once().exits(0);
    world.model.script_for("cue-second", [write("second", "second"), journal("Second", "Written.")]);
    let second = world.add(task("Second").body("cue-second").blocked_by(&first));
    world.once().exits(0);

    let (lower, upper) = (project.pull(2), project.pull(3));
    assert_eq!(upper["base"]["ref"], lower["head"]["ref"]);
    assert_has(second.notes().last().unwrap(), &[upper["html_url"].as_str().unwrap()]);
    assert_eq!(world.json("runs")[0]["pull_requests"][0]["url"], upper["html_url"]);
    world.run(&["publish", &first.id]).exits(0).says(&["Updated the pull request"]);

    world.run(&["accept", &first.id, &second.id]).exits(0);

    assert!(project.pulls().iter().all(|pull| pull["merged"] == true) && project.pulls().len() == 2);
    assert_eq!(world.site.git(&["ls-files"]), "README.md\nresult.txt\nsecond");
    assert_eq!([first.status(), second.status()], ["Done"; 2]);
    assert_eq!(project.api(gitea::OWNER, "GET", "/issues/1", serde_json::Value::Null)["state"], "open");
}

#[test]
fn a_failure_of_after_raises_an_alert_until_a_person_has_published() {
    let mut world = World::for_merging(Board::Folder);
    world.configure("tasks: {after: [agent-worker, publish]}");
    world.site.git(&["remote", "set-url", "--push", "origin", "/nowhere"]);
    let card = world.add(task("Any task"));
    world.once().exits(0);

    assert_has(&world.alerts().concat(), &["Any task", "`after` failed"]);
    world.site.git(&["config", "--unset", "remote.origin.pushurl"]);
    world.run(&["publish", &card.id]).exits(0);
    assert_eq!(world.alerts(), [""; 0]);
}

#[test]
fn accept_waits_for_a_rebase_and_lands_again_what_a_reset_took_away() {
    let world = World::for_merging(Board::Folder);
    let card = world.add(task("Any task"));
    world.once().exits(0);
    world.site.git(&["-c", "sequence.editor=sed -i s/pick/edit/", "rebase", "-q", "-i", "--root"]);
    world.run(&["accept", &card.id]).exits(1).says(&["is being rebased"]);
    world.site.git(&["rebase", "--abort"]);

    world.run(&["accept", &card.id]).exits(0);
    world.site.git(&["reset", "-q", "--hard", "origin/main"]);
    world.run(&["accept", &card.id]).exits(0);

    assert!(world.site.path.join(DEFAULT_FILE).exists());
}

#[test]
fn publish_refuses_a_commit_that_holds_a_copied_file() {
    let mut world = World::for_merging(Board::Folder);
    write_file(&world.site.path.join(".env"), "PORT=1\n");
    world.configure("tasks: {copy: [.env]}");
    let (card, refs) = (world.add(task("Any task")), world.site.remote_refs());
    world.once().exits(0);
    git(world.last_run().workspace(), &["add", "--all"]);
    git(world.last_run().workspace(), &["commit", "-q", "-m", "By hand"]);

    world.run(&["publish", &card.id]).exits(1).says(&["`copy` brought"]);

    assert_eq!(world.site.remote_refs(), refs);
}

#[test]
fn after_needs_no_board_token_and_a_publish_that_a_crash_cut_off_is_run_again() {
    let mut world = World::for_merging(Board::Notion);
    world.configure("tasks: {after: [agent-worker, publish]}");
    let started = world.path("started");
    let hook = world
        .add_program("pre-push", &format!("test -e {0} || {{ touch {0}; sleep 600; }}", started.display()));
    world.site.git(&["config", "core.hooksPath", hook.parent().unwrap().to_str().unwrap()]);
    let card = world.add(task("Any task"));
    let worker = world.spawn(&["once"]);
    wait_until("the push", || started.exists());
    worker.kill();

    world.once().exits(0);

    assert_has(card.notes().last().unwrap(), &["Pushed agent/"]);
    world.configure("tasks: {after: [agent-worker, accept, --push]}");
    card.move_to("Ready");
    world.once();
    assert_eq!(card.status(), "Done");
}
