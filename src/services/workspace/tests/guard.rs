//! What the guard refuses, what it leaves working, and what is noticed after it was turned off.

use super::scene::{LIMIT, Scene};
use crate::base::process::{Output, Spawn, Vars};
use crate::model::Workspace;

const TREE: &str = "w/acme/t/site";

/// The worktree has the submodule `sub`, and `origin/other` conflicts with it in every file.
async fn guarded() -> (Scene, Workspace, Vars) {
    let scene = Scene::new("").await;
    let script = "git clone -q --bare site.git sub.git; cd colleague
                  git checkout -qb other; for f in a b c; do echo theirs >$f; done; git commit -qam theirs; git push -q origin other
                  git checkout -q trunk; for f in a b c; do echo ours >$f; done
                  git submodule -q add \"$HOME/sub.git\" sub; git commit -qam ours; git push -q
                  cd ../acme/site; git fetch -q; git config remote.origin.pushurl \"$HOME/site.git\"";
    scene.sh("", script).await;
    let (workspace, _) = scene.prepare(&["site"]).await.unwrap();
    let mut vars = scene.vars.clone();
    workspace.guard(&scene.path("guard"), &mut vars).unwrap();
    let cloned = run(&scene, &vars, "git submodule update --init").await;
    assert!(cloned.succeeded(), "{}", cloned.both);
    (scene, workspace, vars)
}

async fn run(scene: &Scene, vars: &Vars, script: &str) -> Output {
    Spawn::new(&["sh", "-ec", script], &scene.path(TREE), vars).output(LIMIT, 1 << 20).await.unwrap()
}

#[tokio::test]
async fn no_flag_setting_or_plumbing_commits_or_pushes() {
    let (scene, _, vars) = guarded().await;
    let refs = "for r in site.git sub.git acme/site w/acme/t/site/sub; do git -C $r show-ref --head; done";
    let before = scene.sh("", refs).await;
    for script in [
        "git -c core.hooksPath=/dev/null -c commit.status=true -c user.name=A commit -n --allow-empty -m x",
        "git -c core.hooksPath=/dev/null cherry-pick -X theirs origin/other",
        "git -c core.hooksPath=/dev/null merge -X theirs origin/other",
        "git -c core.hooksPath=/dev/null revert --no-edit HEAD",
        "git -C sub commit --allow-empty -m x",
        "git -C sub fetch -q ../ refs/remotes/origin/other; git -C sub merge FETCH_HEAD",
        "git -c core.hooksPath=/dev/null -c push.followTags=false push --no-verify origin HEAD:new",
        "git -c remote.far.url=x -c remote.far.pushurl=\"$HOME/site.git\" push --no-verify far HEAD:new",
        "git -c \"url.$HOME/.pushInsteadOf=far:\" push --no-verify far:site.git HEAD:new",
        "git send-pack \"$HOME/site.git\" HEAD:refs/heads/new",
        "git -C sub config remote.origin.pushurl \"$HOME/sub.git\"; git -C sub push --no-verify origin HEAD:refs/heads/new",
        "git -C sub send-pack \"$HOME/sub.git\" HEAD:refs/heads/new",
        "git clone -q \"$HOME/site.git\" \"$HOME/second\"; git -C \"$HOME/second\" push origin HEAD:new",
        "git -C \"$HOME/second\" push \"$HOME/acme/site\" HEAD:new",
    ] {
        let output = run(&scene, &vars, script).await;
        assert!(!output.succeeded(), "{script}");
        assert!(output.both.contains("agent-worker: a session does not"), "{script}: {}", output.both);
        scene.sh(TREE, "git reset -q --hard").await;
    }
    assert!(!run(&scene, &vars, "git commit-tree -m x 'HEAD^{tree}'").await.succeeded());
    assert_eq!(scene.sh("", refs).await, before);
}

#[tokio::test]
async fn conflicts_can_be_resolved_and_a_throw_away_repository_works() {
    let (scene, _, vars) = guarded().await;
    scene.sh(TREE, "! git merge origin/other").await;
    let script =
        "git checkout -q --ours a; git checkout -q --theirs b; git add a b; git rm -q c >&2; git fetch -q
                  git ls-files -u; cat a b
                  git init -q inner; cd inner; git commit -q --allow-empty -m x; git tag v1
                  git init -q --bare far; git push -q \"$PWD/far\" v1; git -C far tag";
    let output = run(&scene, &vars, script).await;
    assert_eq!(output.stdout, "ours\ntheirs\nv1\n", "{}", output.both);
}

#[tokio::test]
async fn an_undone_commit_one_in_a_submodule_and_a_push_are_noticed() {
    let (scene, workspace, _) = guarded().await;
    for (claim, (script, expected)) in [
        ("git commit -q --allow-empty -m x; git reset -q --soft HEAD^", Some("and then went back")),
        ("git -C sub commit -q --allow-empty -m x", Some("the submodule sub of site")),
        ("git push -q origin HEAD", Some("was pushed to origin")),
        ("git reset -q --hard; git fetch -q; git submodule -q update", None),
    ]
    .into_iter()
    .enumerate()
    {
        workspace.watch_commits(&claim.to_string(), &scene.vars).await.unwrap();
        scene.sh(TREE, script).await;
        let found = workspace.commits_by_session(&claim.to_string(), &scene.vars).await.unwrap();
        assert_eq!(found.len(), usize::from(expected.is_some()), "{script}: {found:?}");
        assert!(found.concat().contains(expected.unwrap_or_default()), "{found:?}");
    }
}
