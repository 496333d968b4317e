//! Pauses of a runner's work. They are stored, so they outlast a restart. Command jobs are never paused.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::clock::{self, Time};
use crate::base::text::words;
use crate::model::{Ending, Person, Provider, Run};
use crate::services::runner::Progress;
use crate::store::{Db, facts, requests};

const FACT: &str = "pauses";
const ALERT_SCOPE: &str = "pause";
const LOGIN_RETRY: Duration = Duration::from_secs(600);
/// For a limit that names no reset time, or one that has already passed.
const LIMIT_RETRY: Duration = Duration::from_secs(900);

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
    /// Set if it holds only the work of one model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelLimit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelLimit {
    /// Such as `opus`.
    pub family: String,
    /// The `model` settings that met it without naming the family, such as the default.
    pub settings: Vec<Option<String>>,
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
    pub fn of_operator(reason: String, until: Option<Time>, org: Option<String>) -> Pause {
        Pause { cause: Cause::Operator, reason, until, org, provider: Provider::default(), model: None }
    }

    /// The reason of a pause of the whole worker can name any org, so a limited person gets only its cause.
    pub fn as_seen_by(&self, person: &Person) -> Pause {
        let reason = match self.cause {
            _ if person.may_see(self.org.as_deref()) => &self.reason,
            Cause::Operator => "A person asked for it.",
            Cause::UsageLimit | Cause::Overage => "A usage limit is reached.",
            Cause::Login => "The login is refused.",
            Cause::Outage => "Several runs in a row have failed.",
        };
        Pause { reason: reason.into(), ..self.clone() }
    }

    pub fn holds_at(&self, now: Time) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    /// Whether it applies to work on this runner. `model` is the work's setting, if that is known.
    pub fn covers(&self, runner: Provider, model: Option<&Option<String>>) -> bool {
        let binds = |limit: &ModelLimit| {
            model.is_some_and(|setting| {
                limit.settings.contains(setting)
                    || setting.as_ref().is_some_and(|name| name.to_lowercase().contains(&limit.family))
            })
        };
        self.runner().is_none_or(|own| own == runner) && self.model.as_ref().is_none_or(binds)
    }

    /// `None` if it holds every runner.
    pub fn runner(&self) -> Option<Provider> {
        (self.cause != Cause::Operator).then_some(self.provider)
    }

    /// Differs between any two pauses that a person could tell apart.
    pub fn version(&self) -> String {
        words::digest(&format!("{:?} {:?} {:?} {self}", self.cause, self.org, self.provider), 12)
    }

    pub fn family(&self) -> Option<&str> {
        self.model.as_ref().map(|limit| &*limit.family)
    }

    /// Whether it is for a login that was refused before `time`.
    fn is_refusal_before(&self, time: Time) -> bool {
        self.cause == Cause::Login && self.until.is_some_and(|until| clock::after(time, LOGIN_RETRY) > until)
    }

    /// A login that has changed since it was refused is worth trying at once.
    pub fn end_at_new_login(&mut self, changed_at: impl FnOnce() -> Option<Time>) {
        if self.cause == Cause::Login && changed_at().is_some_and(|changed| self.is_refusal_before(changed)) {
            self.until = Some(Time::UNIX_EPOCH);
        }
    }

    /// Whether only a successful run can show that the cause is gone.
    pub fn needs_proof(&self) -> bool {
        matches!(self.cause, Cause::Login | Cause::Outage)
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let until = self.until.map_or("`agent-worker resume`".into(), clock::rfc3339);
        let reach = self.family().map_or(String::new(), |family| format!(" for {family}"));
        write!(f, "paused{reach} until {until}: {}", self.reason)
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
        (other.cause, &other.org, other.provider, other.family())
            != (pause.cause, &pause.org, pause.provider, pause.family())
    });
    pauses.push(pause);
    save(db, &pauses, now)
}

/// The limit of one model that holds work with this `model` setting, if one does.
pub fn of_model(db: &Db, runner: Provider, setting: &Option<String>, now: Time) -> Result<Option<Pause>> {
    let binds = |pause: &Pause| pause.model.is_some() && pause.covers(runner, Some(setting));
    Ok(all(db)?.into_iter().find(|pause| pause.holds_at(now) && binds(pause)))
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
pub fn follow(db: &Db, run: &Run, progress: &Progress, ending: &Ending, now: Time) -> Result<()> {
    let provider = run.provider;
    let reset =
        |time: Option<Time>| time.filter(|reset| *reset > now).unwrap_or(clock::after(now, LIMIT_RETRY));
    let (cause, reason, until) = match ending {
        Ending::UsageLimit { resets_at, .. } => {
            (Cause::UsageLimit, ending.reason_on(provider), reset(*resets_at))
        }
        Ending::LoginRefused(_) => (Cause::Login, ending.reason_on(provider), clock::after(now, LOGIN_RETRY)),
        _ if progress.limits.overage => (Cause::Overage, overage(provider), reset(progress.limits.resets_at)),
        _ if progress.worked => {
            let is_over = |pause: &Pause| {
                pause.cause != Cause::Outage && !pause.holds_at(now)
                    || pause.is_refusal_before(run.started_at)
            };
            return lift(db, now, |pause| pause.provider == provider && is_over(pause)).map(drop);
        }
        _ => return Ok(()),
    };
    let mut model = None;
    if let Some(family) = progress.limits.model.clone().filter(|_| cause == Cause::UsageLimit) {
        let known =
            all(db)?.into_iter().filter_map(|pause| pause.model).filter(|limit| limit.family == family);
        let mut settings: Vec<_> =
            known.flat_map(|limit| limit.settings).filter(|other| *other != run.asked_model).collect();
        settings.push(run.asked_model.clone());
        model = Some(ModelLimit { family, settings });
    }
    start(db, Pause { cause, reason, until: Some(until), org: None, provider, model }, now)
}

fn overage(runner: Provider) -> String {
    format!(
        "The subscription's limit is reached, and further work is paid for as extra usage. \
         Set `{}.allow_overage: true` to go on at that price.",
        runner.name()
    )
}

fn save(db: &Db, pauses: &[Pause], now: Time) -> Result<()> {
    let alert = |pause: &Pause| {
        let runner = pause.provider.title();
        let reach = match (&pause.org, pause.family()) {
            (Some(org), _) => format!("{runner} work for {org}"),
            (_, Some(family)) => format!("{runner} work on {family}, and on no other model,"),
            _ => format!("{runner} work"),
        };
        (format!("{:?}/{reach}", pause.cause), format!("{reach} is paused. {}", pause.reason))
    };
    let alerts: Vec<_> =
        pauses.iter().filter(|pause| pause.needs_proof() || pause.model.is_some()).map(alert).collect();
    requests::set_alerts(db, ALERT_SCOPE, None, &alerts, now)?;
    facts::set(db, FACT, &pauses)
}
