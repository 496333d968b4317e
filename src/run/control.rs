//! How the event loop reaches a live run.

use tokio::sync::{Notify, watch};

use crate::session::Stop;

#[derive(Default)]
pub struct Control {
    stop: watch::Sender<Option<Stop>>,
    /// Notified when the inbox may have something new.
    pub mail: Notify,
}

impl Control {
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
