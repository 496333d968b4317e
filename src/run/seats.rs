//! Who has a session slot now. The event loop seats a run before that has any record.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// Between two starts. CLIs that refresh one stored login at the same moment can log each other out.
pub const STAGGER_ON_STORED_LOGIN: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default)]
pub struct Occupant {
    pub org: String,
    /// A task's id, or the name of a job or an agent.
    pub subject: String,
    pub repos: Vec<String>,
    /// The real paths at which it works outside a workspace of its own.
    pub folders: Vec<PathBuf>,
    /// Its share of the budgets, from its session's start until it is booked.
    pub allowance: f64,
}

#[derive(Clone, Default)]
pub struct Seats {
    taken: Arc<Mutex<HashMap<String, Occupant>>>,
    last_cli_start: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

/// Given up when it is dropped.
pub struct Seat(Seats, String);

impl Seats {
    pub fn take(&self, occupant: Occupant) -> Seat {
        let key = crate::model::new_id();
        self.locked().insert(key.clone(), occupant);
        Seat(self.clone(), key)
    }

    pub fn occupants(&self) -> Vec<Occupant> {
        self.locked().values().cloned().collect()
    }

    pub fn held_by(&self, org: &str) -> usize {
        self.locked().values().filter(|seated| seated.org == org).count()
    }

    pub fn allow(&self, org: &str, subject: &str, usd: f64) {
        let mut seats = self.locked();
        seats
            .values_mut()
            .filter(|seated| seated.org == org && seated.subject == subject)
            .for_each(|seated| seated.allowance = usd);
    }

    /// Runs that were seated apart can still finish preparing together.
    pub async fn stagger_cli_start(&self) {
        let mut last = self.last_cli_start.lock().await;
        if let Some(last) = last.filter(|_| self.locked().len() > 1) {
            sleep_until(last + STAGGER_ON_STORED_LOGIN).await;
        }
        *last = Some(Instant::now());
    }

    fn locked(&self) -> MutexGuard<'_, HashMap<String, Occupant>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.locked().remove(&self.1);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_cli_waits_after_another_only_while_that_one_has_a_slot() {
        let seats = Seats::default();
        let [_own, other] = [(); 2].map(|()| seats.take(Occupant::default()));
        let may_start = || seats.stagger_cli_start().now_or_never().is_some();
        assert_eq!([may_start(), may_start()], [true, false]);
        drop(other);
        assert!(may_start());
    }
}
