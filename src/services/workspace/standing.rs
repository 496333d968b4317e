//! How a task's work stands to its base as last fetched. Nothing here changes a worktree, a ref or the object store.

use anyhow::{Context, Result};

use super::git::GitDirs;
use super::record::{self, Record};
use super::snapshot::Snapshot;
use super::task_branch::{self, TaskBranch};
use crate::base::process::Vars;
use crate::model::{Tree, Workspace};

#[derive(Default)]
pub struct Standing {
    /// The commits of the base that the work lacks, over all of its repositories.
    pub behind: u64,
    /// Named as in the list of changes.
    pub conflicts: Vec<String>,
}

impl Workspace {
    /// The repositories in `published` land through a forge, which has none of the checkout's unpushed commits.
    pub async fn standing(&self, vars: &Vars, published: &[&str]) -> Result<Standing> {
        let mut standing = Standing { behind: 0, conflicts: self.unresolved() };
        for (tree, record) in self.records() {
            let branch = self.unopened(tree, record, vars)?;
            let base = branch.known_base().await?;
            let tip = if published.contains(&&*tree.repo) { base.commit.clone() } else { base.tip().await? };
            let start = task_branch::start_now(&branch.git, &branch.record).await?;
            if start == tip {
                continue;
            }
            let range = format!("{start}..{tip}");
            let behind: u64 = branch.git.value(&["rev-list", "--count", &range, "--"]).await?.parse()?;
            if behind > 0 {
                standing.behind += behind;
                let paths = conflicts(&branch, &start, &tip).await?;
                standing.conflicts.extend(paths.iter().map(|path| format!("{}{path}", self.prefix(tree))));
            }
        }
        standing.conflicts.sort();
        standing.conflicts.dedup();
        Ok(standing)
    }

    /// Differs whenever the changes do, those to files that are too large for a patch included.
    pub async fn fingerprint(&self, vars: &Vars) -> Result<String> {
        let mut parts = Vec::new();
        for (tree, record) in self.records() {
            let branch = self.unopened(tree, record, vars)?;
            parts.push(task_branch::start_now(&branch.git, &branch.record).await?);
            parts.push(files(&branch).await?.1);
        }
        Ok(parts.join(" "))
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

/// The tree of the working files, and the snapshot that holds it.
async fn files(branch: &TaskBranch) -> Result<(Snapshot, String)> {
    let snapshot = Snapshot::take(branch.git.clone(), &branch.folder).await?;
    let files = snapshot.git.value(&["write-tree", "--missing-ok"]).await?;
    Ok((snapshot, files))
}

async fn conflicts(branch: &TaskBranch, start: &str, tip: &str) -> Result<Vec<String>> {
    let (snapshot, files) = files(branch).await?;
    let (git, mut onto) = (&snapshot.git, tip.to_string());
    // The work of its blockers lands first, so the base does not count as having removed it.
    if !branch.record.layers.is_empty()
        && let Some(common) = git.merge_base(start, tip).await?
    {
        let with_blockers = git.merge(&common, start, tip).await?;
        if with_blockers.conflicts.is_empty() {
            onto = with_blockers.files;
        }
    }
    Ok(git.merge(start, &files, &onto).await?.conflicts)
}
