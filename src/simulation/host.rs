//! Stands in for the process table, git and memory.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use nix::sys::signal::Signal;
use nix::unistd::Pid;
use tokio_util::sync::CancellationToken;

use super::world::{BROKEN_REPO, Outside, REPOS};
use crate::base::process::{ProcessTable, Vars};
use crate::config::{Config, Org};
use crate::model::{Change, Health, Workspace};
use crate::services::memory::index::Document;
use crate::services::memory::interface::Memory;
use crate::services::memory::{Query, Recalled};
use crate::services::workspace::interface::Workspaces;
use crate::services::workspace::{PrepareError, Update};

impl ProcessTable for Outside {
    fn of_run(&self, run_id: &str) -> std::io::Result<Vec<Pid>> {
        let world = self.world();
        let own = world.processes.iter().filter(|process| process.run.id == run_id);
        Ok(own.map(|process| Pid::from_raw(process.pid)).collect())
    }

    fn signal(&self, pid: Pid, signal: Signal) {
        let mut world = self.world();
        if !crate::sabotage::is_dead() && (signal == Signal::SIGKILL || world.chance(90)) {
            world.processes.retain(|process| process.pid != pid.as_raw());
        }
    }
}

#[async_trait]
impl Workspaces for Outside {
    async fn prepare(
        &self,
        workspace: &mut Workspace,
        _: Option<&Update>,
        _: &Org,
        _: &Vars,
        _: Duration,
        stop: &CancellationToken,
    ) -> Result<Vec<String>, PrepareError> {
        stop.run_until_cancelled(self.wait(1..3000)).await;
        self.use_repo(&workspace.trees[0].repo).map(|()| Vec::new())
    }

    async fn probe(
        &self,
        _: &Path,
        _: &Org,
        repo: &str,
        _: &Vars,
        _: Duration,
        _: bool,
        _: &CancellationToken,
    ) -> Result<(), PrepareError> {
        self.wait(1..1000).await;
        self.use_repo(repo)
    }

    async fn guard(&self, _: &Workspace, _: &str, _: &Path, _: &mut Vars) -> Result<()> {
        Ok(())
    }

    async fn commits_by_session(&self, _: &Workspace, _: &str, _: &Vars) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn conflicts_with_base(
        &self,
        _: &Workspace,
        _: &str,
        base: &str,
        _: &str,
        _: &Vars,
    ) -> Result<Option<String>> {
        Ok(self.world().conflict_of(base))
    }

    async fn changes(&self, _: &Workspace, _: &Vars, _: &Path) -> Result<Vec<Change>> {
        Ok(Vec::new())
    }
}

#[async_trait]
impl Memory for Outside {
    async fn recall(&self, _: &Config, _: &Org, _: &Query, _: &str) -> Recalled {
        Health::default().into()
    }

    async fn remember(&self, _: &Config, _: &Org, _: Document) -> Result<()> {
        Ok(())
    }
}

impl Outside {
    fn use_repo(&self, repo: &str) -> Result<(), PrepareError> {
        let world = self.world();
        let is_broken = repo == REPOS[0] && world.now() < world.repo_broken_until;
        if is_broken { Err(PrepareError::Git(BROKEN_REPO.into())) } else { Ok(()) }
    }
}
