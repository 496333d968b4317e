//! A task's work as its worktrees have it now. Its version, patch and standing all come from one snapshot.

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempPath};

use super::git::GitDirs;
use super::record::{self, Record};
use super::snapshot::Snapshot;
use super::task_branch::{self, TaskBranch};
use crate::base::process::Vars;
use crate::model::{Change, Run, Task, Tree, Workspace};

pub struct CurrentWork<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) trees: Vec<CurrentTree>,
    vars: &'a Vars,
}

pub(super) struct CurrentTree {
    pub branch: TaskBranch,
    pub start: String,
    /// The tree of the working files, which `snapshot` holds.
    pub files: String,
    pub snapshot: Snapshot,
}

impl CurrentWork<'_> {
    /// Differs whenever the changes do, those to files that are too large for a patch included.
    pub fn fingerprint(&self) -> String {
        Vec::from_iter(self.trees.iter().flat_map(|tree| [&*tree.start, &*tree.files])).join(" ")
    }

    /// Writes no patch.
    pub async fn changes(&self) -> Result<Vec<Change>> {
        self.workspace.compare(self.vars, None, &self.trees).await
    }

    /// Not after `changes`, which unstages the large files that a patch names.
    pub async fn patch(self) -> Result<TempPath> {
        let patch = NamedTempFile::new()?;
        self.workspace.compare(self.vars, Some(patch.as_file()), &self.trees).await?;
        Ok(patch.into_temp_path())
    }
}

impl Task {
    /// `None` if only a stored patch has the work of `run`'s session.
    pub fn current_workspace(&self, run: &Run) -> Option<&Workspace> {
        let is_current = !self.is_merged && Some(&self.session_id) == run.session_id.as_ref();
        let is_on_disk = |tree: &Tree| tree.retired || tree.path.is_dir();
        self.prepared_workspace().filter(|workspace| is_current && workspace.trees.iter().all(is_on_disk))
    }

    /// One with a worktree that the worker has made and not removed. A person may have.
    pub fn prepared_workspace(&self) -> Option<&Workspace> {
        let workspace = self.workspace.as_ref().filter(|workspace| workspace.has_worktree());
        workspace.filter(|workspace| workspace.trees.iter().any(|tree| tree.base.is_some()))
    }
}

impl Workspace {
    /// It changes no worktree, ref or object store.
    pub async fn current_work<'a>(&'a self, vars: &'a Vars) -> Result<CurrentWork<'a>> {
        let mut trees = Vec::new();
        for (tree, record) in self.records() {
            let branch = self.unopened(tree, record, vars)?;
            let start = task_branch::start_now(&branch.git, &branch.record).await?;
            let snapshot = Snapshot::take(branch.git.clone(), &branch.folder).await?;
            let files = snapshot.git.value(&["write-tree", "--missing-ok"]).await?;
            trees.push(CurrentTree { branch, start, files, snapshot });
        }
        Ok(CurrentWork { workspace: self, trees, vars })
    }

    /// Unlike `TaskBranch::open`, it needs no lock and completes no move.
    fn unopened(&self, tree: &Tree, record: Record, vars: &Vars) -> Result<TaskBranch> {
        let gone = || format!("the worktree {} is gone", tree.path.display());
        Ok(TaskBranch {
            dirs: GitDirs::of(&tree.path).with_context(gone)?,
            name: record.branch.clone().or(tree.branch.clone()).unwrap_or_default(),
            git: tree.git(vars),
            folder: record::folder(&self.folder, tree),
            tree: tree.clone(),
            record,
        })
    }
}
