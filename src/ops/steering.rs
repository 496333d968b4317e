//! Operations that only write to the store and then wake the daemon: pause, resume, answer, dismiss and send.

use std::time::Duration;

use anyhow::{Result, bail};

use crate::base::clock::{self, Clock};
use crate::base::text::cut;
use crate::config::{Config, Usage};
use crate::daemon::control;
use crate::model::{Kind, Request};
use crate::run::admission::pause::{self, Pause};
use crate::run::attention::{alerts, questions};
use crate::store::{Db, Store, inbox, requests, runs};
use crate::work::agent::{Roster, mail};

pub async fn pause(
    config: &Config,
    store: &Store,
    span: Option<Duration>,
    reason: Option<&str>,
) -> Result<Pause> {
    let now = Clock::System.now();
    let reason = reason.map_or("A person paused the worker.".into(), |reason| cut::line(reason, 200));
    let pause = Pause::of_operator(reason, span.map(|span| clock::after(now, span)), None);
    store.write(|db| pause::start(db, pause.clone(), now))?;
    control::wake(&config.state_dir).await;
    Ok(pause)
}

/// Returns the pauses that were in effect.
pub async fn resume(config: &Config, store: &Store) -> Result<Vec<Pause>> {
    lift(config, store, |_| true).await
}

/// Lifts only the pause with this `Pause::version`.
pub async fn resume_one(config: &Config, store: &Store, version: &str) -> Result<()> {
    if lift(config, store, |pause| pause.version() == version).await?.is_empty() {
        bail!("that pause has ended or changed since you saw it");
    }
    Ok(())
}

async fn lift(config: &Config, store: &Store, is_over: impl Fn(&Pause) -> bool) -> Result<Vec<Pause>> {
    let now = Clock::System.now();
    let mut lifted = store.write(|db| pause::lift(db, now, &is_over))?;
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

pub fn dismiss(store: &Store, which: &str, seen: Option<&str>) -> Result<Request> {
    store.write(|db| alerts::dismiss(db, request_id(db, which.trim())?, seen))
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

/// Mail from a person, to an agent or else to a running task. Returns whom it went to.
pub async fn send(config: &Config, name: &str, subject: Option<&str>, text: &str) -> Result<String> {
    let to = Store::open(&config.state_dir)?.write(|db| {
        let roster = Roster::load(config, db)?;
        let task =
            runs::find(db, name).ok().filter(|run| run.kind == Kind::Task && roster.get(name).is_none());
        let Some(run) = task else {
            let agent = roster.find(name)?;
            mail::clear_alert(db, &agent.org, Clock::System.now())?;
            return mail::from_person(db, &inbox::mailbox(&agent.name), subject, text)
                .map(|()| agent.name.clone());
        };
        let live = runs::latest(db, &run.key())?.filter(|run| run.outcome.is_none());
        let Some(session) = live.and_then(|run| run.session_id) else {
            bail!("that task is not running; comment on its card, and set it to Ready");
        };
        mail::from_person(db, &session, subject, text).map(|()| run.label())
    })?;
    control::wake(&config.state_dir).await;
    Ok(to)
}

/// Fails inside a session, so that an agent cannot run a person's command by accident.
pub fn refuse_sessions(command: &str) -> Result<()> {
    if std::env::var_os("AGENT_WORKER_SESSION_ID").is_some() {
        bail!(Usage(format!("`{command}` is for a person, and cannot be run from a session")));
    }
    Ok(())
}
