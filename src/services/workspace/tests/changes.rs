//! Tests of the list of changes and the patch.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, UNIX_EPOCH};

use super::scene::Scene;

const TREE: &str = "w/acme/t/site";

#[tokio::test]
async fn the_patch_rebuilds_the_work_without_the_copied_files() {
    let scene = Scene::new("copy: [.env, ./keys/]").await;
    scene.sh("acme/site", "echo hush >.env; mkdir keys; echo hush >keys/k").await;
    let (workspace, _) = scene.prepare(&["site"]).await.unwrap();
    let work = r"cat .env keys/k; git add .env; echo two >a; rm b; chmod +x c; printf '\0\377' >bin; printf 'caf\351\r\n' >':é x'
                 git init -q nested";
    assert_eq!(scene.sh(TREE, work).await, "hush\nhush");
    let status = scene.sh(TREE, "git status --porcelain").await;
    let expected = [":é x (new, +1)", "a (+1 -1)", "b (deleted)", "bin (new, binary)", "c (mode)"];
    assert_eq!(scene.changes(&workspace).await, expected);
    assert_eq!(scene.sh(TREE, "git status --porcelain").await, status);
    let compare = "git apply ../patch; test -x c; test ! -e .env; diff -r -x .git -x .env -x keys -x nested . ../w/acme/t/site";
    scene.sh("colleague", compare).await;
}

#[tokio::test]
async fn several_repositories_and_submodules_share_one_patch() {
    let scene = Scene::new("").await;
    scene.sh("", "git init -q acme/api; cd acme/api; git submodule -q add \"$HOME/site.git\" lib; git commit -qm one").await;
    let (workspace, notes) = scene.prepare(&["site", "api"]).await.unwrap();
    assert!(notes.is_empty(), "{notes:?}");
    scene.sh("w/acme/t", "echo two >site/a; echo two >>api/lib/b").await;
    assert_eq!(scene.changes(&workspace).await, ["site/a (+1 -1)", "api/lib/b (+1 -0)"]);
    assert_eq!(scene.sh("acme", "git apply ../patch; cat site/a api/lib/b").await, "two\none\ntwo");
}

#[tokio::test]
async fn without_isolation_only_later_changes_count() {
    let scene = Scene::new("isolation: none").await;
    scene.sh("acme", "mkdir plain").await;
    let repository = "find acme/site/.git -type f | sort | xargs cksum";
    let before = scene.sh("", repository).await;
    for repo in ["site", "plain"] {
        let folder = format!("acme/{repo}");
        scene.sh(&folder, "echo dirt >a; echo dirt >untracked").await;
        scene.prepare(&[repo]).await.unwrap();
        scene.sh(&folder, "echo work >>a").await;
        let (workspace, _) = scene.prepare(&[repo]).await.unwrap();
        assert_eq!((&workspace.trees[0].path, &workspace.trees[0].branch), (&scene.path(&folder), &None));
        assert_eq!(scene.changes(&workspace).await, ["a (+1 -0)"]);
        assert_eq!(scene.sh(&folder, "git apply -R \"$HOME/patch\"; cat a").await, "dirt");
    }
    assert_eq!(scene.sh("", repository).await, before);
    assert!(!scene.path("acme/plain/.git").exists());
}

/// The edit keeps the file's size and inode, so within the checkout's second only its content tells git of it.
#[tokio::test]
async fn an_edit_right_after_a_large_checkout_is_in_the_patch() {
    let scene = Scene::new("").await;
    let many = "for n in $(seq 1000); do : >many-$n; done; git add .; git commit -qm many; git push -q";
    scene.sh("colleague", many).await;
    let (workspace, _) = scene.prepare(&["site"]).await.unwrap();
    // The edit's time is set, so that the test does not depend on where in a second it runs.
    scene.sh(TREE, "git config core.trustctime false; echo new >d").await;
    assert_eq!(scene.changes(&workspace).await, ["d (new, +1)"]);
    let file = std::fs::File::options().write(true).open(scene.path(TREE).join("a")).unwrap();
    let second = file.metadata().unwrap().mtime().cast_unsigned();
    (&file).write_all(b"two\n").unwrap();
    file.set_modified(UNIX_EPOCH + Duration::new(second, 999_999_999)).unwrap();
    assert_eq!(scene.changes(&workspace).await, ["a (+1 -1)", "d (new, +1)"]);
}
