//! Asks a repository's remote for its default branch, and fetches from it.

use std::time::Duration;

use anyhow::{Result, anyhow};

use super::git::{self, Git};

const ANSWER_LIMIT: Duration = Duration::from_secs(20);
const FETCH_LIMIT: Duration = Duration::from_secs(120);
const FETCH: [&str; 6] =
    ["fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--refmap="];

pub struct Head {
    pub branch: String,
    pub commit: Option<String>,
}

pub struct Remote<'a> {
    pub git: &'a Git,
    pub name: &'a str,
}

impl Remote<'_> {
    /// Asks the remote, because the checkout's `origin/HEAD` is often missing or stale.
    pub async fn default_branch(&self) -> Result<Option<Head>, String> {
        let listed = self.call(&["ls-remote", "--symref", "--", self.name, "HEAD"], ANSWER_LIMIT).await?;
        let values = || listed.lines().filter_map(|line| line.strip_suffix("\tHEAD"));
        let commit = values().find(|value| !value.starts_with("ref: ")).map(String::from);
        let branch = values().find_map(|value| value.strip_prefix("ref: refs/heads/"));
        Ok(branch.map(|branch| Head { branch: branch.into(), commit }))
    }

    /// Just the branch if the remote has it. A tag or a commit needs everything.
    pub async fn fetch(&self, branch: Option<&str>) -> Result<(), String> {
        if let Some(branch) = branch
            && self.fetch_branch(branch).await?
        {
            return Ok(());
        }
        self.call(&[&FETCH[..], &["--", self.name, &self.refspec("*")]].concat(), FETCH_LIMIT).await.map(drop)
    }

    /// Fetches the branch and returns its head. `None` if the remote has no such branch.
    pub async fn head_of(&self, branch: &str) -> Result<Option<String>> {
        let name = self.name;
        let failed = |why| anyhow!("{name}/{branch} could not be fetched: {why}");
        match self.fetch_branch(branch).await.map_err(failed)? {
            true => self.git.commit_of(&format!("refs/remotes/{name}/{branch}")).await,
            false => Ok(None),
        }
    }

    /// Returns whether the remote has it.
    async fn fetch_branch(&self, branch: &str) -> Result<bool, String> {
        let refspec = self.refspec(branch);
        match self.call(&[&FETCH[..], &["--no-tags", "--", self.name, &refspec]].concat(), FETCH_LIMIT).await
        {
            Err(why) if why.contains("couldn't find remote ref") || why.contains("invalid refspec") => {
                Ok(false)
            }
            result => result.map(|_| true),
        }
    }

    fn refspec(&self, branch: &str) -> String {
        format!("+refs/heads/{branch}:refs/remotes/{}/{branch}", self.name)
    }

    async fn call(&self, args: &[&str], limit: Duration) -> Result<String, String> {
        match self.git.spawn(args).output(self.git.limit.min(limit), 64 * 1024).await {
            Ok(output) if output.succeeded() => Ok(output.stdout),
            Ok(output) => Err(git::error_line(&output)),
            Err(error) => Err(error.to_string()),
        }
    }
}

/// Splits a base such as `upstream/main`. One that names no remote is on `origin`, else on the first.
pub async fn remote_and_branch<'a>(
    git: &Git,
    base: Option<&'a str>,
) -> Result<(Option<String>, Option<&'a str>)> {
    let listed = git.run(&["remote"]).await?;
    let is_remote = |name: &str| listed.lines().any(|remote| remote == name);
    Ok(match base.and_then(|name| name.split_once('/')).filter(|(remote, _)| is_remote(remote)) {
        Some((remote, branch)) => (Some(remote.into()), Some(branch)),
        None if is_remote("origin") => (Some("origin".into()), base),
        None => (listed.lines().next().map(String::from), base),
    })
}
