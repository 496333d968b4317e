//! How the event loop, a person's command and a session's tools reach a live run.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::base::clock::awake::Instant;
use crate::base::process::{Output, Spawn};
use crate::model::{Ending, RunKey, Stop};

#[derive(Clone)]
pub struct RunHandle(Arc<Inner>);

#[derive(Default)]
struct Inner {
    key: RunKey,
    /// Set for a subagent.
    parent: Option<RunHandle>,
    reason: OnceLock<Stop>,
    stop: CancellationToken,
    mail: Notify,
    subagent_lock: Arc<tokio::sync::Mutex<()>>,
    subagent_budget: Mutex<Option<f64>>,
    /// How many stall exemptions are held, and when the last one ended.
    exemptions: Mutex<(usize, Option<Instant>)>,
}

/// Suspends stall detection until dropped.
pub struct StallExemption<'a>(&'a RunHandle);

impl Drop for StallExemption<'_> {
    fn drop(&mut self) {
        let mut exemptions = self.0.0.exemptions.lock();
        *exemptions = (exemptions.0 - 1, Some(Instant::now()));
    }
}

impl RunHandle {
    pub(super) fn new(key: RunKey, parent: Option<RunHandle>) -> RunHandle {
        RunHandle(Arc::new(Inner { key, parent, ..Inner::default() }))
    }

    pub fn key(&self) -> &RunKey {
        &self.0.key
    }

    /// For a subagent, which works in this run's slot.
    pub fn child(&self) -> RunHandle {
        RunHandle::new(self.0.key.clone(), Some(self.clone()))
    }

    pub fn parent(&self) -> Option<&RunHandle> {
        self.0.parent.as_ref()
    }

    /// Notified when the inbox may have something new.
    pub fn mail(&self) -> &Notify {
        &self.0.mail
    }

    /// Waits until no subagent of this run is live, and keeps the next one out until dropped.
    pub async fn lock_subagents(&self) -> tokio::sync::OwnedMutexGuard<()> {
        self.0.subagent_lock.clone().lock_owned().await
    }

    /// What this run's subagents may still spend together. `None` without a budget.
    pub fn subagent_budget(&self) -> MutexGuard<'_, Option<f64>> {
        self.0.subagent_budget.lock()
    }

    pub fn exempt_from_stall(&self) -> StallExemption<'_> {
        self.0.exemptions.lock().0 += 1;
        StallExemption(self)
    }

    /// The last moment at which stall detection was suspended.
    pub fn exempt_until(&self) -> Option<Instant> {
        let (held, ended) = *self.0.exemptions.lock();
        if held > 0 { Some(Instant::now()) } else { ended }
    }

    /// Stops the run. If it is stopped twice, the first reason counts.
    pub fn stop(&self, reason: Stop) {
        self.0.reason.get_or_init(|| reason);
        self.0.stop.cancel();
    }

    pub fn stop_token(&self) -> &CancellationToken {
        &self.0.stop
    }

    pub async fn stopped(&self) -> Stop {
        self.0.stop.cancelled().await;
        self.0.reason.get().copied().unwrap_or(Stop::Shutdown)
    }

    /// Fails with the run's ending if it has been stopped.
    pub fn check_stopped(&self) -> Result<(), Ending> {
        self.0.reason.get().map_or(Ok(()), |stop| Err(Ending::Stopped(*stop)))
    }

    /// Drops `work` if the run is stopped first, which kills a command at once. For commands, use `output`.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Ending> {
        tokio::select! {
            biased;
            stop = self.stopped() => Err(Ending::Stopped(stop)),
            value = work => Ok(value),
        }
    }

    /// Runs a command. If the run is stopped, the command gets SIGTERM and time to end.
    pub async fn output(&self, spawn: &Spawn, limit: Duration, keep: usize) -> std::io::Result<Output> {
        if self.0.stop.is_cancelled() {
            return Err(std::io::Error::other("the run was stopped before it started"));
        }
        spawn.output_until(self.stopped(), limit, keep).await
    }
}
