//! Makes the commit of `accept` and `publish`, with the repository's own hooks.

use std::collections::HashSet;
use std::fs;

use anyhow::{Context, Result, ensure};

use super::git::{GIT_LIMIT, Git};
use super::record::Position;
use super::task_branch::TaskBranch;
use crate::base::process::{Output, Spawn};
use crate::base::text::{cut, fence};
use crate::config::paths;

pub const OUTPUT_LIMIT: usize = 64 * 1024;
const SHOWN_LIMIT: usize = 1500;

impl TaskBranch {
    /// A commit of the position's files, as the operator. No ref changes.
    /// A parent that another one contains is left out, and a sole parent with the same files is returned itself.
    pub async fn commit(
        &self,
        at: &Position,
        parents: &[String],
        message: &str,
        with_hooks: bool,
    ) -> Result<String> {
        let mut args = vec!["merge-base", "--independent"];
        args.extend(parents.iter().map(String::as_str));
        let listed = self.git.run(&args).await?;
        let mut parents: Vec<_> = parents.iter().filter(|parent| listed.contains(*parent)).collect();
        let mut seen = HashSet::new();
        parents.retain(|parent| seen.insert(*parent));
        if let [parent] = parents[..]
            && self.git.files_of(parent).await? == at.files
        {
            return Ok(parent.clone());
        }
        let (index, message_file) = (self.scratch_index()?, tempfile::NamedTempFile::new_in(&self.folder)?);
        let message_path = paths::text(message_file.path());
        fs::write(&message_file, message)?;
        index.git.run(&["read-tree", "--reset", &at.files]).await?;
        if with_hooks {
            let _ = index.git.run(&["update-index", "-q", "--refresh"]).await;
            for hook in [&["pre-commit"][..], &["commit-msg", "--", &message_path]] {
                let output =
                    with_own_hooks(&index.git, &[&["hook", "run", "--ignore-missing"], hook].concat())
                        .await?;
                ensure!(output.succeeded(), "the {} hook refused the commit:\n{}", hook[0], shown(&output));
            }
            self.unstage_copies(&index, &at.start).await?;
        }
        let files = index.git.value(&["write-tree"]).await?;
        let signs =
            self.git.value(&["config", "--bool", "commit.gpgSign"]).await.is_ok_and(|value| value == "true");
        let mut args = vec!["commit-tree", "-F", &message_path, &files];
        args.extend(signs.then_some("-S"));
        args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        self.git.value(&args).await.context("no commit was made; check git's `user.name` and `user.email`")
    }
}

/// With the repository's hooks, which the worker's other git calls switch off.
pub async fn with_own_hooks(git: &Git, args: &[&str]) -> Result<Output> {
    Ok(Spawn::new(&[&["git"], args].concat(), &git.folder, &git.vars).output(GIT_LIMIT, OUTPUT_LIMIT).await?)
}

/// What a hook or a remote said, for an error.
pub fn shown(output: &Output) -> String {
    let lines: Vec<_> = output.both.lines().filter(|line| !line.starts_with("hint:")).collect();
    let said = cut::head_and_tail(fence::masked(&lines.join("\n")).trim(), SHOWN_LIMIT);
    if said.is_empty() { format!("it {}", output.exit) } else { said }
}
