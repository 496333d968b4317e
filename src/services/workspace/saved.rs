//! A tree's work as patches, from which it is made again, and whether patches can hold all of it.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::changes::{GIT_LIMIT, Part};
use super::git::{self, Git, GitDirs};
use super::record::{self, Progress, Record};
use super::snapshot::Snapshot;
use crate::base::process::Vars;
use crate::base::text::file;
use crate::config::paths;
use crate::model::{Saved, Tree, Workspace};

impl Saved {
    /// Returns a note for the report if the work is not back.
    pub(super) async fn restore(&self, git: &Git, has_commits: bool) -> Option<String> {
        let patch = if has_commits { &self.since_tip } else { &self.since_base };
        if patch.metadata().is_ok_and(|patch| patch.len() == 0) {
            return None;
        }
        let patch = paths::text(patch);
        let error = git.run(&["apply", "--whitespace=nowarn", &patch]).await.err()?;
        let is_there = git.run(&["apply", "--reverse", "--check", &patch]).await.is_ok();
        (!is_there).then(|| format!("the task's earlier work in {patch} could not be put back: {error}"))
    }
}

impl Workspace {
    /// Writes each tree's patches into `target`, and their sum to `sum`. It fails, with the reason, if
    /// removing the workspace would then lose anything but ignored files.
    pub async fn save(&mut self, vars: &Vars, target: &Path, sum: &Path) -> Result<()> {
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            let is_known = path.ends_with(".agent-worker") || self.trees.iter().any(|tree| tree.path == path);
            ensure!(is_known, "{} is in no repository", path.display());
        }
        let mut present = Vec::new();
        for (index, tree) in self.trees.iter().enumerate() {
            ensure!(tree.branch.is_some(), "{} has `isolation: none`", tree.repo);
            if tree.path.symlink_metadata().is_ok() {
                let folder = record::folder(&self.folder, tree);
                let record = Record::load(&folder).filter(|record| record.progress != Progress::Creating);
                let record = record.with_context(|| format!("{} is not a complete worktree", tree.repo))?;
                let git = Git::new(&tree.path, vars, GIT_LIMIT);
                check(tree, &git, &record, &folder).await.context(tree.repo.clone())?;
                present.push((index, git, record, folder));
            }
        }
        file::create_private_dir(target)?;
        for (index, git, record, folder) in present {
            let tree = &mut self.trees[index];
            let branch = format!("refs/heads/{}", tree.branch.as_deref().unwrap_or_default());
            let tip = git.commits(&[&branch, "HEAD"]).await?.into_iter().flatten().next();
            let name = |kind| target.join(format!("{}.since-{kind}.patch", tree.repo));
            let saved = Saved {
                tip: tip.context("it has no commit")?,
                since_tip: name("tip"),
                since_base: name("base"),
            };
            for (start, path) in [(&saved.tip, &saved.since_tip), (&record.start, &saved.since_base)] {
                let (git, start, hidden) = (git.clone(), start.clone(), record.copied.clone());
                let draft = tempfile::NamedTempFile::new_in(target)?;
                Part { git, start, prefix: String::new(), hidden }.write(&folder, draft.as_file()).await?;
                draft.persist(path)?.sync_all()?;
            }
            tree.saved = Some(saved);
        }
        self.changes(vars, sum).await?;
        [sum, target, target.parent().unwrap_or(target)]
            .iter()
            .try_for_each(|path| Ok(File::open(path)?.sync_all()?))
    }
}

async fn check(tree: &Tree, git: &Git, record: &Record, folder: &Path) -> Result<()> {
    let dirs = GitDirs::of(&tree.path)
        .filter(|dirs| dirs.own != dirs.common)
        .context("it is no longer a worktree")?;
    ensure!(!dirs.own.join("locked").exists(), "the worktree is locked");
    let is_on_branch = git.run(&["symbolic-ref", "--quiet", "HEAD"]).await.is_ok();
    ensure!(is_on_branch && !dirs.own.join("MERGE_HEAD").exists(), "it is on no branch, or in a merge");

    let status = [
        "status",
        "--porcelain=v2",
        "-z",
        "--no-renames",
        "--untracked-files=all",
        "--ignore-submodules=none",
    ];
    let status = git.run(&status).await?;
    ensure!(status.len() < git::OUTPUT_LIMIT, "too many files changed");
    if let Some(reason) = status.split('\0').find_map(why_no_patch_can_hold) {
        bail!(reason);
    }
    let files = git.run(&["ls-files", "-v"]).await?;
    let is_unwatched = |line: &str| {
        line.starts_with(char::is_lowercase)
            || line.strip_prefix("S ").is_some_and(|name| tree.path.join(name).exists())
    };
    ensure!(!files.lines().any(is_unwatched), "git is told to overlook changes to a file");

    let snapshot = Snapshot::take(git.clone(), folder).await?;
    // Unlike the snapshot, this fails on a file that cannot be read.
    snapshot.git.run(&["add", "--all"]).await?;
    let listed = snapshot.git.run(&["diff-index", "--cached", "--raw", &record.start, "--"]).await?;
    let is_link = |line: &str| line.split(' ').take(2).any(|mode| mode.ends_with("160000"));
    ensure!(!listed.lines().any(is_link), "a submodule has changed");
    if tree.path.join(".gitmodules").is_file() {
        let own_commits = "git rev-list -1 --branches --glob='refs/stas[h]' --not --remotes";
        let found = git.run(&["submodule", "foreach", "--quiet", "--recursive", own_commits]).await?;
        ensure!(found.trim().is_empty(), "a submodule has commits of its own");
    }
    for name in record.copied.iter().filter(|name| tree.path.join(name).exists()) {
        let original = paths::text(&paths::real(&tree.checkout.join(name)));
        let is_same =
            git.run(&["diff", "--no-index", "--no-ext-diff", "--quiet", "--", &original, name]).await.is_ok();
        ensure!(is_same, "the copy of `{name}` differs from the checkout's, and no patch may show it");
    }
    Ok(())
}

/// Judges one entry of `git status --porcelain=v2`.
fn why_no_patch_can_hold(entry: &str) -> Option<&'static str> {
    match entry.splitn(4, ' ').collect::<Vec<_>>()[..] {
        ["u", ..] => Some("it has an unresolved conflict"),
        ["?", ..] if entry.ends_with('/') => Some("it holds another repository"),
        ["1", _, kind, _] if kind.starts_with('S') => Some("a submodule has changed"),
        ["1", sides, ..] if !sides.contains('.') => {
            Some("a file's staged version differs from the one on disk")
        }
        _ => None,
    }
}
