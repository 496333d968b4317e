//! Works out where a task's worktree would be with what others pushed, or on a new foundation. It moves nothing.

use anyhow::Result;

use super::foundation::Foundation;
use super::record::Position;
use super::task_branch::{TaskBranch, start_with};

const LISTED_COMMITS: &str = "--max-count=20";

impl TaskBranch {
    /// `pushed` is the head of its branch on the remote.
    pub async fn with_pushes(&self, from: &Position, pushed: &str, base: &str) -> Result<Position> {
        let git = &self.git;
        let noted = Position { pushed: Some(pushed.into()), ..from.clone() };
        let Some(mut common) = git.merge_base(&from.head, pushed).await?.filter(|_| noted != *from) else {
            return Ok(from.clone());
        };
        let mut was_rewritten = false;
        if let Some(known) = &from.pushed {
            // A force push from the workspace itself leaves nothing to take in.
            was_rewritten = !git.is_ancestor(known, pushed).await?
                && (common != pushed || git.is_ancestor(known, &from.head).await?);
            if was_rewritten || (common != pushed && !git.is_ancestor(known, &common).await?) {
                common = known.clone();
            }
        }
        if common == pushed {
            return Ok(noted);
        }
        // Commits made by hand stay, and `publish` joins them with the pushed ones.
        let follows = was_rewritten || git.is_ancestor(&from.head, pushed).await?;
        let merged = self.git.merge(&common, &from.files, pushed).await?;
        let mut merge_head = from.merge_head.clone();
        if let Some(commit) = &merge_head
            && self.git.is_ancestor(commit, pushed).await?
        {
            merge_head = None;
        }
        Ok(Position {
            head: if follows { pushed.into() } else { from.head.clone() },
            start: start_with(&self.git, from.start.clone(), pushed, base).await?,
            files: merged.files,
            merge_head,
            conflicts: [from.conflicts.clone(), merged.conflicts].concat(),
            ..noted
        })
    }

    /// Also says whether work was left behind because the base has it.
    pub async fn carried(&self, from: &Position, onto: &Foundation) -> Result<(Position, bool)> {
        let git = &self.git;
        let has_commits = !git.is_ancestor(&from.head, &from.start).await?
            && !git.is_ancestor(&from.head, &onto.commit).await?;
        // What the branch has committed may have landed without the rest.
        let mut landed = from.start.clone();
        if from.start != onto.start {
            let mut versions = Vec::new();
            if let Some(common) =
                git.merge_base(&from.head, &from.start).await?.filter(|common| *common != from.head)
            {
                versions.push(git.merge(&common, &from.head, &from.start).await?.files);
            }
            for version in versions.iter().chain([&from.files]) {
                if *version != git.files_of(&landed).await?
                    && git.has_landed(&onto.start, &landed, version).await?
                {
                    landed = git.snapshot(version, &[&from.start]).await?;
                }
            }
        }
        let merged = git.merge(&landed, &from.files, &onto.start).await?;
        let lacks_base = has_commits && !git.is_ancestor(&onto.commit, &from.head).await?;
        let position = Position {
            head: if has_commits { from.head.clone() } else { onto.commit.clone() },
            start: onto.start.clone(),
            files: merged.files,
            base: Some(onto.name.clone()),
            layers: onto.layers.clone(),
            pushed: from.pushed.clone(),
            merge_head: lacks_base.then(|| onto.commit.clone()),
            conflicts: [from.conflicts.clone(), merged.conflicts].concat(),
        };
        Ok((position, landed != from.start))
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
