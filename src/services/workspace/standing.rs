//! How a task's work stands to its base as last fetched. Nothing here changes a worktree, a ref or the object store.

use anyhow::Result;

use super::current::{CurrentTree, CurrentWork};

#[derive(Default)]
pub struct Standing {
    /// The commits of the base that the work lacks, over all of its repositories.
    pub behind: u64,
    /// Named as in the list of changes.
    pub conflicts: Vec<String>,
}

impl CurrentWork<'_> {
    /// The repositories in `published` land through a forge, which has none of the checkout's unpushed commits.
    pub async fn standing(&self, published: &[&str]) -> Result<Standing> {
        let mut standing = Standing { behind: 0, conflicts: self.workspace.unresolved() };
        for current in &self.trees {
            let (branch, start, tree) = (&current.branch, &current.start, &current.branch.tree);
            let base = branch.known_base().await?;
            let tip = if published.contains(&&*tree.repo) { base.commit.clone() } else { base.tip().await? };
            if *start == tip {
                continue;
            }
            let range = format!("{start}..{tip}");
            let behind: u64 = branch.git.value(&["rev-list", "--count", &range, "--"]).await?.parse()?;
            if behind > 0 {
                standing.behind += behind;
                let paths = conflicts(current, &tip).await?;
                let prefix = self.workspace.prefix(tree);
                standing.conflicts.extend(paths.iter().map(|path| format!("{prefix}{path}")));
            }
        }
        standing.conflicts.sort();
        standing.conflicts.dedup();
        Ok(standing)
    }
}

async fn conflicts(tree: &CurrentTree, tip: &str) -> Result<Vec<String>> {
    let CurrentTree { branch, start, files, snapshot } = tree;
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
    Ok(git.merge(start, files, &onto).await?.conflicts)
}
