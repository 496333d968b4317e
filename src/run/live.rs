//! The table of live runs: the only record of what this process is working on.
//!
//! A key is reserved before its run has a row, and a reservation can span several runs, as a claim does.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::RunHandle;
use crate::base::keyed_locks::{KeyGuard, KeyedLocks};
use crate::base::sort;
use crate::base::text::file;
use crate::model::{RunKey, Stop};
use crate::store::folder::StateFolder;
use crate::store::holder;

/// The gap between two starts. CLIs that refresh one stored login at the same moment can log each other out.
pub const STAGGER_ON_STORED_LOGIN: Duration = Duration::from_secs(2);
/// A board that answers within this time does not cost a run its slot.
const LEND_AFTER: Duration = Duration::from_secs(2);
const SNAPSHOT_LIMIT: u64 = 16 << 20;

/// What a run keeps others from using. The default is nothing but its key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Needs {
    pub slot: bool,
    pub repos: Vec<String>,
    /// The real paths at which it works outside a workspace of its own.
    pub folders: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LiveRun {
    pub key: RunKey,
    pub needs: Needs,
    /// Its share of the budgets in dollars, from its session's start until its cost is booked.
    pub share: f64,
    pub slot: SlotState,
}

/// For a run that needs a slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum SlotState {
    #[default]
    Held,
    /// It waits for something outside, and others may use its slot.
    Lent,
    /// It needs a slot again, and gets the next one before any new run.
    Wanted,
}

#[derive(Clone, Default)]
pub struct LiveRuns(Arc<Table>);

#[derive(Default)]
struct Table {
    entries: Mutex<BTreeMap<RunKey, (LiveRun, RunHandle)>>,
    locks: KeyedLocks,
    slot_freed: Notify,
    /// Where the holder of the state folder shows its slots to other processes.
    snapshot: OnceLock<PathBuf>,
    last_session_start: tokio::sync::Mutex<Option<Instant>>,
}

/// The sole right to act on a task, a job or an agent. Dropping it frees the key and what the run needed.
pub struct Reservation {
    table: LiveRuns,
    handle: RunHandle,
    _lock: KeyGuard,
}

impl LiveRuns {
    /// A copy of the holder's runs that have a slot. Empty if nobody holds the state folder.
    pub fn of_holder(state_dir: &Path) -> LiveRuns {
        let bytes = file::read_bytes(&StateFolder(state_dir).live_runs(), SNAPSHOT_LIMIT).unwrap_or_default();
        let mut runs: Vec<LiveRun> = serde_json::from_slice(&bytes).unwrap_or_default();
        if !runs.is_empty() && !holder::is_locked(state_dir).unwrap_or(false) {
            runs.clear();
        }
        let entries =
            runs.into_iter().map(|run| (run.key.clone(), (run.clone(), RunHandle::new(run.key, None))));
        LiveRuns(Arc::new(Table { entries: Mutex::new(sort::collect(entries)), ..Table::default() }))
    }

    /// For the holder: keeps the file that `of_holder` reads up to date from now on.
    pub fn publish_in(&self, state_dir: &Path) {
        self.0.snapshot.get_or_init(|| StateFolder(state_dir).live_runs());
    }

    /// `None` while the key is reserved.
    pub fn reserve(&self, key: RunKey, needs: Needs) -> Option<Reservation> {
        let lock = self.0.locks.try_lock(key.to_string())?;
        Some(self.insert(key, needs, lock))
    }

    /// Stops what has the key, waits for it to end, and reserves the key before anything else can.
    pub async fn stop(&self, key: RunKey, reason: Stop) -> Reservation {
        self.handle(&key).inspect(|handle| handle.stop(reason));
        let lock = self.0.locks.lock(key.to_string()).await;
        self.insert(key, Needs::default(), lock)
    }

    pub fn handle(&self, key: &RunKey) -> Option<RunHandle> {
        self.0.entries.lock().get(key).map(|(_, handle)| handle.clone())
    }

    pub fn handles(&self) -> Vec<RunHandle> {
        self.0.entries.lock().values().map(|(_, handle)| handle.clone()).collect()
    }

    /// The runs that need a slot, also those that have lent theirs.
    pub fn in_slots(&self) -> Vec<LiveRun> {
        self.0.entries.lock().values().map(|(run, _)| run).filter(|run| run.needs.slot).cloned().collect()
    }

    /// Of one org, or of all.
    pub fn slots_used(&self, org: Option<&str>) -> usize {
        self.count(org, &[SlotState::Held, SlotState::Wanted])
    }

    pub fn count(&self, org: Option<&str>, states: &[SlotState]) -> usize {
        let counts = |run: &LiveRun| {
            run.needs.slot && states.contains(&run.slot) && org.is_none_or(|org| run.key.org == org)
        };
        self.0.entries.lock().values().filter(|(run, _)| counts(run)).count()
    }

