//! A task's branch on the remote: what is there, what may go there, and the push.

use anyhow::{Context, Result, ensure};

use super::base_branch::{ACCEPTED_TRAILER, BaseBranch};
use super::committing::{OUTPUT_LIMIT, shown, with_own_hooks};
use super::git::{self, GIT_LIMIT, Git};
use super::record::Layer;
use super::remote::{Remote, remote_and_branch};
use super::task_branch::TaskBranch;
use crate::base::process::Vars;
use crate::model::Tree;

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
        Remote { git: &self.git, name: &remote }.head_of(&self.name).await
    }

    /// The head of a blocker's branch, if exactly the layer's work was pushed there.
    pub async fn published(&self, layer: &Layer, remote: &str) -> Result<Option<String>> {
        let Some(head) = self.git.commit_of(&format!("refs/remotes/{remote}/{}", layer.branch)).await? else {
            return Ok(None);
        };
        Ok((self.git.files_of(&head).await? == layer.files).then_some(head))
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
    let remote = Remote { git: &git, name: remote };
    let pushed = remote.head_of(tree.branch.as_deref().context("the task has no branch")?).await?;
    let Some(base) = remote.head_of(base).await?.filter(|_| pushed.as_deref() == Some(head)) else {
        return Ok(None);
    };
    let Some(common) = git.merge_base(head, &base).await? else { return Ok(None) };
    Ok((!git.merge(&common, head, &base).await?.conflicts.is_empty()).then_some(base))
}
