//! Looks after the disk, beside the loop.

use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::worker::Worker;
use crate::model::Stop;
use crate::run::admission::conditions::LowSpace;
use crate::store::space;
use crate::work::gc::{self, Depth, Report};

const BETWEEN_PASSES: Duration = Duration::from_secs(3600);
const WHILE_SPACE_IS_LOW: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Upkeep {
    /// With the scope of its complaints.
    pass: Option<(&'static str, JoinHandle<Result<Report>>)>,
    last_poll: Option<Instant>,
    last_routine: Option<Instant>,
}

impl Worker {
    pub(super) fn keep_up(&mut self) {
        if let Some((scope, pass)) = self.upkeep.pass.take_if(|(_, pass)| pass.is_finished())
            && let Some(Ok(report)) = pass.now_or_never()
        {
            let failures = report.map_or_else(|error| vec![format!("{error:#}")], |report| report.failures);
            self.complain(
                scope,
                None,
                failures.into_iter().map(|failure| (failure.clone(), failure)).collect(),
            );
        }
        let config = self.settings.config.clone();
        let is_due = |last: Option<Instant>, every| last.is_none_or(|last| last.elapsed() >= every);
        if !is_due(self.upkeep.last_poll, config.poll) {
            return;
        }
        self.upkeep.last_poll = Some(Instant::now());
        space::keep_reserve(&config.state_dir);
        let low = LowSpace::find(&config);
        self.complain(
            "disk",
            None,
            low.iter().map(|low| ("low".into(), format!("no session starts: {low}"))).collect(),
        );
        if self.upkeep.pass.is_some() {
            return;
        }
        let every = if low.is_some() { WHILE_SPACE_IS_LOW } else { BETWEEN_PASSES };
        let (scope, depth) = if is_due(self.upkeep.last_routine, every) {
            self.upkeep.last_routine = Some(Instant::now());
            ("gc:routine", Depth::Routine)
        } else {
            ("gc:poll", Depth::Poll)
        };
        let contexts = self.settings.contexts.clone();
        self.upkeep.pass = Some((scope, tokio::spawn(async move { gc::collect(&contexts, depth).await })));
    }

    /// Nothing that a run does could be recorded, so all of them end, as after a second stop signal.
    pub(super) fn stop_if_damaged(&mut self) {
        if self.stop_signals < 2
            && let Some(damaged) = self.settings.shared.store.damage()
        {
            tracing::error!("stopping: {damaged}");
            self.stop_signals = 2;
            self.live.values().for_each(|live| live.control.stop(Stop::Shutdown));
        }
    }
}
