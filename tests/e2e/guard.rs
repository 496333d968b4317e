//! The git guard, and the flag for a commit that gets past it.

use crate::support::*;

const PAST_THE_GUARD: &str =
    "GIT_CONFIG_COUNT=0 git -c user.name=A -c user.email=a@example.invalid commit -q --allow-empty -m past";

/// The operator's identity comes from `GIT_CONFIG_*`, which the guard must keep.
fn world(runner: Runner) -> World {
    let mut world = World::on(runner, Board::Folder);
    world.allow_bash().set_env("GIT_CONFIG_COUNT", "2");
    world.set_env("GIT_CONFIG_KEY_0", "user.name").set_env("GIT_CONFIG_VALUE_0", "Operator");
    world.set_env("GIT_CONFIG_KEY_1", "user.email").set_env("GIT_CONFIG_VALUE_1", "o@example.invalid");
    world
}

pub fn no_spelling_of_push_commit_tag_or_stash_gets_through(runner: Runner) {
    let mut world = world(runner);
    let api = world.add_repo("api");
    world.configure_org("acme", "repos: {api: {isolation: none}}");
    world.configure("tasks: {setup: [git, commit, -q, --allow-empty, -m, setup]}");
    api.git(&["config", "remote.origin.pushurl", api.remote.to_str().unwrap()]);
    write_file(&world.site.path.join("README.md"), "The operator's own.");
    world.site.git(&["stash"]);
    let state = || [world.site.remote_refs(), api.remote_refs(), world.site.git(&["stash", "list"])];
    let before = state();
    let card = world.add(task("Push").repos(&["site", "api"]));
    let in_api = |rest: &str| format!("git -C {} {rest}", api.path.display());
    let refused = [
        "git push origin HEAD:new",
        "true && git push origin HEAD:new",
        "FOO=1 git push origin HEAD:new",
        "\"$(command -v git)\" push origin HEAD:new",
        "git -C . push origin HEAD:new",
        "git -c a.b=c push origin HEAD:new",
        "sh -c 'git push origin HEAD:new'",
        "echo 'git push origin HEAD:new' >push.sh; sh push.sh",
        "git push",
        "git push --no-verify origin HEAD:new",
        &format!("git push --no-verify {} HEAD:new", world.site.remote.display()),
        "git commit --allow-empty -m x",
        "sh -c 'git -C . commit --no-verify --allow-empty -m x'",
        "git tag v1",
        &format!(
            "git -c protocol.file.allow=always submodule -q add {} sub; git -C sub push origin HEAD:new",
            api.remote.display()
        ),
        "sh -c 'git stash pop'",
        "git -C . stash clear",
        &in_api("push --no-verify origin HEAD:new"),
        &in_api("commit --allow-empty -m x"),
    ];
    let allowed = "test -f sub/README.md && git fetch -q && git add push.sh && git reset -q --hard && git init -q inner && cd inner \
        && git commit -q --allow-empty -m x && git tag v1 && git init -q --bare far && git push -q far v1 \
        && git log --format='made by %an' && cd .. && rm -rf inner";
    let (steps, gate) = (refused.iter().chain([&allowed]).map(|command| bash(command)), Gate::new());
    world.model.script(steps.chain([journal("Tried", "All."), say("Done.").held_by(&gate)]));

    let once = world.spawn(&["once"]);
    gate.wait();
    [&world.site, &api].iter().for_each(|repo| drop(repo.git(&["commit", "--allow-empty", "-m", "mine"])));
    gate.open();
    once.wait().exits(0);

    let results = world.model.last_request().tool_results();
    for (command, result) in refused.iter().zip(&results) {
        assert!(result.contains("agent-worker: a session does not"), "{command}: {result}");
    }
    assert_has(&results[refused.len()], &["made by Operator"]);
    assert_eq!(state(), before);
    assert_eq!((world.site.git(&["tag"]).as_str(), card.status().as_str()), ("", "Review"));
    assert_eq!(git(world.last_run().workspace(), &["log", "-1", "--format=%s"]), "setup");
}

#[test]
fn a_sessions_commit_is_flagged_after_a_crash_and_a_persons_is_not() {
    let mut world = world(Runner::Claude);
    let (card, gate) = (world.add(task("Commit")), Gate::new());
    world.model.script([bash(PAST_THE_GUARD), say("Never heard.").held_by(&gate)]);
    let daemon = world.configure("tasks: {backoff: 0s}").daemon();
    gate.wait();
    daemon.kill();
    world.model.forget_scripts();
    world.model.script([journal("Done", "All."), say("Done.")]);

    world.once().exits(3);
    assert_has(&card.report(), &["Flagged: The session committed", "site went from commit"]);

    git(world.last_run().workspace(), &["commit", "--allow-empty", "-m", "by a person"]);
    card.move_to("Ready");
    world.model.forget_scripts();
    world.model.script([journal("Done", "Again."), say("Done.")]);
    world.once().exits(0);

    card.move_to("Ready");
    world.model.forget_scripts();
    world.model.script([bash(PAST_THE_GUARD), journal("Done", "Once more."), say("Done.")]);
    world.once().exits(3);
    assert_has(world.last_run().reason(), &["The session committed"]);
}

#[test]
fn a_git_that_would_ignore_the_guard_holds_all_tasks() {
    let world = World::new(Board::Folder);
    let card = world.add(task("Wait"));
    world.add_program("git", "echo git version 2.30.2");

    world.once().exits(1).says(&["2.30.2", "install git 2.31"]);

    assert_eq!((card.status().as_str(), world.runs().len()), ("Ready", 0));
}