    /// Resolves when a slot is next lent or given up.
    pub fn slot_freed(&self) -> tokio::sync::futures::Notified<'_> {
        self.0.slot_freed.notified()
    }

    /// Lets others use the run's slot if `outside` takes long. `admission::slot::retake` gets one back.
    pub async fn lend_slot_if_slow<T>(&self, key: &RunKey, outside: impl Future<Output = T>) -> T {
        let mut outside = std::pin::pin!(outside);
        if let Ok(value) = tokio::time::timeout(LEND_AFTER, &mut outside).await {
            return value;
        }
        self.set_slot(key, SlotState::Lent);
        outside.await
    }

    pub fn slot(&self, key: &RunKey) -> Option<SlotState> {
        self.0.entries.lock().get(key).map(|(run, _)| run.slot)
    }

    pub fn set_slot(&self, key: &RunKey, state: SlotState) {
        self.0.entries.lock().get_mut(key).into_iter().for_each(|(run, _)| run.slot = state);
        self.publish();
        if state == SlotState::Lent {
            self.0.slot_freed.notify_waiters();
        }
    }

    pub fn set_share(&self, key: &RunKey, usd: f64) {
        let before =
            self.0.entries.lock().get_mut(key).map(|(run, _)| std::mem::replace(&mut run.share, usd));
        if before != Some(usd) {
            self.publish();
        }
    }

    /// Spaces out sessions on a stored login. Runs that got their slots apart can still be ready together.
    pub async fn stagger_session_start(&self) {
        let mut last = self.0.last_session_start.lock().await;
        if let Some(last) = last.filter(|_| self.slots_used(None) > 1) {
            sleep_until(last + STAGGER_ON_STORED_LOGIN).await;
        }
        *last = Some(Instant::now());
    }

    fn insert(&self, key: RunKey, needs: Needs, lock: KeyGuard) -> Reservation {
        let (handle, has_slot) = (RunHandle::new(key.clone(), None), needs.slot);
        self.0
            .entries
            .lock()
            .insert(key.clone(), (LiveRun { key, needs, ..LiveRun::default() }, handle.clone()));
        if has_slot {
            self.publish();
        }
        Reservation { table: self.clone(), handle, _lock: lock }
    }

    /// Not synced, since the file means nothing once this process is gone.
    fn publish(&self) {
        let Some(path) = self.0.snapshot.get() else { return };
        let draft = path.with_extension("new");
        let written = serde_json::to_vec(&self.in_slots())
            .map_err(Into::into)
            .and_then(|bytes| std::fs::write(&draft, bytes));
        if let Err(error) = written.and_then(|()| std::fs::rename(&draft, path)) {
            tracing::debug!("cannot write {}: {error}", path.display());
        }
    }
}

impl Deref for Reservation {
    type Target = RunHandle;

    fn deref(&self) -> &RunHandle {
        &self.handle
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let removed = self.table.0.entries.lock().remove(self.handle.key());
        if removed.is_some_and(|(run, _)| run.needs.slot) {
            self.table.publish();
            self.table.0.slot_freed.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::model::Kind;
    use futures_util::FutureExt;

    use super::*;

    fn with_slot(live: &LiveRuns, kind: Kind) -> Reservation {
        live.reserve(RunKey::new("acme", kind, "triage"), Needs { slot: true, ..Needs::default() }).unwrap()
    }

    #[tokio::test]
    async fn a_session_waits_after_another_only_while_that_one_has_a_slot() {
        let live = LiveRuns::default();
        let [_own, other] = [Kind::Task, Kind::Job].map(|kind| with_slot(&live, kind));
        let may_start = || live.stagger_session_start().now_or_never().is_some();
        assert_eq!([may_start(), may_start()], [true, false]);
        drop(other);
        assert!(may_start());
    }

    #[test]
    fn a_task_a_job_and_an_agent_of_one_name_have_their_own_shares() {
        let live = LiveRuns::default();
        let reserved = [Kind::Task, Kind::Job, Kind::Agent].map(|kind| with_slot(&live, kind));
        live.set_share(reserved[1].key(), 3.0);
        assert_eq!(live.in_slots().iter().map(|run| run.share).collect::<Vec<_>>(), [0.0, 3.0, 0.0]);
    }

    #[tokio::test]
    async fn whoever_stops_a_run_gets_its_key_next() {
        let live = LiveRuns::default();
        let run = with_slot(&live, Kind::Task);
        let key = run.key().clone();
        let mut stopping = Box::pin(live.stop(key.clone(), Stop::Released));
        assert!((&mut stopping).now_or_never().is_none());
        assert_eq!(run.stopped().await, Stop::Released);
        drop(run);
        assert!(live.reserve(key, Needs::default()).is_none());
        assert_eq!(stopping.await.check_stopped(), Ok(()));
    }
}
