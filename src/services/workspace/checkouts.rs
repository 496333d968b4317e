//! The operator's own checkouts: which there are, and getting one more.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::Workplace;
use super::git::{Git, GitDirs};
use super::workplace::names_in;
use crate::base::process::Vars;
use crate::base::sort;
use crate::config::Org;

const CLONE_LIMIT: Duration = Duration::from_secs(30 * 60);

/// By name.
pub fn checkouts(org: &Org) -> Vec<Workplace> {
    let mut found = names_in(org);
    found.retain(|(_, folder)| GitDirs::of(folder).is_some());
    sort::by(&mut found, Ord::cmp);
    found.into_iter().map(|(name, checkout)| Workplace { name, checkout }).collect()
}

pub struct Origin {
    pub url: String,
    /// The newest one that was fetched from it.
    pub commit: Option<String>,
}

/// `None` if the checkout has no remote of that name. The remote is not asked.
pub async fn origin(workplace: &Workplace, vars: &Vars) -> Option<Origin> {
    let git = Git::new(&workplace.checkout, vars, Duration::from_secs(20));
    let url = git.run(&["remote", "get-url", "origin"]).await.ok()?;
    let newest = [
        "for-each-ref",
        "--count=1",
        "--sort=-committerdate",
        "--format=%(objectname)",
        "refs/remotes/origin",
    ];
    let commit = git.run(&newest).await.unwrap_or_default().lines().next().map(String::from);
    Some(Origin { url, commit })
}

/// Git refuses a folder that is not empty, and removes its own after a failure.
pub async fn clone(source: &str, parent: &Path, name: &str, vars: &Vars) -> Result<()> {
    std::fs::create_dir_all(parent)?;
    Git::new(parent, vars, CLONE_LIMIT).run(&["clone", "--quiet", "--", source, name]).await.map(drop)
}
