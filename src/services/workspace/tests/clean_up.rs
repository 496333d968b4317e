//! Tests that clean-up and restoring lose no work.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::scene::Scene;
use crate::model::Saved;
use crate::services::workspace::Maker;

const TREE: &str = "w/acme/t/site";
const SETTINGS: &str =
    "copy: [.env], setup: [sh, -c, 'git init -q junk-clone; echo made >junk-setup; echo made >local.cfg']";
/// Whatever has `junk` in its path may be removed.
const REPOSITORY: &str = r#"git init -q lib; cd lib; echo one >l; git add .; git commit -qm one; cd ../colleague
    printf 'junk/\n*.junk\nbuild/\n' >.gitignore
    printf '*.crlf eol=crlf\n*.auto text=auto\n*.lossy filter=lossy\n*.id ident\n' >.gitattributes
    mkdir d e; for f in d/1 e/1 f g h i j k m n x.crlf y.crlf x.auto x.lossy; do echo one >$f; done; echo '$Id$' >x.id
    ln -s d link; git submodule -q add "$HOME/lib" lib; git add . 2>&1; git commit -qm more; git push -q
    cd ../acme/site; git config filter.lossy.clean 'sed /private/d'; echo A=1 >.env; echo junk-local >.git/info/exclude
    mkdir -p ~/.config/git; echo junk-global >~/.config/git/ignore"#;

const SAVED: [&str; 27] = [
    "echo $R >a; rm b; chmod +x c",
    "chmod 600 f",
    "echo $R >findings.md; echo findings.md >>.gitignore",
    "mkdir own; echo '*' >own/.gitignore; echo $R >own/notes",
    "echo $R >excluded$R; echo excluded$R >>$(git rev-parse --git-common-dir)/info/exclude",
    "echo $R >global$R; echo global$R >>~/.config/git/ignore",
    "mkdir -p build; echo $R >build/forced; git add -f build/forced",
    "git update-index --assume-unchanged g; echo $R >g",
    "git update-index --skip-worktree h; echo $R >h",
    "touch -r i .time; echo two >i; touch -r .time i; rm .time",
    "echo one >x.crlf",
    r"printf 'one\r\ntwo\n' >y.crlf",
    r"printf 'one\r\n' >x.auto",
    "echo private $R >>x.lossy",
    "echo '$Id: mine $' >x.id",
    "ln -s /nowhere/$R dangling; rm j; ln -s a j",
    "rm link; mkdir link; echo $R >link/1",
    "rm -r e; echo $R >e",
    "rm k; mkdir k; echo $R >k/in",
    r#"for n in ':(top)x' '-rf' 'a b ' '"q%41\' '*' "$(printf 'l\n\377')"; do echo $R >"./$n"; done"#,
    "echo $R >m; echo $R >new; git add new; git commit -qm mine m new",
    "echo $R >n; git add n; git rm -q --cached d/1",
    "echo $R >>local.cfg",
    r"printf '\0\377%s' $R >binary; : >empty; mkfifo junk-pipe",
    "mkdir -p junk d/junk; echo $R | tee junk/1 d/junk/1 1.junk junk-local junk-global",
    r#"echo $R >"$(printf ':\n\377.junk')""#,
    "touch lib/l .gitattributes",
];
const STAYS: [(&str, &str); 16] = [
    ("git init -q build/own; cd build/own; echo $R >w; git add w; git commit -qm w", "another repository"),
    ("cd d; git init -q; git commit -q --allow-empty -m w", "another repository"),
    ("git init -q --bare build/bare", "another repository"),
    ("git worktree add -q --detach build/other", "another repository"),
    ("echo $R >junk-clone/mine", "another repository"),
    ("echo $R >lib/l", "submodule"),
    ("echo $R >lib/junk-global", "submodule"),
    ("cd lib; git commit -q --allow-empty -m w; git checkout -q HEAD~", "commits of its own"),
    ("cd lib; echo $R >l; git stash -q; cd ..; git submodule -q deinit lib", "commits of its own"),
    ("echo $R >staged; git add staged; rm staged", "staged version"),
    ("echo $R >s; git add s; git update-index --assume-unchanged s; echo x >s", "staged version"),
    ("echo A=$R >.env", "`.env` differs"),
    ("git switch -q --detach; git commit -q --allow-empty -m w; git switch -q -", "on no branch"),
    ("echo $R >$(git rev-parse --git-dir)/key", "would be removed"),
    ("echo $R >../beside", "in no repository"),
    ("git worktree lock .", "locked"),
];

/// The mode and bytes of each file, by a walk of the test's own.
fn work_in(folder: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut work = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let found = path.symlink_metadata().unwrap();
        if path.file_name().unwrap().to_string_lossy().contains("junk")
            || path.ends_with(".git") && found.is_file()
        {
            continue;
        } else if found.is_dir() {
            work.extend(work_in(&path));
        } else {
            let bytes = path
                .read_link()
                .map_or_else(|_| fs::read(&path).unwrap(), |to| to.into_os_string().into_vec());
            work.insert(path, (found.mode(), bytes));
        }
    }
    work
}

async fn scene() -> Scene {
    let scene = Scene::new(SETTINGS).await;
    scene.sh("", REPOSITORY).await;
    scene
}

