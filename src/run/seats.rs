//! Who has a session slot now. The event loop seats a run before that has any record.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Debug, Default)]
pub struct Occupant {
    pub org: String,
    /// A task's id, or the name of a job or an agent.
    pub subject: String,
    pub repos: Vec<String>,
    /// Its share of the budgets, from its session's start until it is booked.
    pub allowance: f64,
}

#[derive(Clone, Default)]
pub struct Seats(Arc<Mutex<HashMap<String, Occupant>>>);

/// Given up when it is dropped.
pub struct Seat(Seats, String);

impl Seats {
    pub fn take(&self, occupant: Occupant) -> Seat {
        let key = super::new_id();
        self.locked().insert(key.clone(), occupant);
        Seat(self.clone(), key)
    }

    pub fn occupants(&self) -> Vec<Occupant> {
        self.locked().values().cloned().collect()
    }

    pub fn allow(&self, org: &str, subject: &str, usd: f64) {
        let mut seats = self.locked();
        seats
            .values_mut()
            .filter(|seated| seated.org == org && seated.subject == subject)
            .for_each(|seated| seated.allowance = usd);
    }

    fn locked(&self) -> MutexGuard<'_, HashMap<String, Occupant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.locked().remove(&self.1);
    }
}
