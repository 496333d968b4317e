//! Takes a run of any kind from its first record to its outcome.

use anyhow::Result;

use super::admission::choice::{self, Choice};
use super::finish::{Decide, finish};
use super::recover::end_processes;
use super::{Context, RunHandle, sleep};
use crate::model::{Ending, Provider, Run};
use crate::store::{Db, runs};

/// What is particular to a task's run, a job or an agent's session.
pub trait Work: Decide {
    /// Its runners, in the order in which it tries them. Empty without a session.
    fn choices(&self) -> Result<Vec<Choice>>;

    /// The run's first record. It is saved in the same transaction.
    fn begin(&mut self, db: &Db, runner: Provider) -> Result<Run>;

    /// Either side may hold the ending, so that `?` ends the run. `None` says that there was nothing to do.
    async fn perform(&mut self, run: &mut Run, handle: &RunHandle) -> Result<Option<Ending>, Ending>;

    /// Called once no process of the run is left.
    async fn collect(&mut self, _run: &mut Run, _handle: &RunHandle) {}
}

/// `None` if there was nothing to do, which leaves no record. After an error, `recover` finishes the run.
pub async fn execute(context: &Context, handle: &RunHandle, work: &mut impl Work) -> Result<Option<Run>> {
    let shared = &context.shared;
    let provider = choice::for_admitted(context, &work.choices()?)?;
    let mut run = shared.store.write(|db| {
        let run = Run { provider, ..work.begin(db, provider)? };
        runs::save(db, &run).map(|()| run)
    })?;
    let (id, _awake) = (run.id.clone(), context.keep_awake());
    let perform = async {
        let ending = work.perform(&mut run, handle).await.unwrap_or_else(Some);
        end_processes(shared, &run, &context.folder_of(&run)).await;
        if ending.is_some() {
            work.collect(&mut run, handle).await;
        }
        ending
    };
    let Some(ending) = sleep::measure(shared, &id, perform).await else {
        return shared.store.write(|db| sleep::take(db, &id).and(runs::forget(db, &id))).map(|()| None);
    };
    run.end(ending, context.now());
    shared.store.write(|db| runs::save(db, &run))?;
    shared.live.lend_slot_if_slow(handle.key(), finish(shared, run, work)).await.map(Some)
}
