//! What a person can tell the worker, with or without a live daemon.

use std::time::Duration;

use anyhow::Result;

use super::control;
use crate::clock::{self, Clock};
use crate::config::Config;
use crate::run::pause::{self, Cause, Pause};
use crate::store::Store;
use crate::text::cut;

pub async fn pause(
    config: &Config,
    store: &Store,
    span: Option<Duration>,
    reason: Option<&str>,
) -> Result<Pause> {
    let now = Clock::System.now();
    let reason = reason.map_or("A person paused the worker.".into(), |reason| cut::line(reason, 200));
    let pause =
        Pause { cause: Cause::Operator, reason, until: span.map(|span| clock::after(now, span)), org: None };
    store.write(|db| pause::start(db, pause.clone(), now))?;
    control::wake(&config.state_dir).await;
    Ok(pause)
}

/// Returns the pauses that held until now.
pub async fn resume(config: &Config, store: &Store) -> Result<Vec<Pause>> {
    let now = Clock::System.now();
    let mut lifted = store.write(|db| pause::lift(db, now, |_| true))?;
    control::wake(&config.state_dir).await;
    lifted.retain(|pause| pause.holds_at(now));
    Ok(lifted)
}
