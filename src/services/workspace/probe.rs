//! Finds out whether a repository can be worked in, without spending a card on it.

use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::git::{Git, GitDirs};
use super::{PrepareError, branch, empty_bin, resolve, worktree};
use crate::base::blocking;
use crate::base::process::{Output, Spawn, Vars};
use crate::config::Org;
use crate::config::task_settings::{Isolation, TaskSettings};
use crate::model::Workspace;

const CHECK_OUTPUT: usize = 12_000;

pub async fn probe(
    workspaces_dir: &Path,
    org: &Org,
    repo: &str,
    vars: &Vars,
    limit: Duration,
    with_setup: bool,
    stop: &CancellationToken,
) -> Result<(), PrepareError> {
    let plan = cleared(workspaces_dir, org, repo, "probe", vars, limit).await?;
    let mut scratch = plan.clone();
    let prepared = if with_setup {
        scratch.prepare(org, vars, limit, stop).await
    } else {
        scratch.check_out_until(org, vars, limit, stop).await.map_err(PrepareError::from)
    };
    let erased = erase(&plan, vars, limit).await;
    prepared.and(erased.map_err(PrepareError::from))
}

/// Prepares a scratch workspace, and runs the repository's `check` there as a task would. `None` if it has none.
pub async fn try_check(
    workspaces_dir: &Path,
    org: &Org,
    repo: &str,
    vars: &Vars,
    stop: &CancellationToken,
) -> Result<Option<io::Result<Output>>, PrepareError> {
    // Even with `isolation: none`, the operator's own files are left alone.
    let settings = TaskSettings { isolation: Isolation::Worktree, ..org.tasks_in(repo).clone() };
    let (org, limit) =
        (&Org { repos: vec![(repo.into(), settings.clone())], ..org.clone() }, settings.session.timeout);
    let plan = cleared(workspaces_dir, org, repo, "doctor", vars, limit).await?;
    let mut scratch = plan.clone();
    let checked = async {
        scratch.prepare(org, vars, limit, stop).await?;
        let (Some(argv), Some(tree)) = (&settings.check, scratch.trees.first()) else { return Ok(None) };
        let mut spawn = Spawn::new(argv, &tree.path, vars);
        tree.export(&mut spawn.vars);
        Ok(Some(match scratch.confine(org, &spawn) {
            Ok(confined) => {
                confined.spawn.output_until(stop.cancelled(), settings.check_timeout, CHECK_OUTPUT).await
            }
            Err(error) => Err(error),
        }))
    };
    let checked = checked.await;
    erase(&plan, vars, limit).await?;
    checked
}

/// The plan of the scratch workspace for this `purpose`, with whatever an earlier one left removed.
async fn cleared(
    workspaces_dir: &Path,
    org: &Org,
    repo: &str,
    purpose: &str,
    vars: &Vars,
    limit: Duration,
) -> Result<Workspace, PrepareError> {
    let workplaces = resolve(org, &[repo.into()]).map_err(PrepareError::Git)?;
    // No card's id holds a NUL, so no task has this folder or branch.
    let id = format!("{purpose}\0{}", workplaces.first().map_or(repo, |place| &place.name));
    let plan = Workspace::plan(workspaces_dir, org, &id, purpose, &workplaces, None);
    erase(&plan, vars, limit).await?;
    Ok(plan)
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
    let _ = blocking::try_run(move || empty_bin(&parent)).await?;
    Ok(())
}
