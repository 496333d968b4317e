//! Watches the free disk space, and runs `gc` in the background.

use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::Settings;
use super::alerts::Alerts;
use crate::run::admission::conditions::LowSpace;
use crate::store::space;
use crate::work::gc::{self, Depth, Report};

const BETWEEN_PASSES: Duration = Duration::from_secs(3600);
const WHILE_SPACE_IS_LOW: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Upkeep {
    /// The pass that is under way, with the scope of its alerts.
    pass: Option<(&'static str, JoinHandle<Result<Report>>)>,
    last_poll: Option<Instant>,
    last_routine: Option<Instant>,
}

impl Upkeep {
    pub fn tick(&mut self, settings: &Settings, alerts: &mut Alerts) {
        if let Some((scope, pass)) = self.pass.take_if(|(_, pass)| pass.is_finished())
            && let Some(Ok(report)) = pass.now_or_never()
        {
            let failures = report.map_or_else(|error| vec![format!("{error:#}")], |report| report.failures);
            alerts.set(scope, None, failures.into_iter().map(|failure| (failure.clone(), failure)));
        }
        let is_due = |last: Option<Instant>, every| last.is_none_or(|last| last.elapsed() >= every);
        if !is_due(self.last_poll, settings.config.poll) {
            return;
        }
        self.last_poll = Some(Instant::now());
        space::keep_reserve(&settings.config.state_dir);
        let low = LowSpace::find(&settings.config);
        let alert = low.iter().map(|low| ("low".into(), format!("no session starts: {low}")));
        alerts.set("disk", None, alert);
        if self.pass.is_some() {
            return;
        }
        let every = if low.is_some() { WHILE_SPACE_IS_LOW } else { BETWEEN_PASSES };
        let (scope, depth) = if is_due(self.last_routine, every) {
            self.last_routine = Some(Instant::now());
            ("gc:routine", Depth::Routine)
        } else {
            ("gc:poll", Depth::Poll)
        };
        let contexts = settings.contexts.clone();
        self.pass = Some((scope, tokio::spawn(async move { gc::collect(&contexts, depth).await })));
    }
}
