//! `accept` and `publish`. They run in the caller's process, and the holder sends their writes to the board.

use anyhow::{Context as _, Result};

use crate::base::process::descendants::RUN_VARIABLE;
use crate::config::Config;
use crate::daemon::Settings;
use crate::model::{AfterState, Run, Write, new_id};
use crate::run::Shared;
use crate::run::attention::alerts;
use crate::store::{Store, outbox, runs};
use crate::work::task::handed_back::HandedBack;
use crate::work::task::{accept, publish, version};

pub struct Merging {
    settings: Settings,
    /// The run whose `after` command this process is.
    after: Option<Run>,
}

impl Merging {
    /// Fails inside a session or a check.
    pub fn open(config: Config, command: &str) -> Result<Merging> {
        let store = Store::open_if_present(&config.state_dir)?;
        let run =
            std::env::var(RUN_VARIABLE).ok().map(|id| store.read(|db| runs::get(db, &id))).transpose()?;
        let is_in_after =
            |run: &Run| run.after.as_ref().is_some_and(|after| after.state == AfterState::Running);
        let after = run.flatten().filter(is_in_after);
        if after.is_none() {
            super::steering::refuse_sessions(command)?;
        }
        Ok(Merging { settings: Settings::new(config, store), after })
    }

    /// The latest run of the task that is named, else the one whose `after` this is or in whose workspace it runs.
    pub fn find(&self, typed: Option<&str>) -> Result<Run> {
        match (typed, &self.after) {
            (None, Some(run)) => super::tasks::require_task(run).map(|()| run.clone()),
            _ => super::tasks::find(&self.settings.shared.store, typed),
        }
    }

    pub async fn accept(&self, run: &Run, pushes: bool, force: bool) -> Result<String> {
        self.accept_version(run, None, pushes, force).await
    }

    /// With `seen`, it refuses work that has changed since it had that version.
    pub async fn accept_version(
        &self,
        run: &Run,
        seen: Option<&str>,
        pushes: bool,
        force: bool,
    ) -> Result<String> {
        let task = HandedBack::open(self.settings.context(&run.org)?, run, force).await?;
        if let Some(seen) = seen {
            version::check(&task, seen).await?;
        }
        let said = accept::accept(&task, pushes).await?.join(" ");
        drop(task);
        self.send(run).await.context(said.clone()).map(|()| said)
    }

    pub async fn publish(&self, run: &Run, is_draft: bool, force: bool) -> Result<String> {
        let context = self.settings.context(&run.org)?;
        let task = HandedBack::open(context, run, force).await?;
        let (said, address) = (publish::publish(&task, is_draft).await?.join(" "), task.task.address());
        drop(task);
        if said.is_empty() {
            return Ok("Nothing to publish: the task has no changes that its base lacks.".into());
        }
        // The worker posts the last line of `after`.
        if self.after.is_none() {
            let note = Write::note(format!("published:{}", new_id()), said.clone(), "Published.");
            context.store().write(|db| outbox::push(db, &address, note, context.now()))?;
        }
        self.send(run).await.context(said.clone()).map(|()| said)
    }

    /// In `after`, the worker sends the card's writes when the command has ended.
    async fn send(&self, run: &Run) -> Result<()> {
        if self.after.as_ref().is_some_and(|after| after.key() == run.key()) {
            return Ok(());
        }
        let Shared { store, clock, .. } = &self.settings.shared;
        store.write(|db| alerts::clear_of_run(db, run, clock.now()))?;
        super::commands::send_writes(&self.settings.config, run).await
    }
}
