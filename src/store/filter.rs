//! Selects runs by org and time.

use crate::base::clock::Time;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub org: Option<String>,
    /// Runs that started at this time or later.
    pub since: Option<Time>,
    /// Runs that started before this time.
    pub until: Option<Time>,
}

impl Filter {
    pub(super) fn milliseconds(&self) -> (i64, i64) {
        let or = |time: Option<Time>, open: i64| time.map_or(open, |time| time.timestamp_millis());
        (or(self.since, i64::MIN), or(self.until, i64::MAX))
    }
}
