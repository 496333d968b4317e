//! A task's base as the remote and the operator's checkout have it, and how `accept` moves it.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::git::{self, GIT_LIMIT, Git, GitDirs};
use super::task_branch::TaskBranch;
use super::{base, lock};
use crate::config::Org;

/// Marks a commit that `accept` made.
pub const ACCEPTED_TRAILER: &str = "Agent-Worker-Task";

pub struct BaseBranch {
    /// Such as `origin/main`.
    pub name: String,
    /// The remote's, if there is one.
    pub commit: String,
    pub fetch_failure: Option<String>,
    /// Such as `main`. `None` for a tag or a commit.
    pub branch: Option<String>,
    /// Set if `name` is a remote's branch.
    pub remote: Option<String>,
    /// The commit of the checkout's own branch.
    pub local: Option<String>,
    /// Runs in the operator's checkout.
    git: Git,
}

impl TaskBranch {
    fn checkout(&self) -> Git {
        Git::new(&self.tree.checkout, &self.git.vars, GIT_LIMIT)
    }

    pub async fn fetch_base(&self, org: &Org) -> Result<BaseBranch> {
        let (git, wanted) = (self.checkout(), self.tree.base_setting(org));
        let dirs = GitDirs::of(&git.folder).context("the checkout is gone")?;
        let _turn = dirs.lock().await;
        // Without a remote, the branch that happens to be checked out today is not the task's base.
        let keeps_its_own = wanted.is_none() && git.value(&["remote"]).await?.is_empty();
        let found =
            base::find(&git, &dirs, self.record.base.as_deref().filter(|_| keeps_its_own).or(wanted)).await?;
        BaseBranch::of(git, found.name, found.commit, found.fetch_failure).await
    }

    /// As it was last fetched.
    pub async fn known_base(&self) -> Result<BaseBranch> {
        let name = self.record.base.clone().context("it has no base")?;
        let commit = self.checkout().commit_of(&name).await?.unwrap_or(self.record.start.clone());
        BaseBranch::of(self.checkout(), name, commit, None).await
    }

    /// Keeps two `accept` commands off one repository.
    pub async fn lock_repository(&self) -> Result<File> {
        lock::folder(&self.dirs.common).await
    }
}

impl BaseBranch {
    async fn of(git: Git, name: String, commit: String, fetch_failure: Option<String>) -> Result<BaseBranch> {
        let (first, rest) = name.split_once('/').unwrap_or(("", &name));
        let refs =
            [format!("refs/remotes/{name}"), format!("refs/heads/{rest}"), format!("refs/heads/{name}")];
        let (branch, remote, local) = match &git.commits(&refs.each_ref().map(String::as_str)).await?[..] {
            [Some(_), local, _] if !first.is_empty() => {
                (Some(rest.into()), Some(first.into()), local.clone())
            }
            [_, _, local] => (local.as_ref().map(|_| name.clone()), None, local.clone()),
            _ => (None, None, None),
        };
        Ok(BaseBranch { name, commit, fetch_failure, branch, remote, local, git })
    }

    /// The local branch's commits that the remote lacks, newest first: those of `accept`, or all others.
    pub async fn unpushed(&self, accepted: bool) -> Result<Vec<String>> {
        let Some(local) = self.local.as_ref().filter(|local| **local != self.commit) else {
            return Ok(Vec::new());
        };
        let (range, grep) = (format!("{}..{local}", self.commit), format!("--grep=^{ACCEPTED_TRAILER}: "));
        let mut args = vec!["rev-list", &grep, &range];
        args.extend((!accepted).then_some("--invert-grep"));
        Ok(self.git.run(&args).await?.lines().map(String::from).collect())
    }

    /// The commit that an accepted one follows: the local branch's, unless that is merely behind.
    pub async fn tip(&self) -> Result<String> {
        match &self.local {
            Some(local) if !self.git.is_ancestor(local, &self.commit).await? => Ok(local.clone()),
            _ => Ok(self.commit.clone()),
        }
    }

    /// Fails unless pushing a child of `tip` would send accepted commits and nothing else.
    pub async fn check_pushable(&self) -> Result<()> {
        let (name, folder) = (&self.name, self.git.folder.display());
        if let Some(why) = &self.fetch_failure {
            bail!("{name} could not be fetched ({why}); try again, or leave out --push");
        } else if self.remote.is_none() {
            bail!("{name} in {folder} is on no remote; push it once yourself, or leave out --push");
        }
        let others = self.unpushed(false).await?;
        if let Some(newest) = others.first() {
            bail!(
                "--push would also send your own unpushed commits in {folder}, such as {newest:.10}; push those first, or leave out --push"
            );
        } else if !self.git.is_ancestor(&self.commit, &self.tip().await?).await? {
            bail!(
                "{name} has moved since work was accepted without --push; run `git pull --rebase` in {folder} first"
            );
        }
        Ok(())
    }

