//! Accounts for every file of a worktree before it is removed: it can be had again, may go, or must be saved.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::files::{self, Listing, Stamp};
use super::git::{Git, GitDirs};
use super::git_folder;
use super::ignores;
use super::index::{self, Entries};
use super::made::{Made, Maker};
use super::record::Record;
use super::work_list::{Item, WorkList};
use crate::base::blocking;
use crate::config::paths;
use crate::model::Tree;

const REPOSITORY_FOLDERS: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

/// All that is known of a worktree. Paths start at its top.
struct Facts {
    tree: Tree,
    files: Listing,
    start: Entries,
    tip: Entries,
    /// The files that a checkout of `tip` gives back exactly, those of submodules included.
    in_git: HashSet<PathBuf>,
    /// The files that git does not ignore now.
    visible: HashSet<PathBuf>,
    skipped: HashSet<PathBuf>,
    /// The files that were saved as work once before.
    restored: HashSet<PathBuf>,
    copied: HashSet<PathBuf>,
    made: Arc<Made>,
}

#[derive(PartialEq)]
enum Handling {
    CanGo,
    Save,
    SaveUnlessIgnoredBefore,
}

/// What must be saved. Fails, with the reason, if saving files would not be enough. `folder` is the record's.
pub async fn survey(
    tree: &Tree,
    git: &Git,
    record: &Record,
    folder: &Path,
    tip: &str,
    made: Arc<Made>,
) -> Result<WorkList> {
    let dirs = GitDirs::of(&tree.path)
        .filter(|dirs| dirs.own != dirs.common)
        .context("it is no longer a worktree")?;
    let (start, entries) = (git.entries(&record.start).await?, git.entries(tip).await?);
    ensure!(submodules(&start).eq(submodules(&entries)), "a submodule has changed");
    let staged = git_folder::check_index(git, &git.entries("HEAD").await?, folder).await?;
    let untracked = git.paths(&["ls-files", "-z", "--others", "--exclude-standard"], &[]).await?;
    let (path, known) = (tree.path.clone(), folder.to_path_buf());
    let (files, restored) = blocking::try_run(move || (files::list(&path), WorkList::load(&known))).await?;
    let mut facts = Facts {
        tree: tree.clone(),
        files: files?,
        start,
        tip: entries,
        in_git: HashSet::from([".git".into()]),
        visible: staged.paths.into_iter().chain(untracked).collect(),
        skipped: staged.skipped.into_iter().collect(),
        restored: restored.into_iter().flat_map(|list| list.0).map(|item| item.path).collect(),
        copied: record.copied.iter().map(PathBuf::from).collect(),
        made,
    };
    let touched;
    (facts, touched) = blocking::try_run(move || {
        let touched = facts.trust_untouched();
        (facts, touched)
    })
    .await?;
    facts.in_git.extend(same_as_checkout(git, &dirs, tip, touched, folder).await?);
    let pinned = facts.add_submodules(git, &dirs, folder).await?;
    git_folder::check(git, &dirs, &pinned).await?;

    let (facts, handlings) =
        blocking::try_run(move || facts.judge_all().map(|handlings| (facts, handlings))).await??;
    let doubtful = handlings.iter().filter(|(_, handling)| *handling == Handling::SaveUnlessIgnoredBefore);
    let doubtful: Vec<_> = doubtful.map(|(path, _)| path.as_path()).collect();
    let ignored = ignores::ignored_before(git, &facts.start, folder, &doubtful).await?;
    Ok(blocking::try_run(move || {
        facts.work_list(
            handlings.into_iter().map(|(path, _)| path).filter(|path| !ignored.contains(path)).collect(),
        )
    })
    .await?)
}

fn submodules(entries: &Entries) -> impl Iterator<Item = (PathBuf, String)> {
    entries
        .iter()
        .filter(|(_, entry)| entry.is_submodule())
        .map(|(path, entry)| (path.clone(), entry.id.clone()))
}

/// Checks `paths` out of `commit` once more and compares, since filters and line endings can hide a change from git.
async fn same_as_checkout(
    git: &Git,
    dirs: &GitDirs,
    commit: &str,
    mut paths: Vec<PathBuf>,
    folder: &Path,
) -> Result<Vec<PathBuf>> {
    if paths.is_empty() {
        return Ok(paths);
    }
    let scratch = tempfile::tempdir_in(folder)?;
    let (fresh, tree) = (scratch.path().join("files"), git.folder.clone());
    std::fs::create_dir(&fresh)?;
    let mut git = Git::new(&fresh, &git.vars, git.limit);
    for (name, path) in
        [("GIT_DIR", &dirs.own), ("GIT_WORK_TREE", &fresh), ("GIT_INDEX_FILE", &scratch.path().join("index"))]
    {
        git.vars.set(name, paths::text(path));
    }
    git.run(&["read-tree", "--no-recurse-submodules", "--no-sparse-checkout", commit]).await?;
    // Its exit code is not needed: a file that it fails on is not the same.
    git.exchange(&["checkout-index", "-z", "--stdin"], &index::input("", &paths)).await?;
    Ok(blocking::try_run(move || {
        paths.retain(|path| files::same(&tree.join(path), &fresh.join(path)));
        drop(scratch);
        paths
    })
    .await?)
}

impl Facts {
    fn is_made_by(&self, path: &Path, stamp: &Stamp, maker: Maker) -> bool {
        self.made.has(&Path::new(&self.tree.repo).join(path), stamp, maker)
    }

