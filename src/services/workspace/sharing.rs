//! Commits and pushes for `accept` and `publish`, and reads a task's branch from the remote.

use std::collections::HashSet;
use std::fs;

use anyhow::{Context, Result, bail, ensure};

use super::base::remote_and_branch;
use super::base_branch::{ACCEPTED_TRAILER, BaseBranch};
use super::git::{self, GIT_LIMIT, Git};
use super::record::{Layer, Position};
use super::task_branch::TaskBranch;
use crate::base::process::{Exit, Output, Spawn, Vars};
use crate::base::text::{cut, fence};
use crate::config::paths;
use crate::model::Tree;

const OUTPUT_LIMIT: usize = 64 * 1024;
const SHOWN_LIMIT: usize = 1500;

impl TaskBranch {
    /// The base's remote, else the usual one.
    pub async fn remote(&self, base: &BaseBranch) -> Result<Option<String>> {
        if base.remote.is_some() {
            return Ok(base.remote.clone());
        }
        Ok(remote_and_branch(&self.git, None).await?.0)
    }

    pub async fn remote_url(&self, remote: &str) -> Result<String> {
        self.git.value(&["config", "--get", &format!("remote.{remote}.url")]).await
    }

    /// The head of its branch on the remote. `None` if the remote has no such branch.
    pub async fn fetch_pushed(&self, base: &BaseBranch) -> Result<Option<String>> {
        let Some(remote) = self.remote(base).await? else { return Ok(None) };
        let _turn = self.dirs.lock().await;
        fetch(&self.git, &remote, &self.name).await
    }

    /// The head of a blocker's branch, if exactly the layer's work was pushed there.
    pub async fn published(&self, layer: &Layer, remote: &str) -> Result<Option<String>> {
        let Some(head) = self.git.commit_of(&format!("refs/remotes/{remote}/{}", layer.branch)).await? else {
            return Ok(None);
        };
        Ok((self.git.files_of(&head).await? == layer.files).then_some(head))
    }

    pub async fn is_ancestor(&self, old: &str, new: &str) -> Result<bool> {
        self.git.is_ancestor(old, new).await
    }

    pub async fn merge_base(&self, one: &str, other: &str) -> Result<Option<String>> {
        self.git.merge_base(one, other).await
    }

    /// Fails if pushing `head` would publish what is not the task's to publish.
    pub async fn check_history(&self, head: &str, base: &BaseBranch) -> Result<()> {
        let (unpushed, folder) = (["rev-list", "-1", head, "--not", "--remotes"], self.tree.path.display());
        let copied: Vec<_> = self.record.copied.iter().map(|path| format!(":(literal){path}")).collect();
        let with_copies =
            [&unpushed[..], &["--full-history", "--"], &Vec::from_iter(copied.iter().map(String::as_str))]
                .concat();
        ensure!(
            copied.is_empty() || self.git.value(&with_copies).await?.is_empty(),
            "a commit in {folder} holds a file that `copy` brought; take it out of that commit first"
        );
        let trailer = format!("--grep=^{ACCEPTED_TRAILER}: ");
        let mut is_own = self.git.value(&[&unpushed[..], &[&trailer]].concat()).await?.is_empty();
        if let Some(local) = &base.local
            && let Some(shared) = self.git.merge_base(head, local).await?
        {
            is_own &= self.git.is_ancestor(&shared, &base.commit).await?;
        }
        ensure!(
            is_own,
            "its branch has commits of your checkout that {0} lacks; push those, or rebase {folder} onto {0}",
            base.name
        );
        Ok(())
    }

    pub async fn files_of(&self, commit: &str) -> Result<String> {
        self.git.files_of(commit).await
    }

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

    /// Never by force.
    pub async fn push(&self, remote: &str, commit: &str, branch: &str, with_hooks: bool) -> Result<()> {
        let refspec = format!("{commit}:refs/heads/{branch}");
        let args =
            ["push", "--quiet", "--no-follow-tags", "--recurse-submodules=check", "--", remote, &refspec];
        let output = if with_hooks {
            with_own_hooks(&self.git, &args).await?
        } else {
            self.push_lfs_files(remote, commit).await?;
            self.git.spawn(&args).output(GIT_LIMIT, OUTPUT_LIMIT).await?
        };
        ensure!(output.succeeded(), "the push to {remote}/{branch} was refused:\n{}", shown(&output));
        Ok(())
    }

    /// What Git LFS's own hook would do.
    async fn push_lfs_files(&self, remote: &str, commit: &str) -> Result<()> {
        if self
            .git
            .run(&["grep", "--quiet", "filter=lfs", commit, "--", ":(glob)**/.gitattributes"])
            .await
            .is_ok()
        {
            let changed = self.git.changed_paths(&self.record.start, commit).await?;
            ensure!(
                !changed.contains(&".lfsconfig".into()),
                "the task changed `.lfsconfig`; push it by hand"
            );
            self.git.run(&["lfs", "push", remote, commit]).await?;
        }
        Ok(())
    }

    pub fn note_pushed(&mut self, commit: &str) -> Result<()> {
        self.record.pushed = Some(commit.into());
        self.record.save(&self.folder)
    }
}

/// The base's commit, if `head` of the tree's branch conflicts with it.
pub(super) async fn conflicting_base(
    tree: &Tree,
    base: &str,
    head: &str,
    vars: &Vars,
) -> Result<Option<String>> {
    let git = Git::new(&tree.checkout, vars, GIT_LIMIT);
    let dirs = git::GitDirs::of(&tree.checkout).context("the checkout is gone")?;
    let (Some(remote), _) = &remote_and_branch(&git, tree.base.as_deref()).await? else { return Ok(None) };
    let _turn = dirs.lock().await;
    let pushed = fetch(&git, remote, tree.branch.as_deref().context("the task has no branch")?).await?;
    let Some(base) = fetch(&git, remote, base).await?.filter(|_| pushed.as_deref() == Some(head)) else {
        return Ok(None);
    };
    let Some(common) = git.merge_base(head, &base).await? else { return Ok(None) };
    Ok((!git.merge(&common, head, &base).await?.conflicts.is_empty()).then_some(base))
}

async fn fetch(git: &Git, remote: &str, branch: &str) -> Result<Option<String>> {
    let tracking = format!("refs/remotes/{remote}/{branch}");
    let refspec = format!("+refs/heads/{branch}:{tracking}");
    let args = [&super::base::FETCH[..], &["--no-tags", "--", remote, &refspec]].concat();
    let output = git.spawn(&args).output(super::base::FETCH_LIMIT, OUTPUT_LIMIT).await?;
    match output.exit {
        Exit::Code(0) => git.commit_of(&tracking).await,
        _ if output.stderr.contains("couldn't find remote ref") => Ok(None),
        _ => bail!("{remote}/{branch} could not be fetched: {}", git::error_line(&output)),
    }
}

/// With the repository's hooks, which the worker's other git calls switch off.
async fn with_own_hooks(git: &Git, args: &[&str]) -> Result<Output> {
    Ok(Spawn::new(&[&["git"], args].concat(), &git.folder, &git.vars).output(GIT_LIMIT, OUTPUT_LIMIT).await?)
}

fn shown(output: &Output) -> String {
    let lines: Vec<_> = output.both.lines().filter(|line| !line.starts_with("hint:")).collect();
    let said = cut::head_and_tail(fence::masked(&lines.join("\n")).trim(), SHOWN_LIMIT);
    if said.is_empty() { format!("it {}", output.exit) } else { said }
}
