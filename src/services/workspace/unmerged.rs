//! The snapshot of a Done card's work, and whether any branch has that work.

use anyhow::Result;

use super::git::{GIT_LIMIT, Git};
use super::task_branch::{TaskBranch, snapshot_ref};
use super::{files, record};
use crate::base::process::Vars;
use crate::model::{Tree, Workspace};

/// The branches that changed last are searched.
const MOST_BRANCHES: &str = "--count=20";

impl Workspace {
    fn branches(&self) -> impl Iterator<Item = (&Tree, &String)> {
        self.trees
            .iter()
            .filter(|tree| tree.base.is_some())
            .filter_map(|tree| Some((tree, tree.branch.as_ref()?)))
    }

    /// Before its removal. A tree with a large uncommitted file gets none, so that the repository stays small.
    pub async fn keep_snapshots(&mut self, vars: &Vars) {
        let before = self.clone();
        for tree in self.trees.iter_mut().filter(|tree| tree.branch.is_some()) {
            if let Err(error) = keep_snapshot(&before, tree, vars).await {
                tracing::debug!("no snapshot of {} is kept: {error:#}", tree.path.display());
                drop_snapshot(tree, vars).await;
            }
        }
    }

    pub async fn drop_snapshots(&self, vars: &Vars) {
        for (tree, _) in self.branches() {
            drop_snapshot(tree, vars).await;
        }
    }

    /// Whether the work of each snapshot is in a branch. `None` if a tree has no snapshot.
    pub async fn is_in_branches(&self, vars: &Vars) -> Result<Option<bool>> {
        for (tree, branch) in self.branches() {
            let (git, name) = (Git::new(&tree.checkout, vars, GIT_LIMIT), snapshot_ref(branch));
            let Some(start) = git.commit_of(&format!("{name}^")).await? else { return Ok(None) };
            let newest = [
                "for-each-ref",
                "--sort=-committerdate",
                MOST_BRANCHES,
                "--format=%(objectname)",
                "refs/heads",
                "refs/remotes",
            ];
            let mut commits = Vec::new();
            for name in [tree.base.as_deref().unwrap_or("HEAD"), &format!("refs/heads/{branch}")] {
                commits.extend(git.commit_of(name).await?);
            }
            commits.extend(git.run(&newest).await?.lines().map(String::from));
            let (mut is_found, mut seen) = (false, std::collections::HashSet::new());
            for commit in commits.iter().filter(|commit| seen.insert(*commit)) {
                is_found = is_found || git.has_landed(commit, &start, &name).await?;
            }
            if !is_found {
                return Ok(Some(false));
            }
        }
        Ok(Some(true))
    }
}

async fn keep_snapshot(workspace: &Workspace, tree: &mut Tree, vars: &Vars) -> Result<()> {
    let mut branch = TaskBranch::open(workspace, tree, vars).await?;
    let changed = ["ls-files", "-z", "--modified", "--others", "--exclude-standard"];
    let has_large =
        branch.git.paths(&changed, &[]).await?.iter().any(|path| files::is_large(&tree.path.join(path)));
    branch.record.start = super::task_branch::start_now(&branch.git, &branch.record).await?;
    branch.record.start_before_merge = None;
    branch.record.save(&record::folder(&workspace.folder, tree))?;
    tree.base_commit = Some(branch.record.start.clone());
    branch.unstage().await?;
    anyhow::ensure!(!has_large, "it has a large file");
    branch.keep_snapshot(&branch.position().await?).await.map(drop)
}

async fn drop_snapshot(tree: &Tree, vars: &Vars) {
    let name = snapshot_ref(tree.branch.as_deref().unwrap_or_default());
    let _ = Git::new(&tree.checkout, vars, GIT_LIMIT).run(&["update-ref", "-d", &name]).await;
}
