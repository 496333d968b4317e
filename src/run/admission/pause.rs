//! Pauses of Claude work. They are stored, so they outlast a restart. Command jobs are never paused.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::clock::{self, Time};
use crate::model::{Ending, Provider};
use crate::services::runner::Progress;
use crate::store::{Db, facts, requests};

const FACT: &str = "pauses";
const ALERT_SCOPE: &str = "pause";
const LOGIN_RETRY: Duration = Duration::from_secs(600);
/// For a limit that names no reset time, or one that has already passed.
const LIMIT_RETRY: Duration = Duration::from_secs(900);
const OVERAGE: &str = "The subscription's limit is reached, and further work is paid for as extra usage. \
    Set `claude.allow_overage: true` to go on at that price.";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub cause: Cause,
    pub reason: String,
    /// `None` lasts until `resume`. After it, the next run shows whether the cause is gone.
    pub until: Option<Time>,
    /// `None` is the whole account.
    pub org: Option<String>,
    /// An operator's pause applies to every provider.
    #[serde(default)]
    pub provider: Provider,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Operator,
    UsageLimit,
    Overage,
    Login,
    /// The breaker has tripped.
    Outage,
}

impl Pause {
    pub fn holds_at(&self, now: Time) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    pub fn covers(&self, org: &str, provider: Provider) -> bool {
        self.org.as_ref().is_none_or(|own| own == org)
            && (self.provider == provider || self.cause == Cause::Operator)
    }

    /// Whether only a successful run can show that the cause is gone.
    pub fn needs_proof(&self) -> bool {
        matches!(self.cause, Cause::Login | Cause::Outage)
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let until = self.until.map_or("`agent-worker resume`".into(), clock::rfc3339);
        write!(f, "paused until {until}: {}", self.reason)
    }
}

/// Includes expired pauses, until a run shows that their cause is gone.
pub fn all(db: &Db) -> Result<Vec<Pause>> {
    Ok(facts::get(db, FACT)?.unwrap_or_default())
}

/// Replaces any pause with the same cause, org and provider.
pub fn start(db: &Db, pause: Pause, now: Time) -> Result<()> {
    let mut pauses = all(db)?;
    pauses.retain(|other| {
        (other.cause, &other.org, other.provider) != (pause.cause, &pause.org, pause.provider)
    });
    pauses.push(pause);
    save(db, &pauses, now)
}

/// Returns those that it lifted.
pub fn lift(db: &Db, now: Time, is_over: impl Fn(&Pause) -> bool) -> Result<Vec<Pause>> {
    let (over, left): (Vec<_>, Vec<_>) = all(db)?.into_iter().partition(is_over);
    if !over.is_empty() {
        save(db, &left, now)?;
    }
    Ok(over)
}

/// Starts or lifts pauses according to how a session ended.
pub fn follow(db: &Db, provider: Provider, progress: &Progress, ending: &Ending, now: Time) -> Result<()> {
    let reset =
        |time: Option<Time>| time.filter(|reset| *reset > now).unwrap_or(clock::after(now, LIMIT_RETRY));
    let (cause, reason, until) = match ending {
        Ending::UsageLimit { resets_at, .. } => (Cause::UsageLimit, ending.reason(), reset(*resets_at)),
        Ending::LoginRefused(_) => (Cause::Login, ending.reason(), clock::after(now, LOGIN_RETRY)),
        _ if progress.limits.overage => (Cause::Overage, OVERAGE.into(), reset(progress.limits.resets_at)),
        _ if progress.worked => {
            let is_over = |pause: &Pause| pause.cause != Cause::Outage && !pause.holds_at(now);
            return lift(db, now, |pause| pause.provider == provider && is_over(pause)).map(drop);
        }
        _ => return Ok(()),
    };
    start(db, Pause { cause, reason, until: Some(until), org: None, provider }, now)
}

fn save(db: &Db, pauses: &[Pause], now: Time) -> Result<()> {
    let alert = |pause: &Pause| {
        let reach = pause.org.as_ref().map_or("Claude work".into(), |org| format!("Claude work for {org}"));
        (format!("{:?}/{reach}", pause.cause), format!("{reach} is paused. {}", pause.reason))
    };
    let alerts: Vec<_> = pauses.iter().filter(|pause| pause.needs_proof()).map(alert).collect();
    requests::set_alerts(db, ALERT_SCOPE, None, &alerts, now)?;
    facts::set(db, FACT, &pauses)
}
