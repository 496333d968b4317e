//! Brings a checkout up to its upstream, if no local work is affected.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use super::git::{Git, GitDirs};
use crate::base::process::Vars;

const LIMIT: Duration = Duration::from_secs(120);

/// Whether it moved. A folder that follows no upstream is left alone; an error says why another was.
pub async fn fast_forward(folder: &Path, vars: &Vars) -> Result<bool> {
    let git = Git::new(folder, vars, LIMIT);
    if GitDirs::of(folder).is_none()
        || git.run(&["rev-parse", "--verify", "--quiet", "@{upstream}"]).await.is_err()
    {
        return Ok(false);
    }
    // Untracked files, such as new journal entries, are safe: git refuses to overwrite one.
    if !git.run(&["status", "--porcelain", "--untracked-files=no"]).await?.is_empty() {
        bail!("it has uncommitted changes");
    }
    git.run(&["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]).await?;
    if git.run(&["rev-list", "--count", "HEAD..@{upstream}"]).await?.trim() == "0" {
        return Ok(false);
    }
    git.run(&["merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "@{upstream}"]).await.map(|_| true)
}
