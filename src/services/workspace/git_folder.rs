//! A worktree's own git folder, which is removed with it: what it needs, and what it alone holds.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::git::{Git, GitDirs};
use super::index::{self, Entries, Entry};
use crate::config::paths;

/// What git, Git LFS and git-annex keep in a git folder, up to the first dot. They know about worktrees.
const KNOWN: &str = "annex branches common commondir config description fsmonitor--daemon gc gitdir gitk hooks index \
    info lfs locked logs lost-found modules next-index objects packed-refs rebase-apply rebase-merge refs reftable \
    remotes rr-cache sequencer shallow sharedindex svn worktrees";
const EMPTY_BLOBS: [&str; 2] = [
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
];

/// What other programs keep in a git folder, such as git-crypt's keys.
pub fn foreign_entries(folder: &Path) -> Vec<PathBuf> {
    let is_gits = |name: &str| {
        let stem = name.split('.').next().unwrap_or(name);
        let is_state = ["HEAD", "MSG"].iter().any(|end| stem.ends_with(end))
            || ["MERGE_", "BISECT_", "AUTO_MERGE", "NOTES_", "REBASE_"]
                .iter()
                .any(|start| stem.starts_with(start));
        is_state || KNOWN.split_whitespace().any(|known| known == stem)
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| !is_gits(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect()
}

/// Fails, with the reason, if the folder holds a commit, a file or a state that exists nowhere else.
pub async fn check(git: &Git, dirs: &GitDirs, pinned: &[String]) -> Result<()> {
    ensure!(!dirs.own.join("locked").exists(), "the worktree is locked");
    let is_midway = ["MERGE_HEAD", "rebase-merge", "rebase-apply", "sequencer"]
        .iter()
        .any(|name| dirs.own.join(name).exists());
    let branch = git.run(&["symbolic-ref", "--quiet", "HEAD"]).await.ok().filter(|_| !is_midway);
    let Some(branch) = branch else { bail!("it is on no branch, or in a merge") };
    if let Some(path) = foreign_entries(&dirs.own).iter().find(|path| !path.is_symlink()) {
        bail!("{} would be removed with it", path.display());
    }

    let visited = git.run(&["rev-list", "--walk-reflogs", "HEAD", "--"]).await?;
    let logged = git.run(&["rev-list", "--walk-reflogs", branch.trim(), "--"]).await?;
    let input = visited + &logged.lines().map(|id| format!("^{id}\n")).collect::<String>();
    let args =
        ["rev-list", "-1", "--stdin", "--glob=refs/worktree/*", "--not", "--branches", "--remotes", "--tags"];
    let stray = git.bytes(&args, input.as_bytes()).await?;
    ensure!(stray.is_empty(), "commit {} is on no branch", String::from_utf8_lossy(&stray).trim());

    // Also those of submodules that are no longer checked out.
    for module in repositories_in(&dirs.own.join("modules")) {
        let mut git = git.clone();
        git.vars.set("GIT_DIR", paths::text(&module));
        git.vars.set("GIT_WORK_TREE", paths::text(&git.folder));
        let own = [
            "rev-list",
            "-1",
            "--ignore-missing",
            "--exclude=refs/tags/*",
            "--all",
            "--reflog",
            "--not",
            "--remotes",
        ];
        let args: Vec<_> = own.into_iter().chain(pinned.iter().map(String::as_str)).collect();
        ensure!(git.run(&args).await?.is_empty(), "a submodule has commits of its own");
    }
    Ok(())
}

fn repositories_in(folder: &Path) -> Vec<PathBuf> {
    if folder.join("HEAD").is_file() {
        return [vec![folder.to_path_buf()], repositories_in(&folder.join("modules"))].concat();
    }
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| !entry.path().is_symlink())
        .flat_map(|entry| repositories_in(&entry.path()))
        .collect()
}

#[derive(Default)]
pub struct Staged {
    pub paths: Vec<PathBuf>,
    /// Marked `skip-worktree`, as in a sparse checkout: to be absent is not to be deleted.
    pub skipped: Vec<PathBuf>,
}

/// Fails if the index holds content that is neither in `head` nor on disk. `scratch` is a folder to write in.
pub async fn check_index(git: &Git, head: &Entries, scratch: &Path) -> Result<Staged> {
    let listed = git.bytes(&["ls-files", "-z", "--stage", "-t"], &[]).await?;
    let (mut staged, mut changed) = (Staged::default(), Entries::new());
    for (path, words) in index::rows(&listed) {
        let [tag, mode, id, "0"] = words[..] else { bail!("it has an unresolved conflict") };
        let entry = Entry::new(mode, id);
        if head.get(&path) != Some(&entry) && !EMPTY_BLOBS.contains(&id) {
            ensure!(!entry.is_submodule(), "a submodule has changed");
            changed.insert(path.clone(), entry);
        }
        staged.skipped.extend((tag == "S").then(|| path.clone()));
        staged.paths.push(path);
    }
    if !changed.is_empty() {
        // In an index of their own they have no flags or times, so git compares their content.
        let (scratch, mut git) = (tempfile::tempdir_in(scratch)?, git.clone());
        git.vars.set("GIT_INDEX_FILE", paths::text(&scratch.path().join("index")));
        git.stage(&changed).await?;
        if let Some(path) = git.paths(&["ls-files", "-z", "--modified"], &[]).await?.first() {
            bail!("the staged version of `{}` differs from the one on disk", path.display());
        }
    }
    Ok(staged)
}
