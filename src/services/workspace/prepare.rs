//! Brings a planned workspace to the state in which a session can start, from wherever it is.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use tokio_util::sync::CancellationToken;

use super::git::Git;
use super::made::Maker;
use super::record::{self, Progress, Record};
use super::snapshot::Snapshot;
use super::update::Update;
use super::worktree::Worktree;
use super::{copy, restore};
use crate::base::process::{Spawn, Vars};
use crate::base::text::{cut, fence, secrets};
use crate::config::Org;
use crate::model::{Tree, Workspace};
use crate::services::sandbox::Confined;

const SETUP_OUTPUT: usize = 1500;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PrepareError {
    /// A `setup` command failed. The next try runs all of them again.
    #[error("{0}")]
    Setup(String),
    #[error("{0}")]
    Git(String),
}

impl From<anyhow::Error> for PrepareError {
    fn from(error: anyhow::Error) -> Self {
        PrepareError::Git(format!("{error:#}"))
    }
}

impl Workspace {
    /// Returns notes for the report. `limit` bounds each git call, and each tree's `setup` as a whole.
    pub async fn prepare(
        &mut self,
        org: &Org,
        vars: &Vars,
        limit: Duration,
        stop: &CancellationToken,
    ) -> Result<Vec<String>, PrepareError> {
        self.prepare_with(None, org, vars, limit, stop).await
    }

    /// As `prepare`, with the `update` between the checkout and `setup`.
    pub async fn prepare_with(
        &mut self,
        update: Option<&Update>,
        org: &Org,
        vars: &Vars,
        limit: Duration,
        stop: &CancellationToken,
    ) -> Result<Vec<String>, PrepareError> {
        let used: Vec<_> =
            self.trees.iter().filter(|tree| tree.base.is_some()).map(|tree| tree.repo.clone()).collect();
        let mut was_used = self.was_used();
        let mut notes = self.check_out_until(org, vars, limit, stop).await?;
        if let Some(update) = update {
            let updating = stop.run_until_cancelled(self.update(update, &used, org, vars));
            notes.extend(updating.await.context("it was stopped")??);
            // Another session wrote the work that it stands on.
            was_used |= !self.stacked_on().is_empty();
        }

        let confine = |spawn: &Spawn| match was_used {
            true => self.confine(org, spawn),
            false => Ok(Confined::unconfined(spawn.clone())),
        };
        // Last, because one repository's setup may need its neighbours.
        for tree in self.trees.iter().filter(|tree| !tree.retired) {
            let (commands, folder) = (&org.tasks_in(&tree.repo).setup, record::folder(&self.folder, tree));
            let record = Record::load(&folder).context("the workspace's record cannot be read")?;
            if record.progress != Progress::SetUp && !commands.is_empty() {
                let set_up =
                    self.noting_files(Maker::Setup, set_up(tree, commands, &confine, vars, limit, stop));
                match restore::keeping_restored(&tree.path, record.restored.as_deref(), set_up).await? {
                    Ok(()) => Record { progress: Progress::SetUp, ..record }.save(&folder)?,
                    // The conflict may be the cause, and only a session can resolve it.
                    Err(error) if !self.unresolved().is_empty() => notes.push(error.to_string()),
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(notes)
    }

    /// Everything but `setup`.
    pub async fn check_out_until(
        &mut self,
        org: &Org,
        vars: &Vars,
        limit: Duration,
        stop: &CancellationToken,
    ) -> Result<Vec<String>> {
        stop.run_until_cancelled(self.check_out(org, vars, limit)).await.context("it was stopped")?
    }

    async fn check_out(&mut self, org: &Org, vars: &Vars, limit: Duration) -> Result<Vec<String>> {
        self.trees.retain(|tree| {
            !tree.retired || tree.saved.is_some() || (tree.base.is_some() && tree.path.is_dir())
        });
        let mut notes = Vec::new();
        for tree in self.trees.iter_mut().filter(|tree| !tree.retired) {
            let (settings, folder) = (org.tasks_in(&tree.repo), record::folder(&self.folder, tree));
            let git = Git::new(&tree.checkout, vars, limit);
            let mut record = match &tree.branch {
                Some(branch) => {
                    let wanted_base = tree.base_setting(org);
                    Worktree { tree, branch, wanted_base, copy: &settings.copy, record_folder: &folder, git }
                        .ensure(&mut notes)
                        .await?
                }
                None => in_place(git, &folder).await?,
            };
            tree.saved = None;
            if tree.branch.is_some() {
                tree.branch = record.branch.clone().or(tree.branch.take());
                (tree.base, tree.base_commit) = (record.base.clone(), Some(record.start.clone()));
                copy::bring_all(tree, &settings.copy, &mut record, &folder, &mut notes).await?;
            }
        }
        Ok(notes)
    }
}

/// Remembers the files as they are now, so that the operator's own edits are not taken for the task's.
async fn in_place(git: Git, folder: &Path) -> Result<Record> {
    if let Some(record) = Record::load(folder) {
        return Ok(record);
    }
    let start = Snapshot::keep(git, folder).await?;
    let record = Record { progress: Progress::Created, start, ..Record::default() };
    record.save(folder).map(|()| record)
}

async fn set_up(
    tree: &Tree,
    commands: &[Vec<String>],
    confine: &impl Fn(&Spawn) -> std::io::Result<Confined>,
    vars: &Vars,
    limit: Duration,
    stop: &CancellationToken,
) -> Result<(), PrepareError> {
    let mut vars = vars.clone();
    tree.export(&mut vars);
    let mut left = limit;
    for argv in commands {
        let (command, started) = (Spawn::new(argv, &tree.path, &vars), Instant::now());
        let output = async {
            let confined = confine(&command)?;
            confined.spawn.output_until(stop.cancelled(), left, 64 * 1024).await
        };
        let (how, said) = match output.await {
            Ok(output) if output.succeeded() => {
                left = left.saturating_sub(started.elapsed());
                continue;
            }
            Ok(output) => (output.exit.to_string(), output.both),
            Err(error) => (format!("failed: {error}"), String::new()),
        };
        let reason =
            secrets::mask(&format!("the setup command `{}` in {} {how}", command.display(), tree.repo));
        let said = cut::head_and_tail(fence::printable(&secrets::mask(&said)).trim(), SETUP_OUTPUT);
        return Err(PrepareError::Setup(if said.is_empty() { reason } else { format!("{reason}:\n{said}") }));
    }
    Ok(())
}
