//! Tests of preparing a workspace.

use std::time::Duration;

use super::scene::{LIMIT, Scene};
use crate::services::workspace::PrepareError;

const TREE: &str = "w/acme/t/site";
const PUSH: &str = "echo two >a; git commit -qam two; git push -q";

#[tokio::test]
async fn work_starts_from_the_fresh_default_branch_and_the_checkout_stays() {
    let scene = Scene::new("").await;
    scene.sh("colleague", PUSH).await;
    let mess =
        "git remote set-head origin -d; git switch -qc mine; echo x >a; git stash -q; echo y >b; git add b
                git worktree add -q ../../unplugged; rm -r ../../unplugged";
    scene.sh("acme/site", mess).await;
    let state = "cksum .git/index .git/HEAD .git/config a b; git stash list; ls .git/worktrees/unplugged; git rev-parse trunk";
    let before = scene.sh("acme/site", state).await;
    let (workspace, notes) = scene.prepare(&["site"]).await.unwrap();
    assert_eq!((workspace.trees[0].base.as_deref(), notes.len()), (Some("origin/trunk"), 0));
    assert_eq!(
        scene.sh(TREE, "cat a; git branch --show-current").await,
        format!("two\n{}", workspace.trees[0].branch.as_ref().unwrap())
    );
    assert!(scene.changes(&workspace).await.is_empty());
    assert_eq!(scene.sh("acme/site", state).await, before);
}

#[tokio::test]
async fn the_base_may_be_a_branch_a_tag_or_head() {
    for (base, expected) in [("next", "two"), ("origin/next", "two"), ("v2", "two"), ("HEAD", "one")] {
        let scene = Scene::new(&format!("base: {base}")).await;
        scene.sh("colleague", "git switch -qc next; echo two >a; git commit -qam two; git tag v2; git push -q origin next v2").await;
        assert!(scene.prepare(&["site"]).await.unwrap().1.is_empty());
        assert_eq!(scene.sh(TREE, "cat a").await, expected, "{base}");
    }
    let error = Scene::new("base: nope").await.prepare(&["site"]).await.unwrap_err();
    assert!(error.to_string().contains("correct `tasks.base`"), "{error}");
}

#[tokio::test]
async fn a_failed_fetch_and_a_missing_copy_are_notes() {
    let scene = Scene::new("copy: [.env]").await;
    scene.sh("", "rm -rf site.git").await;
    let (_, notes) = scene.prepare(&["site"]).await.unwrap();
    assert!(notes[0].contains("could not fetch site") && notes[0].ends_with("origin/trunk"), "{notes:?}");
    assert!(notes[1].contains("`.env` was not copied"));
}

#[tokio::test]
async fn setup_runs_until_it_has_succeeded_once() {
    let scene = Scene::new("setup: [[sh, -c, 'echo $AGENT_WORKER_BASE >>../ran; cat ../go']]").await;
    let error = scene.prepare(&["site"]).await.unwrap_err();
    assert!(
        matches!(&error, PrepareError::Setup(why) if why.contains("code 1") && why.contains("No such file")),
        "{error}"
    );
    scene.sh(TREE, "touch ../go; echo work >a").await;
    assert_eq!(scene.prepare(&["site"]).await, scene.prepare(&["site"]).await);
    assert_eq!(scene.sh(TREE, "cat ../ran a").await, "origin/trunk\norigin/trunk\nwork");
}

#[tokio::test]
async fn a_deleted_folder_comes_back_with_its_commits() {
    let scene = Scene::new("setup: [touch, ready]").await;
    scene.prepare(&["site"]).await.unwrap();
    scene.sh(TREE, "echo mine >b; git commit -qam mine").await;
    scene.sh("colleague", PUSH).await;
    for gone in [TREE, "w"] {
        scene.sh("", &format!("rm -rf {gone}")).await;
        let (workspace, notes) = scene.prepare(&["site"]).await.unwrap();
        assert!(notes[0].contains("was gone"));
        assert_eq!(scene.changes(&workspace).await, ["b (+1 -1)", "ready (new, +0)"]);
    }
}

#[tokio::test]
async fn work_survives_a_checkout_that_was_cloned_again() {
    let scene = Scene::new("").await;
    scene.prepare(&["site"]).await.unwrap();
    scene.sh("", "echo work >w/acme/t/site/a; rm -rf acme/site; git clone -q site.git acme/site").await;
    scene
        .plan("other", &["site"])
        .prepare(&scene.org, &scene.vars, LIMIT, &Default::default())
        .await
        .unwrap();
    assert!(scene.prepare(&["site"]).await.unwrap().1[0].contains("site.kept-1"));
    assert_eq!(scene.sh(TREE, "cat a ../site.kept-1/a").await, "one\nwork");
}

#[tokio::test]
async fn a_preparation_that_was_cut_short_is_finished_by_the_next() {
    let scene = Scene::new("").await;
    scene.sh("acme/site", "git remote remove origin").await;
    for step in 0..25 {
        let plan = scene.plan(&format!("t{step}"), &["site"]);
        let (mut cut_short, mut workspace) = (plan.clone(), plan);
        let _ = tokio::time::timeout(
            Duration::from_millis(step * 2),
            cut_short.prepare(&scene.org, &scene.vars, LIMIT, &Default::default()),
        )
        .await;
        workspace.prepare(&scene.org, &scene.vars, LIMIT, &Default::default()).await.unwrap();
        assert_eq!(workspace.trees[0].base.as_deref(), Some("trunk"));
        assert_eq!(scene.sh(&format!("w/acme/t{step}/site"), "git status --short; cat c").await, "one");
    }
}

#[tokio::test]
async fn tasks_on_one_repository_can_be_prepared_at_once() {
    let scene = Scene::new("").await;
    scene.sh("colleague", PUSH).await;
    let mut plans: Vec<_> = (0..6).map(|id| scene.plan(&id.to_string(), &["site"])).collect();
    let stop = Default::default();
    let all = plans.iter_mut().map(|plan| plan.prepare(&scene.org, &scene.vars, LIMIT, &stop));
    assert_eq!(futures_util::future::join_all(all).await, vec![Ok(Vec::new()); 6]);
}

#[tokio::test]
async fn a_worktree_follows_a_checkout_that_was_moved() {
    let mut scene = Scene::new("").await;
    scene.prepare(&["site"]).await.unwrap();
    scene.sh("", "echo work >w/acme/t/site/a; mkdir moved; mv acme/site moved").await;
    scene.org.folders = vec![scene.path("moved")];
    let (workspace, _) = scene.prepare(&["site"]).await.unwrap();
    assert_eq!(scene.changes(&workspace).await, ["a (+1 -1)"]);
}
