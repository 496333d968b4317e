//! Tests with what real repositories have: clashing branches, filters, unusual clones and failing remotes.

use std::time::Duration;

use super::scene::{LIMIT, Scene};
use crate::services::workspace::PrepareError;
use crate::services::workspace::git::Git;
use crate::services::workspace::interface::{GitWorkspaces, Workspaces};

const TREE: &str = "w/acme/t/site";

/// Edits `a`, and finds the edit in the changes and after a clean-up.
async fn assert_works(scene: &Scene, case: &str) {
    let (mut workspace, notes) = scene.prepare(&["site"]).await.expect(case);
    assert_eq!(notes, [""; 0], "{case}");
    let mut session = scene.vars.clone();
    workspace.trees[0].export(&mut session);
    let status = Git::new(&workspace.trees[0].path, &session, LIMIT);
    assert_eq!(scene.sh(TREE, "cat a b; echo two >a; touch b").await, "one\none", "{case}");
    assert_eq!(status.run(&["status", "--porcelain", "-uno"]).await.expect(case), " M a\n", "{case}");
    assert_eq!(scene.changes(&workspace).await, ["a (+1 -1)"], "{case}");
    scene.clean_up(&mut workspace).await.expect(case);
    assert_eq!(scene.prepare_again(&mut workspace).await, [""; 0], "{case}");
    assert_eq!(scene.sh(TREE, "cat a b").await, "two\none", "{case}");
    assert_eq!(Some(scene.sh(TREE, "git branch --show-current").await), workspace.trees[0].branch);
}

#[tokio::test]
async fn a_branch_name_gives_way_to_those_above_and_below_it() {
    for clash in [
        "git branch agent",
        "git branch $B/x; git branch $(echo $B | tr / -)/x",
        "git push -q origin HEAD:agent",
    ] {
        let scene = Scene::new("").await;
        let planned = scene.plan("t", &["site"]).trees[0].branch.clone().unwrap();
        scene.sh("acme/site", &format!("B={planned}; {clash}")).await;
        assert_works(&scene, clash).await;
        scene.sh(TREE, "git push -q origin HEAD").await;
    }
}

#[tokio::test]
async fn a_filter_finds_its_program_and_its_key() {
    let rot13 = "tr a-z n-za-m";
    for (settings, command, make) in [
        (
            "",
            format!("test -f \"$(git rev-parse --git-dir)/crypt/key\" && {rot13}"),
            "mkdir .git/crypt; touch .git/crypt/key",
        ),
        ("", "sh .git/filter".into(), "echo \"$ROT\" >.git/filter"),
        ("", "sh tools/filter".into(), "mkdir tools; echo \"$ROT\" >tools/filter; git add tools"),
        ("", "sh .venv/filter".into(), "mkdir .venv; echo \"$ROT\" >.venv/filter"),
        ("", "sh ~/filter".into(), "touch key; echo \"test -f key && $ROT\" >~/filter"),
        ("copy: [key]", format!("test -f key && {rot13}"), "touch key"),
    ] {
        let scene = Scene::new(settings).await;
        let script = format!(
            "ROT='{rot13}'; {make}; for way in clean smudge; do git config filter.x.$way '{command}'; done
             git config filter.x.required true; echo '[ab] filter=x' >.gitattributes
             git add .gitattributes; git add --renormalize a b; git commit -qm filter; git push -q; git show HEAD:a"
        );
        assert_eq!(scene.sh("acme/site", &script).await, "bar");
        assert_works(&scene, &command).await;
    }
}

#[tokio::test]
async fn a_filter_that_cannot_run_is_named() {
    let scene = Scene::new("").await;
    scene
        .sh("acme/site", "echo 'a filter=x' >.git/info/attributes; git config filter.x.smudge no-such-filter")
        .await;
    assert!(scene.prepare(&["site"]).await.unwrap().1[0].contains("no-such-filter"));
    scene.sh("acme/site", "git config filter.x.required true; rm -r ~/w").await;
    assert!(scene.prepare(&["site"]).await.unwrap_err().to_string().contains("no-such-filter"));
}

#[tokio::test]
async fn partial_shallow_and_sparse_clones_give_a_whole_worktree() {
    for (options, then) in [
        ("--filter=blob:none", ":"),
        ("--filter=tree:0", ":"),
        ("--depth=1", ":"),
        ("--filter=blob:none --sparse", "git sparse-checkout set --sparse-index other"),
        (
            "",
            "git config core.sparseCheckout true; echo /c >.git/info/sparse-checkout; git read-tree -mu HEAD",
        ),
    ] {
        let scene = Scene::new("").await;
        let clone = format!(
            "git -C site.git config uploadpack.allowFilter true; rm -rf acme/site
             git clone -q {options} file://$HOME/site.git acme/site; (cd acme/site; {then})
             cd colleague; mkdir d; echo deep >d/e; git add d; git commit -qm two; git push -q"
        );
        scene.sh("", &clone).await;
        let state = "ls; cat .git/config; git sparse-checkout list 2>&1 || true";
        let before = scene.sh("acme/site", state).await;
        assert_works(&scene, &clone).await;
        assert_eq!(scene.sh(TREE, "cat d/e").await, "deep");
        assert_eq!(scene.sh("acme/site", state).await, before);
    }
}

#[tokio::test]
async fn a_remote_that_hangs_is_left_alone_for_the_next_task() {
    let scene = Scene::new("").await;
    scene.sh("acme/site", "git config remote.origin.uploadpack 'echo >>~/asked; exec sleep 60 #'").await;
    for id in ["first", "second"] {
        let mut workspace = scene.plan(id, &["site"]);
        let notes = workspace
            .prepare(&scene.org, &scene.vars, Duration::from_secs(2), &Default::default())
            .await
            .unwrap();
        assert!(notes[0].contains("timed out") && notes[0].ends_with("origin/trunk"), "{notes:?}");
    }
    assert_eq!(scene.sh("", "wc -l <asked").await, "1");
}

#[tokio::test]
async fn a_probe_leaves_no_trace_even_of_an_earlier_one() {
    let scene =
        Scene::new("setup: [sh, -c, 'touch ~/started; test -e ~/fail || exec sleep 60; exit 3']").await;
    let (folder, stop) = (scene.path("w"), Default::default());
    let probe =
        |with_setup| GitWorkspaces.probe(&folder, &scene.org, "site", &scene.vars, LIMIT, with_setup, &stop);
    let state = "git for-each-ref; git worktree list; find ~/w -mindepth 2 2>/dev/null || true";
    let before = scene.sh("acme/site", &format!("git branch agent; {state}")).await;
    tokio::select! {
        result = probe(true) => panic!("{result:?}"),
        _ = scene.sh("", "until test -e started; do sleep 0.01; done") => {}
    }
    assert_ne!(scene.sh("acme/site", state).await, before);
    assert_eq!(probe(false).await, Ok(()));
    scene.sh("", "touch fail").await;
    assert!(matches!(probe(true).await, Err(PrepareError::Setup(_))));
    assert_eq!(scene.sh("acme/site", state).await, before);
}
