//! What a person can tell the worker, with or without a live daemon.

use std::time::Duration;

use anyhow::{Result, bail};

use super::control;
use crate::clock::{self, Clock};
use crate::config::Config;
use crate::run::pause::{self, Cause, Pause};
use crate::run::questions;
use crate::run::requests::{self, Request};
use crate::store::{Db, Store};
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

/// `which` is a request's number, or the key of an open one.
pub async fn answer(config: &Config, store: &Store, which: &str, text: &str) -> Result<Request> {
    let request =
        store.write(|db| questions::answer(db, request_id(db, which.trim())?, text, Clock::System.now()))?;
    control::wake(&config.state_dir).await;
    Ok(request)
}

fn request_id(db: &Db, which: &str) -> Result<i64> {
    let open = requests::open(db)?;
    let number = which.trim_start_matches('#').parse().ok();
    let keyed: Vec<_> =
        open.iter().filter(|request| request.key == which).map(|request| request.id).collect();
    match (number, &keyed[..]) {
        (Some(id), keyed) if keyed.is_empty() || open.iter().any(|request| request.id == id) => Ok(id),
        (_, [id]) => Ok(*id),
        (_, []) => bail!(
            "no open request has the key `{}`; `agent-worker attention` lists them",
            cut::line(which, 130)
        ),
        _ => bail!("several open requests have that key; give the number of one: {keyed:?}"),
    }
}
