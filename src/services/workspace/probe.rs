//! Finds out whether a repository can be worked in, without spending a card on it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::git::{Git, GitDirs};
use super::{PrepareError, branch, empty_bin, resolve, worktree};
use crate::base::process::Vars;
use crate::config::Org;
use crate::model::Workspace;

pub async fn probe(
    workspaces_dir: &Path,
    org: &Org,
    repo: &str,
    vars: &Vars,
    limit: Duration,
    with_setup: bool,
    stop: &CancellationToken,
) -> Result<(), PrepareError> {
    let workplaces = resolve(org, &[repo.into()]).map_err(PrepareError::Git)?;
    // No card's id holds a NUL, so no task has this folder or branch.
    let id = format!("probe\0{}", workplaces.first().map_or(repo, |place| &place.name));
    let plan = Workspace::plan(workspaces_dir, org, &id, "probe", &workplaces, None);
    erase(&plan, vars, limit).await?;
    let mut scratch = plan.clone();
    let prepared = if with_setup {
        scratch.prepare(org, vars, limit, stop).await
    } else {
        scratch.check_out_until(org, vars, limit, stop).await.map_err(PrepareError::from)
    };
    let erased = erase(&plan, vars, limit).await;
    prepared.and(erased.map_err(PrepareError::from))
}

async fn erase(plan: &Workspace, vars: &Vars, limit: Duration) -> Result<()> {
    plan.move_to_bin()?;
    for tree in &plan.trees {
        let (Some(planned), Some(dirs)) = (&tree.branch, GitDirs::of(&tree.checkout)) else { continue };
        let _turn = dirs.lock().await;
        let git = Git::new(&tree.checkout, vars, limit);
        worktree::unregister(&dirs, &tree.path);
        if let Some(name) = branch::existing(&git, planned).await? {
            git.run(&["update-ref", "-d", &format!("refs/heads/{name}")]).await?;
        }
    }
    let parent = plan.folder.parent().context("the workspace has no parent folder")?.to_path_buf();
    // What cannot be deleted now is left to `gc`, and says nothing about the repository.
    let _ = tokio::task::spawn_blocking(move || empty_bin(&parent)).await?;
    Ok(())
}