#[tokio::test]
async fn every_byte_of_work_survives_clean_up() {
    let scene = scene().await;
    let seeds = std::env::var("CLEAN_UP_SEEDS").map_or(6, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut steps = Vec::from_iter(SAVED.into_iter().filter(|_| seed == 0 || random.bool()));
        let blocker = random.choice(STAYS).filter(|_| seed % 3 == 2);
        random.shuffle(&mut steps);
        steps.extend(blocker.map(|(step, _)| step));
        let script: String = steps.iter().map(|step| format!("(R={}; {step})\n", random.u32(..))).collect();
        let mut workspace = scene.plan(&format!("t{seed}"), &["site"]);
        scene.prepare_again(&mut workspace).await;
        let (tree, branch) = (workspace.trees[0].path.clone(), workspace.trees[0].branch.clone().unwrap());
        scene.sh(tree.to_str().unwrap(), &script).await;
        let work = work_in(&tree);

        // The second round starts from restored work, and loses the branch's commits as well.
        for round in 0..2 {
            let result = scene.clean_up(&mut workspace).await;
            assert_eq!(result.is_err(), blocker.is_some(), "seed {seed}: {result:?}\n{script}");
            if result.is_ok() {
                if round == 1 {
                    scene.sh("acme/site", &format!("git branch -qD {branch}; git prune")).await;
                }
                assert_eq!(scene.prepare_again(&mut workspace).await, [""; 0], "seed {seed}");
                assert!(!tree.join("junk").exists() && !tree.join("junk-global").exists());
            }
            let found = work_in(&tree);
            let differing = Vec::from_iter(
                work.keys().chain(found.keys()).filter(|path| work.get(*path) != found.get(*path)),
            );
            assert!(differing.is_empty(), "seed {seed}, round {round}: {differing:?}\n{script}");
        }
    }
}

#[tokio::test]
async fn a_workspace_stays_for_what_files_cannot_hold() {
    let scene = scene().await;
    for (index, (step, reason)) in STAYS.into_iter().enumerate() {
        let mut workspace = scene.plan(&format!("t{index}"), &["site"]);
        scene.prepare_again(&mut workspace).await;
        scene.sh(&format!("w/acme/t{index}/site"), &format!("R=2; {step}")).await;
        let result = scene.clean_up(&mut workspace).await;
        assert!(result.as_ref().is_err_and(|why| why.contains(reason)), "{step}: {result:?}");
    }
}

#[tokio::test]
async fn what_a_check_made_can_go_but_not_what_it_changed_or_moved() {
    let scene = Scene::new("").await;
    let (mut workspace, _) = scene.prepare(&["site"]).await.unwrap();
    scene.sh(TREE, "mkdir out; echo '*' >out/.gitignore; echo 1 >out/changed; echo 22 >out/old").await;
    let check = "cd out; echo 3 >>changed; mv old moved; echo 4 >cache; echo 5 >edited; git init -q clone; echo 6 >../generated";
    workspace.noting_files(Maker::Check, scene.sh(TREE, check)).await;
    scene.sh(TREE, "echo 7 >out/edited").await;
    scene.clean_up(&mut workspace).await.unwrap();
    scene.prepare_again(&mut workspace).await;
    assert_eq!(scene.sh(TREE, "ls out; cat generated").await, "changed\nedited\nmoved\n6");
}

#[tokio::test]
async fn saved_work_meets_later_commits_on_its_branch() {
    let scene = Scene::new("").await;
    let (mut workspace, _) = scene.prepare(&["site"]).await.unwrap();
    scene.sh(TREE, "seq 9 >a; git commit -qam nine; sed -i s/1/mine/ a; echo mine >b; echo mine >c").await;
    scene.clean_up(&mut workspace).await.unwrap();
    let branch = workspace.trees[0].branch.clone().unwrap();
    let later = format!(
        "git switch -q {branch}; sed -i s/9/later/ a; echo later >b; git commit -qam later; git switch -q -"
    );
    scene.sh("acme/site", &later).await;
    let notes = scene.prepare_again(&mut workspace).await;
    assert!(matches!(&notes[..], [note] if note.contains("`b`") && !note.contains("`a`")), "{notes:?}");
    assert_eq!(
        scene.sh(TREE, "grep '[a-z]' a; cat b c ~/saved-*/site.work/files/b").await,
        "mine\nlater\nlater\nmine\nmine"
    );
}

#[tokio::test]
async fn what_the_first_release_stored_is_saved_and_restored() {
    let scene = Scene::new("").await;
    let (mut workspace, _) = scene.prepare(&["site"]).await.unwrap();
    let old = "cd ../.agent-worker; rm made worktree/site/exclude; cd ../site; echo two >a; git diff --no-ext-diff --no-color -U3 --src-prefix=a/ --dst-prefix=b/ >~/old.patch; git rev-parse HEAD";
    let tip = scene.sh(TREE, old).await;
    scene.clean_up(&mut workspace).await.unwrap();
    assert_eq!(scene.sh("", "ls saved-*/site.work/files").await, "a");
    let stored = serde_json::json!({"tip": tip, "since_tip": scene.path("old.patch"), "since_base": scene.path("none")});
    workspace.trees[0].saved = Some(serde_json::from_value::<Saved>(stored).unwrap());
    assert_eq!(scene.prepare_again(&mut workspace).await, [""; 0]);
    assert_eq!(scene.sh(TREE, "cat a").await, "two");
}

#[tokio::test]
async fn a_workspace_stays_for_what_a_session_wrote_among_the_attachments() {
    let scene = Scene::new("").await;
    let (mut workspace, _) = scene.prepare(&["site"]).await.unwrap();
    scene.sh("w/acme/t/.agent-worker", "mkdir attachments; echo 1 >attachments/a").await;
    workspace.watch_attachments().unwrap();
    workspace.check_attachments().unwrap();
    workspace.watch_attachments().unwrap();
    scene.sh("w/acme/t/.agent-worker", "echo 2 >>attachments/a").await;
    assert!(scene.clean_up(&mut workspace).await.unwrap_err().contains("attachments"));
}
