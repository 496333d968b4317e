//! Makes a tree's git worktree, or finds it again.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::filters::Filters;
use super::git::{self, Git, GitDirs};
use super::record::{Progress, Record};
use super::{base, branch, copy, ignores, made};
use crate::config::paths;
use crate::model::Tree;

const MOST_CHECKOUT_WORKERS: usize = 8;

pub struct Worktree<'a> {
    pub tree: &'a Tree,
    pub branch: &'a str,
    pub wanted_base: Option<&'a str>,
    pub copy: &'a [String],
    pub record_folder: &'a Path,
    /// Runs in the operator's checkout.
    pub git: Git,
}

impl Worktree<'_> {
    pub async fn ensure(&self, notes: &mut Vec<String>) -> Result<Record> {
        let Tree { checkout, path, .. } = self.tree;
        let dirs = GitDirs::of(checkout).with_context(|| {
            format!("{} is not a git checkout; clone the repository there", checkout.display())
        })?;
        let _turn = dirs.lock().await;
        let earlier = Record::load(self.record_folder);
        let was_finished = earlier.as_ref().is_none_or(|record| record.progress != Progress::Creating);
        if was_finished && self.is_linked(&dirs).await {
            if let Some(record) = earlier {
                return Ok(record);
            }
            let branch = branch::existing(&self.git, self.branch).await?;
            let start = self.start_of_branch(branch.as_deref().unwrap_or(self.branch), None).await?;
            let record = Record { progress: Progress::Created, branch, ..start };
            return record.save(self.record_folder).map(|()| record);
        }

        let (branch, mut has_branch) = branch::choose(&self.git, self.branch).await?;
        if let Some(saved) = self.tree.saved.as_ref().filter(|_| !has_branch) {
            has_branch = self.git.run(&["branch", "--no-track", &branch, &saved.tip]).await.is_ok();
        }
        let has_lost_work = self.tree.base.is_some() && self.tree.saved.is_none();
        let mut record = if has_branch {
            self.start_of_branch(&branch, earlier).await?
        } else {
            self.fresh_base(&dirs, notes).await?
        };
        if has_branch && was_finished && !path.exists() && self.tree.saved.is_none() {
            notes.push(format!("{} was gone, and was made again from its branch", path.display()));
        }
        self.set_aside(notes)?;
        (record.branch, record.has_lost_work) = (Some(branch.clone()), has_lost_work);
        record.save(self.record_folder)?;
        unregister(&dirs, path);
        let _ = fs::remove_file(dirs.common.join(format!("refs/heads/{branch}.lock")));
        let target = paths::text(path);
        let place = [target.as_str(), &branch];
        let new_branch = ["--no-track", "-b", &branch, &target, &record.start];
        let rest = if has_branch { &place[..] } else { &new_branch[..] };
        // A worktree would otherwise take over the patterns of a sparse checkout.
        let whole = self.git.with(&[("core.sparseCheckout".into(), "false".into())].into());
        whole.run(&[&["worktree", "add", "--quiet", "--no-checkout"], rest].concat()).await?;
        tokio::try_join!(
            ignores::remember(&self.git, &dirs, self.record_folder),
            self.fill(&mut record, has_branch, notes)
        )?;
        record.progress = Progress::Created;
        record.save(self.record_folder).map(|()| record)
    }

    /// Brings the files into an empty worktree: the commit's, the submodules' and the saved work.
    async fn fill(&self, record: &mut Record, has_commits: bool, notes: &mut Vec<String>) -> Result<()> {
        let (tree, git) = (self.tree, Git::new(&self.tree.path, &self.git.vars, self.git.limit));
        if let Some(settings) =
            GitDirs::of(&tree.path).map(|dirs| dirs.own.join("config.worktree")).filter(|file| file.exists())
        {
            git.run(&["config", "--file", &paths::text(&settings), "core.sparseCheckout", "false"]).await?;
        }
        let (filters, head) = tokio::try_join!(check_out(&git), git.entries("HEAD"))?;
        if tree.path.join(".gitmodules").is_file()
            && let Err(error) = git.run(&["submodule", "update", "--quiet", "--init", "--recursive"]).await
        {
            notes.push(format!("the submodules of {} are incomplete: {error}", tree.repo));
        }
        if !filters.is_empty() {
            // A filter may need what `copy` brings. Saved work of the same name must not be hidden as a copy.

            let saved = tree.saved.as_ref();
            let wanted = Vec::from_iter(
                self.copy.iter().filter(|name| !saved.is_some_and(|saved| saved.has(name))).cloned(),
            );
            copy::bring_all(tree, &wanted, record, self.record_folder, &mut Vec::new()).await?;
            let replaced = match saved.filter(|_| has_commits) {
                Some(saved) => saved.replaces(&head).await,
                None => HashSet::new(),
            };
            record.filters = filters.smudge(tree, &git, &head, &replaced, notes).await?;
        }
        record.checked_out_at = made::note_checkout(&tree.path, head.clone()).await?;
        if let Some(saved) = &tree.saved {
            record.restored = saved.folder.clone();

            let failure =
                saved.restore(&git.with(&record.filters), &head, has_commits, self.record_folder).await;
            record.has_lost_work = failure.is_some();
            notes.extend(failure);
        }
        Ok(())
    }

    /// Both ways, because in a checkout that was cloned again the old link may lead to another task's index.
    async fn is_linked(&self, dirs: &GitDirs) -> bool {
        let (path, registrations) = (&self.tree.path, registrations(dirs, &self.tree.path));
        if !registrations.is_empty() && path.is_dir() && GitDirs::of(path).is_none() {
            // The checkout was moved.
            let _ = self.git.run(&["worktree", "repair", &paths::text(path)]).await;
        }
        GitDirs::of(path).is_some_and(|found| registrations.contains(&found.own))
    }

    async fn fresh_base(&self, dirs: &GitDirs, notes: &mut Vec<String>) -> Result<Record> {
        let base = base::find(&self.git, dirs, self.wanted_base).await?;
        notes.extend(base.fetch_failure.map(|why| {
            format!(
                "could not fetch {} ({why}), so the work starts from the local copy of {}",
                self.tree.repo, base.name
            )
        }));
        Ok(Record { base: Some(base.name), start: base.commit, ..Record::default() })
    }

    /// For a branch that exists. With no other trace of its start, the oldest entry of its reflog has it.
    async fn start_of_branch(&self, branch: &str, earlier: Option<Record>) -> Result<Record> {
        let remembered = self.tree.base_commit.clone().map(|commit| (self.tree.base.clone(), commit));
        let (base, start) = match earlier.map(|record| (record.base, record.start)).or(remembered) {
            Some(known) => known,
            None => {
                let branch = format!("refs/heads/{branch}");
                let mut log =
                    self.git.run(&["rev-list", "--walk-reflogs", &branch, "--"]).await.unwrap_or_default();
                if log.is_empty() {
                    log = self.git.run(&["rev-parse", "--verify", &branch]).await?;
                }
                let commit = log.lines().last().unwrap_or_default().to_string();
                (Some(self.wanted_base.unwrap_or(&commit).to_string()), commit)
            }
        };
        Ok(Record { base, start, ..Record::default() })
    }

    /// Whatever is in the way might be someone's work, so it is moved and never removed.
    fn set_aside(&self, notes: &mut Vec<String>) -> Result<()> {
        let path = &self.tree.path;
        if path.symlink_metadata().is_err() || fs::remove_dir(path).is_ok() {
            return Ok(());
        }
        let mut names = (1..).map(|number| path.with_file_name(format!("{}.kept-{number}", self.tree.repo)));
        let kept = names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
        fs::rename(path, &kept).with_context(|| format!("cannot move {} out of the way", path.display()))?;
        if !kept.is_symlink() {
            // Its link would lead to the new worktree's index.
            let _ = fs::remove_file(kept.join(".git"));
        }
        notes.push(format!(
            "{} was not a complete worktree; its files are kept in {}",
            path.display(),
            kept.display()
        ));
        Ok(())
    }
}

/// Writes the files as git stores them, and returns the filters that it left out.
async fn check_out(git: &Git) -> Result<Filters> {
    let filters = Filters::of(git).await;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let workers = [("checkout.workers".into(), cores.min(MOST_CHECKOUT_WORKERS).to_string())];
    let git = filters.switched_off(git).with(&workers.into());
    git.run(&["reset", "--quiet", "--hard", "--no-recurse-submodules"]).await.map(|_| filters)
}

/// The folders in which the repository keeps track of a worktree at this path.
fn registrations(dirs: &GitDirs, path: &Path) -> Vec<PathBuf> {
    let link = paths::real(path).join(".git");
    let leads_here = |folder: &PathBuf| {
        git::first_line(&folder.join("gitdir"))
            .is_some_and(|target| paths::real(&folder.join(target)) == link)
    };
    let entries = fs::read_dir(dirs.common.join("worktrees")).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(leads_here).collect()
}

/// Only this tree's: `git worktree prune` would also drop the operator's worktree on an unplugged disk.
pub fn unregister(dirs: &GitDirs, path: &Path) {
    for folder in registrations(dirs, path) {
        let _ = fs::remove_dir_all(folder);
    }
}