    /// The working tree in which the local branch is checked out, if any.
    async fn in_use_at(&self, branch: &str) -> Result<Option<Git>> {
        let listed = self.git.run(&["worktree", "list", "--porcelain", "-z"]).await?;
        let wanted = format!("branch refs/heads/{branch}");
        let entry = listed.split("\0\0").find(|entry| entry.split('\0').any(|line| line == wanted));
        let folder = entry.and_then(|entry| entry.split('\0').next()?.strip_prefix("worktree "));
        Ok(folder.map(|folder| Git::new(Path::new(folder), &self.git.vars, GIT_LIMIT)))
    }

    /// Fails if `advance` would be refused for the sake of uncommitted work.
    pub async fn check_advance(&self, to: &str) -> Result<()> {
        let (Some(branch), Some(from)) = (&self.branch, &self.local) else { return Ok(()) };
        let common = GitDirs::of(&self.git.folder).context("the checkout is gone")?.common;
        let worktrees = std::fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten();
        for folder in worktrees.map(|entry| entry.path()).chain([common]) {
            let rebased = ["rebase-merge", "rebase-apply"]
                .map(|kind| git::first_line(&folder.join(kind).join("head-name")));
            if rebased.contains(&Some(format!("refs/heads/{branch}"))) {
                bail!("{branch} of {} is being rebased; finish that first", self.git.folder.display());
            }
        }
        let Some(git) = self.in_use_at(branch).await?.filter(|_| from != to) else { return Ok(()) };
        let folder = git.folder.display();
        if git.commit_of("MERGE_HEAD").await?.is_some() {
            bail!("a merge is under way in {folder}; conclude it first");
        }
        let mut changed = git.changed_paths(from, to).await?;
        changed.sort();
        let status =
            ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching"];
        let listed = git.run(&status).await?;
        let mut dirty = listed.split('\0').filter_map(|row| row.get(3..));
        match dirty.find(|dirty| is_in_the_way(&git.folder, dirty, &changed)) {
            Some(path) => bail!("`{path}` has uncommitted changes in {folder}; commit or stash them first"),
            None => Ok(()),
        }
    }

    /// Fast-forwards the local branch, with its files where it is checked out.
    pub async fn advance(&self, to: &str) -> Result<()> {
        let Some(branch) = self.branch.as_ref().filter(|_| self.local.as_deref() != Some(to)) else {
            return Ok(());
        };
        match (self.in_use_at(branch).await?, &self.local) {
            (Some(git), _) => {
                git.run(&["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", to])
                    .await?
            }
            (None, Some(from)) => {
                self.git.run(&["update-ref", &format!("refs/heads/{branch}"), to, from]).await?
            }
            (None, None) => self.git.run(&["branch", "--no-track", "--", branch, to]).await?,
        };
        Ok(())
    }
}

/// `dirty` is a path of `git status`, where a folder ends with a slash. `changed` is sorted.
fn is_in_the_way(checkout: &Path, dirty: &str, changed: &[String]) -> bool {
    let folder = format!("{}/", dirty.trim_end_matches('/'));
    let from_folder = changed.iter().skip(changed.partition_point(|path| *path < folder));
    let mut below = from_folder.take_while(|path| path.starts_with(&folder));
    if dirty.ends_with('/') {
        return below.any(|path| checkout.join(path).symlink_metadata().is_ok());
    }
    let mut ancestors = Path::new(dirty).ancestors().filter_map(Path::to_str);
    below.next().is_some()
        || ancestors.any(|above| changed.binary_search_by(|path| (**path).cmp(above)).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uncommitted_work_is_in_the_way_of_its_own_path_and_of_those_above_and_below() {
        let checkout = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(checkout.path().join("out/there")).unwrap();
        let changed = ["a", "b-c", "b.c", "b/c/d", "new/file", "out/absent", "out/there"].map(String::from);
        for dirty in ["a", "a/x/y", "b", "b/c", "b/c/d", "out/"] {
            assert!(is_in_the_way(checkout.path(), dirty, &changed), "{dirty}");
        }
        for dirty in ["aa", "b/c/e", "b/cc", "ne", "new/", "z"] {
            assert!(!is_in_the_way(checkout.path(), dirty, &changed), "{dirty}");
        }
    }
}
