//! Faults of this host or of one repository. Each holds back the tasks that it affects, and has one alert.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::clock::{self, Time};
use crate::base::text::{cut, secrets};
use crate::store::{Db, Store, facts, requests};

const FACT: &str = "holds";
const SLOWEST_RETRY: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    Host,
    Repo { org: String, repo: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{}: {cause}", match scope { Scope::Host => "no task starts".into(), Scope::Repo { repo, .. } => format!("no task starts in `{repo}`") })]
pub struct Hold {
    pub scope: Scope,
    pub cause: String,
    /// From then on, the next task first tests whether the fault is gone.
    pub retry_at: Time,
    failures: u32,
    /// The run that failed on it. The hold's alert takes the place of that run's.
    pub run_id: Option<String>,
}

impl Scope {
    fn alert(&self) -> (String, Option<&str>) {
        match self {
            Scope::Host => ("hold:host".into(), None),
            Scope::Repo { org, repo } => (format!("hold:{org}/{repo}"), Some(org)),
        }
    }
}

pub fn all(db: &Db) -> Result<Vec<Hold>> {
    Ok(facts::get(db, FACT)?.unwrap_or_default())
}

/// Those that cover a task in these repositories, also the ones that are due for a test.
pub fn covering(db: &Db, org: &str, repos: &[String]) -> Result<Vec<Hold>> {
    let mut holds = all(db)?;
    holds.retain(|hold| match &hold.scope {
        Scope::Host => true,
        Scope::Repo { org: own, repo } => own == org && repos.contains(repo),
    });
    Ok(holds)
}

pub fn in_force(db: &Db, org: &str, repos: &[String], now: Time) -> Result<Option<Hold>> {
    Ok(covering(db, org, repos)?.into_iter().find(|hold| hold.retry_at > now))
}

/// Starts a hold, or puts off the next test of one. Testing the host is cheap, so that does not slow down.
pub fn start(
    db: &Db,
    scope: Scope,
    cause: &str,
    run_id: Option<&str>,
    poll: Duration,
    now: Time,
) -> Result<Hold> {
    let mut holds = all(db)?;
    let earlier = holds.extract_if(.., |hold| hold.scope == scope).next();
    let failures = earlier.filter(|_| scope != Scope::Host).map_or(0, |hold| hold.failures) + 1;
    let retry_at = clock::after(now, clock::backoff(poll, failures, SLOWEST_RETRY));
    let hold = Hold {
        scope,
        cause: cut::line(&secrets::mask(cause), 600),
        retry_at,
        failures,
        run_id: run_id.map(String::from),
    };
    let (scope, org) = hold.scope.alert();
    let message = format!(
        "{}{hold}; work goes on by itself once that is fixed",
        org.map_or(String::new(), |org| format!("{org}: "))
    );
    if requests::open_in(db, &scope)?.is_empty() {
        tracing::error!("{message}");
    }
    requests::set_alerts(db, &scope, org, &[("held".into(), message)], now)?;
    holds.push(hold.clone());
    facts::set(db, FACT, &holds).map(|()| hold)
}

/// Keeps other tasks waiting while one tests the hold.
pub fn begin_test(db: &Db, scope: &Scope, now: Time) -> Result<()> {
    let mut holds = all(db)?;
    holds
        .iter_mut()
        .filter(|hold| hold.scope == *scope)
        .for_each(|hold| hold.retry_at = clock::after(now, SLOWEST_RETRY));
    facts::set(db, FACT, &holds)
}

pub fn lift(db: &Db, scope: &Scope, now: Time) -> Result<()> {
    let mut holds = all(db)?;
    holds.retain(|hold| hold.scope != *scope);
    requests::set_alerts(db, &scope.alert().0, None, &[], now)?;
    facts::set(db, FACT, &holds)
}

/// Makes every test due, as a start or an edit of the settings does.
pub fn hurry(store: &Store, now: Time) -> Result<()> {
    let mut holds = store.read(all)?;
    holds.iter_mut().for_each(|hold| hold.retry_at = now);
    if holds.is_empty() { Ok(()) } else { store.write(|db| facts::set(db, FACT, &holds)) }
}
