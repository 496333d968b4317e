//! The daemon's own alerts. Each is logged once, and stays open for as long as its cause lasts.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::config::{Config, Problem};
use crate::model::Item;
use crate::run::Shared;
use crate::run::admission::budget::{self, Meter};
use crate::run::admission::conditions::WaitReason;
use crate::store::{outbox, requests};

/// Each alert as its key and its message.
type AlertList = Vec<(String, String)>;

pub struct Alerts {
    shared: Shared,
    by_scope: HashMap<String, AlertList>,
}

impl Alerts {
    pub fn new(shared: &Shared) -> Alerts {
        Alerts { shared: shared.clone(), by_scope: HashMap::new() }
    }

    /// Replaces a scope's alerts.
    pub fn set(
        &mut self,
        scope: &str,
        org: Option<&str>,
        alerts: impl IntoIterator<Item = (String, String)>,
    ) {
        let alerts = Vec::from_iter(alerts);
        let known = self.by_scope.get(scope);
        let (is_first, known) = (known.is_none(), known.map_or(&[][..], Vec::as_slice));
        let [before, now] =
            [known, &alerts].map(|list| list.iter().map(|(key, _)| key).collect::<HashSet<_>>());
        if !is_first && before == now {
            return;
        }
        for (_, message) in alerts.iter().filter(|(key, _)| !before.contains(key)) {
            tracing::error!("{message}");
        }
        for (_, message) in known.iter().filter(|(key, _)| !now.contains(key)) {
            tracing::info!("no longer so: {message}");
        }
        let Shared { store, clock, .. } = &self.shared;
        if let Err(error) = store.write(|db| requests::set_alerts(db, scope, org, &alerts, clock.now())) {
            tracing::error!("{error:#}");
        }
        self.by_scope.insert(scope.to_string(), alerts);
    }

    /// An error opens the scope's one alert, and a success clears it.
    pub fn set_from(&mut self, scope: &str, result: Result<()>) {
        let alert = result.err().map(|error| (scope.to_string(), format!("{error:#}")));
        self.set(scope, None, alert);
    }

    /// A reached budget has an alert until its reset, whether or not any work is waiting.
    pub fn watch_budgets(&mut self, config: &Config) {
        let Shared { store, clock, .. } = &self.shared;
        let Ok(meters) = store.read(|db| budget::meters(db, config, &config.orgs, clock.now())) else {
            return;
        };
        let alert = |meter: Meter| {
            let work = meter.runner.map_or(config.all_work(), |runner| format!("{} work", runner.title()));
            (meter.name(), format!("{work} is {}", WaitReason::Budget(meter)))
        };
        self.set("budget", None, meters.into_iter().filter(Meter::is_reached).map(alert));
    }

    pub fn watch_set_aside_writes(&mut self, org: &str) {
        let alert = |item: &Item| {
            let (write, error) = (item.describe(), item.error.as_deref().unwrap_or_default());
            (
                item.id.to_string(),
                format!("{org}: {write} is not on the board ({error}); see `agent-worker outbox`"),
            )
        };
        let alerts = match self.shared.store.read(|db| outbox::set_aside_in(db, org)) {
            Ok(items) => items.iter().map(alert).collect(),
            Err(error) => vec![("unreadable".into(), format!("{org}: {error:#}"))],
        };
        self.set(&format!("outbox:{org}"), Some(org), alerts);
    }
}

pub fn of_problems<'a>(problems: impl IntoIterator<Item = &'a Problem>) -> AlertList {
    problems.into_iter().map(|problem| (problem.finding(), problem.to_string())).collect()
}
