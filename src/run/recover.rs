//! Settles a run whose driver is gone: the worker died, or lost hold of it.

use std::path::Path;

use anyhow::Result;
use async_trait::async_trait;

use super::{Shared, ledger};
use crate::base::clock::Time;
use crate::base::process::descendants;
use crate::model::{Ending, Fault, Run};
use crate::services::runner::claude::Record;
use crate::store::folder::{RunFolder, StateFolder};
use crate::store::runs;

/// Where an orphan's processes and files are.
#[async_trait]
pub trait Leftovers: Send + Sync {
    async fn end(&self, run: &Run, folder: &RunFolder);
}

pub struct OnThisMachine;

#[async_trait]
impl Leftovers for OnThisMachine {
    async fn end(&self, run: &Run, folder: &RunFolder) {
        clean_up(run, folder).await
    }
}

/// Leaves nothing of a run but its record.
pub async fn clean_up(run: &Run, folder: &RunFolder) {
    let ended = descendants::end(&run.id).await;
    if ended > 0 {
        tracing::info!("{}: ended {ended} of its processes that were still running", run.label());
    }
    let _ = std::fs::remove_dir_all(folder.live());
}

/// Ends the run's processes, since the CLI works on without its parent, and gives the run an ending.
pub async fn end_orphan(shared: &Shared, state_dir: &Path, run: &mut Run) -> Result<()> {
    if run.ending.is_some() {
        return Ok(());
    }
    #[cfg(test)]
    if crate::sabotage::has_removed(crate::sabotage::Safeguard::EndingOrphans) {
        run.end(Ending::fault(Fault::Crash, ""), shared.clock.now());
        return shared.store.write(|db| runs::save(db, run));
    }
    let folder = StateFolder(state_dir).run(&run.id);
    shared.leftovers.end(run, &folder).await;
    let now = shared.clock.now();
    let last_sign_of_life =
        folder.events().metadata().and_then(|file| file.modified()).map_or(run.started_at, Time::from);
    let ending = Ending::fault(Fault::Crash, "The worker stopped while this was running.");
    run.end(ending.clone(), last_sign_of_life.max(run.started_at).min(now));
    if run.spent.is_some() {
        return shared.store.write(|db| runs::save(db, run));
    }
    let mut record = Record::replay(&folder.events());
    record.worked |= run.worked;
    let saved_totals = ledger::consult_transcript(&shared.store, run, &mut record).await.unwrap_or(true);
    shared.store.write(|db| {
        ledger::book(db, run, &record, saved_totals, record.ending.as_ref().unwrap_or(&ending), now)
    })?;
    ledger::log_cost(run);
    Ok(())
}
