//! Finishes a run that has lost its owner: the worker died, or an error ended its `execute`.

use std::path::Path;

use anyhow::Result;

use super::finish::{Decide, finish};
use super::{Shared, ledger};
use crate::base::clock::Time;
use crate::base::process::descendants;
use crate::model::{Ending, Fault, Run};
use crate::services::sandbox::placeholders;
use crate::store::folder::{RunFolder, StateFolder};
use crate::store::{runs, sessions};

/// The caller has reserved the run's key.
pub async fn recover(shared: &Shared, state_dir: &Path, mut run: Run, work: &impl Decide) -> Result<Run> {
    end_orphan(shared, state_dir, &mut run).await?;
    finish(shared, run, work).await
}

/// Ends the run's processes, and removes the files that only they needed.
pub async fn end_processes(shared: &Shared, run: &Run, folder: &RunFolder) {
    let ended = descendants::end(&*shared.processes, &run.id).await;
    if ended > 0 {
        tracing::info!("{}: ended {ended} of its processes that were still running", run.label());
    }
    placeholders::remove(&folder.live());
    let _ = std::fs::remove_dir_all(folder.live());
}

/// Ends the run's processes, which keep working without their parent, and books what it did.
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
    end_processes(shared, run, &folder).await;

    let now = shared.clock.now();
    let last_output =
        folder.events().metadata().and_then(|file| file.modified()).map_or(run.started_at, Time::from);
    let ending = crash_ending();
    run.end(ending.clone(), last_output.max(run.started_at).min(now));
    let Some(session_id) = run.session_id.clone().filter(|_| run.spent.is_none()) else {
        return shared.store.write(|db| runs::save(db, run));
    };
    let known = shared.store.read(|db| sessions::get(db, &session_id))?;
    let mut progress = shared.runner(run.provider)?.replay(&folder, &session_id, &known).await;
    progress.worked |= run.worked;
    shared
        .store
        .write(|db| ledger::book(db, run, &progress, progress.ending.as_ref().unwrap_or(&ending), now))?;
    ledger::log_cost(run);
    Ok(())
}

pub fn crash_ending() -> Ending {
    Ending::fault(Fault::Crash, "The worker stopped while this was running.")
}
