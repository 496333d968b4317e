//! Standing troubles: each is logged once, and kept as an alert for as long as it lasts.

use anyhow::Result;

use super::worker::Worker;
use crate::config::Problem;
use crate::run::requests;

impl Worker {
    /// Replaces a scope's standing complaints. Each is logged when it first appears, and not on every poll.
    pub fn complain(&mut self, scope: &str, org: Option<&str>, standing: Vec<(String, String)>) {
        let known = self.complaints.get(scope);
        let has = |list: &[(String, String)], key: &String| list.iter().any(|(other, _)| other == key);
        if known.is_some_and(|known| {
            known.len() == standing.len() && standing.iter().all(|(key, _)| has(known, key))
        }) {
            return;
        }
        let known = known.map_or(&[][..], Vec::as_slice);
        standing
            .iter()
            .filter(|(key, _)| !has(known, key))
            .for_each(|(_, message)| tracing::error!("{message}"));
        known
            .iter()
            .filter(|(key, _)| !has(&standing, key))
            .for_each(|(_, message)| tracing::info!("no longer so: {message}"));
        let shared = &self.settings.shared;
        if let Err(error) =
            shared.store.write(|db| requests::keep_alerts(db, scope, org, &standing, shared.clock.now()))
        {
            tracing::error!("{error:#}");
        }
        self.complaints.insert(scope.to_string(), standing);
    }

    pub fn complain_of(&mut self, scope: &str, result: Result<()>) {
        let standing = result.err().map(|error| (scope.to_string(), format!("{error:#}")));
        self.complain(scope, None, standing.into_iter().collect());
    }
}

pub fn of_problems<'a>(problems: impl IntoIterator<Item = &'a Problem>) -> Vec<(String, String)> {
    problems.into_iter().map(|problem| (problem.finding(), problem.to_string())).collect()
}
