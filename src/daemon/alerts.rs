//! Standing troubles: each is logged once, and kept as an alert for as long as it lasts.

use std::collections::HashSet;

use anyhow::Result;

use super::worker::Worker;
use crate::config::Problem;
use crate::model::Item;
use crate::run::admission::budget::{self, Meter};
use crate::run::admission::conditions::Held;
use crate::store::{outbox, requests};

impl Worker {
    /// Replaces a scope's standing complaints. Each is logged when it first appears, and not on every poll.
    pub fn complain(&mut self, scope: &str, org: Option<&str>, standing: Vec<(String, String)>) {
        let known = self.complaints.get(scope);
        let (is_first, known) = (known.is_none(), known.map_or(&[][..], Vec::as_slice));
        let [before, now] =
            [known, &standing].map(|list| list.iter().map(|(key, _)| key).collect::<HashSet<_>>());
        if !is_first && before == now {
            return;
        }
        standing
            .iter()
            .filter(|(key, _)| !before.contains(key))
            .for_each(|(_, message)| tracing::error!("{message}"));
        known
            .iter()
            .filter(|(key, _)| !now.contains(key))
            .for_each(|(_, message)| tracing::info!("no longer so: {message}"));
        let shared = &self.settings.shared;
        if let Err(error) =
            shared.store.write(|db| requests::set_alerts(db, scope, org, &standing, shared.clock.now()))
        {
            tracing::error!("{error:#}");
        }
        self.complaints.insert(scope.to_string(), standing);
    }

    /// A reached budget stands until its reset, whether or not any work is waiting.
    pub(super) fn watch_budgets(&mut self) {
        let (config, shared) = (&self.settings.config, &self.settings.shared);
        let Ok(meters) = shared.store.read(|db| budget::meters(db, config, &config.orgs, shared.clock.now()))
        else {
            return;
        };
        let reached = meters.into_iter().filter(Meter::is_reached);
        let standing = reached.map(|meter| (meter.name(), format!("Claude work is {}", Held::Budget(meter))));
        self.complain("budget", None, standing.collect());
    }

    pub fn complain_of_set_aside_writes(&mut self, org: &str) {
        let complaint = |item: &Item| {
            let message = format!(
                "{org}: {} is not on the board ({}); see `agent-worker outbox`",
                item.describe(),
                item.error.as_deref().unwrap_or_default()
            );
            (item.id.to_string(), message)
        };
        let standing = match self.settings.shared.store.read(|db| outbox::set_aside_in(db, org)) {
            Ok(items) => items.iter().map(complaint).collect(),
            Err(error) => vec![("unreadable".into(), format!("{org}: {error:#}"))],
        };
        self.complain(&format!("outbox:{org}"), Some(org), standing);
    }

    pub fn complain_of(&mut self, scope: &str, result: Result<()>) {
        let standing = result.err().map(|error| (scope.to_string(), format!("{error:#}")));
        self.complain(scope, None, standing.into_iter().collect());
    }
}

pub fn of_problems<'a>(problems: impl IntoIterator<Item = &'a Problem>) -> Vec<(String, String)> {
    problems.into_iter().map(|problem| (problem.finding(), problem.to_string())).collect()
}
