//! How the event loop reaches a live run.

use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use crate::model::Stop;

#[derive(Default)]
pub struct Control {
    stop: watch::Sender<Option<Stop>>,
    /// Notified when the inbox may have something new.
    pub mail: Notify,
    /// Held by the subagent that is running, if one is.
    pub children: std::sync::Arc<tokio::sync::Mutex<()>>,
    /// How many excuses are held, and when the last one ended.
    excuses: watch::Sender<(usize, Option<Instant>)>,
}

/// While it lives, the session is silent because it waits for the worker.
pub struct Excuse<'a>(&'a Control);

impl Drop for Excuse<'_> {
    fn drop(&mut self) {
        self.0.excuses.send_modify(|(held, ended)| (*held, *ended) = (*held - 1, Some(Instant::now())));
    }
}

impl Control {
    pub fn excuse_silence(&self) -> Excuse<'_> {
        self.excuses.send_modify(|(held, _)| *held += 1);
        Excuse(self)
    }

    /// The last moment at which the session had a reason to be silent.
    pub fn excused_until(&self) -> Option<Instant> {
        let (held, ended) = *self.excuses.borrow();
        if held > 0 { Some(Instant::now()) } else { ended }
    }

    /// The first reason stays.
    pub fn stop(&self, reason: Stop) {
        self.stop.send_modify(|stop| *stop = stop.or(Some(reason)));
    }

    pub async fn stopped(&self) -> Stop {
        let stop = self.stop.subscribe().wait_for(Option::is_some).await.ok().and_then(|stop| *stop);
        stop.unwrap_or(Stop::Shutdown)
    }

    /// Drops `work` if the run is stopped first.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            biased;
            stop = self.stopped() => Err(stop),
            value = work => Ok(value),
        }
    }
}
