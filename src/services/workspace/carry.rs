//! Works out where a task's worktree would be with what others pushed, or on a new foundation. It moves nothing.

use anyhow::Result;

use super::foundation::Foundation;
use super::record::Position;
use super::task_branch::{TaskBranch, start_with};

const LISTED_COMMITS: &str = "--max-count=20";

impl TaskBranch {
    /// `pushed` is the head of its branch on the remote. `None` if the branch has that already.
    pub async fn with_pushes(&self, from: &Position, pushed: &str, base: &str) -> Result<Option<Position>> {
        let Some(mut common) =
            self.git.merge_base(&from.head, pushed).await?.filter(|common| common != pushed)
        else {
            return Ok(None);
        };
        // Someone may have rewritten the branch since it was last pushed.
        if let Some(last) = &self.record.pushed
            && self.git.is_ancestor(&common, last).await?
            && self.git.is_ancestor(last, &from.head).await?
        {
            common = last.clone();
        }
        let merged = self.git.merge(&common, &from.files, pushed).await?;
        let mut merge_head = from.merge_head.clone();
        if let Some(commit) = &merge_head
            && self.git.is_ancestor(commit, pushed).await?
        {
            merge_head = None;
        }
        Ok(Some(Position {
            head: pushed.into(),
            start: start_with(&self.git, from.start.clone(), pushed, base).await?,
            files: merged.files,
            merge_head,
            conflicts: [from.conflicts.clone(), merged.conflicts].concat(),
            ..from.clone()
        }))
    }

    /// Also says whether work was left behind because the base has it.
    pub async fn carried(&self, from: &Position, onto: &Foundation) -> Result<(Position, bool)> {
        let git = &self.git;
        let has_commits = !git.is_ancestor(&from.head, &from.start).await?
            && !git.is_ancestor(&from.head, &onto.commit).await?;
        let mut landed = None;
        if from.start != onto.start {
            let mut versions = vec![from.files.clone()];
            if let Some(common) =
                git.merge_base(&from.head, &from.start).await?.filter(|common| *common != from.head)
            {
                versions.push(git.merge(&common, &from.head, &from.start).await?.files);
            }
            let unchanged = git.files_of(&from.start).await?;
            for version in versions.into_iter().filter(|version| *version != unchanged) {
                if landed.is_none() && git.has_landed(&onto.commit, &from.start, &version).await? {
                    landed = Some(version);
                }
            }
        }
        let merged = git.merge(landed.as_ref().unwrap_or(&from.start), &from.files, &onto.start).await?;
        let lacks_base = has_commits && !git.is_ancestor(&onto.commit, &from.head).await?;
        let position = Position {
            head: if has_commits { from.head.clone() } else { onto.commit.clone() },
            start: onto.start.clone(),
            files: merged.files,
            base: Some(onto.name.clone()),
            layers: onto.layers.clone(),
            merge_head: lacks_base.then(|| onto.commit.clone()),
            conflicts: [from.conflicts.clone(), merged.conflicts].concat(),
        };
        Ok((position, landed.is_some()))
    }

    /// The newest commits that `to` has and `from` lacks, one on each line.
    pub(super) async fn log(&self, from: &str, to: &str) -> Result<String> {
        let range = format!("{from}..{to}");
        self.git
            .value(&[
                "log",
                "--no-show-signature",
                "--format=%h %<(100,trunc)%s",
                LISTED_COMMITS,
                &range,
                "--",
            ])
            .await
    }
}
