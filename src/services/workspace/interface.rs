//! What a task's run does with its workspace. The simulation replaces git behind this trait.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::{PrepareError, Update};
use crate::base::process::Vars;
use crate::config::Org;
use crate::model::{Change, Workspace};

#[async_trait]
pub trait Workspaces: Send + Sync {
    /// Why no workspace can be used on this host.
    async fn host_fault(&self, _vars: &Vars) -> Option<String> {
        None
    }

    /// Returns notes for the report.
    async fn prepare(
        &self,
        workspace: &mut Workspace,
        update: Option<&Update>,
        org: &Org,
        vars: &Vars,
        limit: Duration,
        stop: &CancellationToken,
    ) -> Result<Vec<String>, PrepareError>;

    /// Prepares a scratch workspace of one repository as a task's would be, and removes every trace of it.
    #[allow(clippy::too_many_arguments)]
    async fn probe(
        &self,
        workspaces_dir: &Path,
        org: &Org,
        repo: &str,
        vars: &Vars,
        limit: Duration,
        with_setup: bool,
        stop: &CancellationToken,
    ) -> Result<(), PrepareError>;

    /// Writes the git guard into `folder`, points `vars` at it, and notes where the branches are.
    async fn guard(
        &self,
        workspace: &Workspace,
        claim_id: &str,
        folder: &Path,
        vars: &mut Vars,
    ) -> Result<()>;

    async fn commits_by_session(
        &self,
        workspace: &Workspace,
        claim_id: &str,
        vars: &Vars,
    ) -> Result<Vec<String>>;

    async fn changes(&self, workspace: &Workspace, vars: &Vars, patch: &Path) -> Result<Vec<Change>>;

    /// The base's commit, if the pushed `head` of the task's branch conflicts with it.
    async fn conflicts_with_base(
        &self,
        workspace: &Workspace,
        repo: &str,
        base_branch: &str,
        head: &str,
        vars: &Vars,
    ) -> Result<Option<String>>;
}

pub struct GitWorkspaces;

#[async_trait]
impl Workspaces for GitWorkspaces {
    async fn host_fault(&self, vars: &Vars) -> Option<String> {
        super::git_version::fault(vars).await
    }

    async fn prepare(
        &self,
        workspace: &mut Workspace,
        update: Option<&Update>,
        org: &Org,
        vars: &Vars,
        limit: Duration,
        stop: &CancellationToken,
    ) -> Result<Vec<String>, PrepareError> {
        workspace.prepare_with(update, org, vars, limit, stop).await
    }

    async fn probe(
        &self,
        workspaces_dir: &Path,
        org: &Org,
        repo: &str,
        vars: &Vars,
        limit: Duration,
        with_setup: bool,
        stop: &CancellationToken,
    ) -> Result<(), PrepareError> {
        super::probe::probe(workspaces_dir, org, repo, vars, limit, with_setup, stop).await
    }

    async fn guard(
        &self,
        workspace: &Workspace,
        claim_id: &str,
        folder: &Path,
        vars: &mut Vars,
    ) -> Result<()> {
        workspace.watch_commits(claim_id, vars).await?;
        workspace.watch_attachments()?;
        workspace.guard(folder, vars)
    }

    async fn commits_by_session(
        &self,
        workspace: &Workspace,
        claim_id: &str,
        vars: &Vars,
    ) -> Result<Vec<String>> {
        let commits = workspace.commits_by_session(claim_id, vars).await?;
        if let Err(error) = workspace.compare_attachments() {
            tracing::warn!("{error:#}");
        }
        Ok(commits)
    }

    async fn changes(&self, workspace: &Workspace, vars: &Vars, patch: &Path) -> Result<Vec<Change>> {
        workspace.changes(vars, patch).await
    }

    async fn conflicts_with_base(
        &self,
        workspace: &Workspace,
        repo: &str,
        base_branch: &str,
        head: &str,
        vars: &Vars,
    ) -> Result<Option<String>> {
        let Some(tree) = workspace.trees.iter().find(|tree| tree.repo == repo) else { return Ok(None) };
        super::pushing::conflicting_base(tree, base_branch, head, vars).await
    }
}