    /// Returns the tracked files that were written since the checkout.
    fn trust_untouched(&mut self) -> Vec<PathBuf> {
        let mut touched = Vec::new();
        for (path, entry) in &self.tip {
            let Some(stamp) = self.files.get(path) else { continue };
            if self.is_made_by(path, stamp, Maker::Checkout(&entry.id)) {
                self.in_git.insert(path.clone());
            } else {
                touched.push(path.clone());
            }
        }
        touched
    }

    /// Adds their unchanged files to `in_git`, and returns the commits at which they are pinned.
    async fn add_submodules(&mut self, git: &Git, top: &GitDirs, folder: &Path) -> Result<Vec<String>> {
        let (mut waiting, mut pinned) = (Vec::from_iter(submodules(&self.tip)), Vec::new());
        while let Some((path, commit)) = waiting.pop() {
            let git = Git::new(&self.tree.path.join(&path), &git.vars, git.limit);
            pinned.push(commit.clone());
            let Some(dirs) =
                GitDirs::of(&git.folder).filter(|dirs| dirs.own.starts_with(top.own.join("modules")))
            else {
                continue;
            };
            let changed = || format!("the submodule `{}` has changed", path.display());
            ensure!(git.commits(&["HEAD"]).await? == [Some(commit.clone())], changed());
            let entries = git.entries(&commit).await?;
            git_folder::check_index(&git, &entries, folder).await.with_context(changed)?;
            let tracked: Vec<_> = entries
                .iter()
                .filter(|(_, entry)| !entry.is_submodule())
                .map(|(name, _)| name.clone())
                .collect();
            let count = tracked.len();
            let same = same_as_checkout(&git, &dirs, &commit, tracked, folder).await?;
            ensure!(same.len() == count, changed());
            self.in_git.extend(same.iter().map(|name| path.join(name)).chain([path.join(".git")]));
            waiting.extend(submodules(&entries).map(|(name, commit)| (path.join(name), commit)));
        }
        Ok(pinned)
    }

    /// Leaves out the files that can go.
    fn judge_all(&self) -> Result<Vec<(PathBuf, Handling)>> {
        let nested = self.files.keys().filter_map(|path| self.repository_of(path)).collect();
        let mut handlings = Vec::new();
        for (path, stamp) in &self.files {
            let handling = self.judge(path, stamp, &nested)?;
            handlings.extend((handling != Handling::CanGo).then(|| (path.clone(), handling)));
        }
        Ok(handlings)
    }

    fn judge(&self, path: &Path, stamp: &Stamp, nested: &HashSet<&Path>) -> Result<Handling> {
        let tracked = self.tip.get(path);
        if self.in_git.contains(path) {
            // The task's commits can be deleted with their branch, and their Git LFS files pruned.
            let is_committed_work = tracked.is_some() && tracked != self.start.get(path);
            return Ok(if is_committed_work { Handling::Save } else { Handling::CanGo });
        }
        let is_visible = tracked.is_some() || self.visible.contains(path);
        // What a check adds in git's sight, such as a generated source file, is part of the result.
        let is_made = self.is_made_by(path, stamp, Maker::Setup)
            || !is_visible && self.is_made_by(path, stamp, Maker::Check);
        if is_made && tracked.is_none() {
            return Ok(Handling::CanGo);
        }
        if let Some(name) = path.ancestors().find(|name| tracked.is_none() && self.copied.contains(*name)) {
            let mut original = paths::real(&self.tree.checkout.join(name));
            original.extend(path.strip_prefix(name)?);
            ensure!(
                files::same(&self.tree.path.join(path), &original),
                "the copy of `{}` differs from the checkout's, and may hold a secret",
                path.display()
            );
            return Ok(Handling::CanGo);
        }
        for parent in path.ancestors().skip(1) {
            if self.tip.get(parent).is_some_and(|entry| entry.is_submodule()) {
                bail!("the submodule `{}` has changed", parent.display());
            }
            ensure!(!nested.contains(parent), "it holds another repository, in `./{}`", parent.display());
        }
        Ok(if is_visible || self.restored.contains(path) {
            Handling::Save
        } else {
            Handling::SaveUnlessIgnoredBefore
        })
    }

    /// The top of the nested repository to whose history `path` belongs.
    fn repository_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let parent = path.parent().filter(|_| path != Path::new(".git"))?;
        let is_bare = path.ends_with("HEAD")
            && ["objects", "refs"].iter().all(|name| self.tree.path.join(parent).join(name).is_dir());
        let history = path
            .ancestors()
            .filter(|folder| REPOSITORY_FOLDERS.iter().any(|name| folder.ends_with(name)))
            .last();
        history.and_then(Path::parent).or(is_bare.then_some(parent))
    }

    fn work_list(&self, to_save: BTreeSet<PathBuf>) -> WorkList {
        let is_deleted = |path: &&PathBuf| !self.files.contains_key(*path) && !self.skipped.contains(*path);
        let tracked = self.start.iter().chain(&self.tip).filter(|(_, entry)| !entry.is_submodule());
        let deleted: BTreeSet<_> = tracked.map(|(path, _)| path).filter(is_deleted).collect();
        let item = |path: &PathBuf, is_deleted| Item {
            path: path.clone(),
            is_deleted,
            is_committed: if is_deleted { !self.tip.contains_key(path) } else { self.in_git.contains(path) },
            at_start: self.start.get(path).cloned(),
            at_tip: self.tip.get(path).cloned(),
        };
        WorkList(
            deleted
                .into_iter()
                .map(|path| item(path, true))
                .chain(to_save.iter().map(|path| item(path, false)))
                .collect(),
        )
    }
}
