//! The jobs that an agent sets for itself. It chooses a time and a text, and nothing else of the file.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{Job, files, load, schedule};
use crate::base::clock::{self, Time, Tz};
use crate::base::text::cut;
use crate::config::{Config, table};
use crate::model::{Listener, new_id};
use crate::store::{Db, Store, facts};
use crate::work::agent::roster;

const MOST_REMINDERS: usize = 10;
/// Stops an agent that sets the next reminder in each reminder's turn.
const MOST_IN_A_DAY: usize = 24;
const WHEN_FORMS: &str = "a delay such as `90m`, a time such as `2027-01-31 09:00`, or five cron fields with one minute, such as `30 7 * * MON-FRI`";

fn prefix(agent: &str) -> String {
    format!("{agent}-reminder-")
}

/// The operator's own jobs for an agent are not its reminders.
pub fn is_of(job: &Job, agent: &str) -> bool {
    job.agent() == Some(agent) && job.name.starts_with(&prefix(agent))
}

pub fn list(config: &Config, agent: &str) -> Vec<Arc<Job>> {
    load(config).jobs.into_iter().filter(|job| is_of(job, agent)).collect()
}

fn listeners_fact(agent: &str) -> String {
    format!("reminder_listeners:{agent}")
}

/// By the reminder's name.
fn listeners(db: &Db, agent: &str) -> Result<BTreeMap<String, Listener>> {
    Ok(facts::get(db, &listeners_fact(agent))?.unwrap_or_default())
}

/// The person in whose turn the reminder was set.
pub fn listener(db: &Db, agent: &str, name: &str) -> Result<Option<Listener>> {
    Ok(listeners(db, agent)?.remove(name))
}

pub fn add(
    config: &Config,
    store: &Store,
    agent: &str,
    when: &str,
    prompt: &str,
    listener: Option<&Listener>,
    now: Time,
) -> Result<Job> {
    ensure!(roster::read_named(config, agent).is_ok(), "only an agent with a file of its own has reminders");
    let rule = rule(when, config.timezone, now)?;
    let existing = list(config, agent);
    ensure!(existing.len() < MOST_REMINDERS, "the limit is {MOST_REMINDERS} reminders; remove one first");
    let fact = format!("reminders:{agent}");
    let mut added: Vec<Time> = store.read(|db| facts::get(db, &fact))?.unwrap_or_default();
    added.retain(|time| now - *time < TimeDelta::days(1));
    ensure!(added.len() < MOST_IN_A_DAY, "the limit is {MOST_IN_A_DAY} new reminders in 24 hours");
    added.push(now);
    let name = prefix(agent) + &new_id();
    store.write(|db| {
        if let Some(listener) = listener {
            let mut listeners = listeners(db, agent)?;
            listeners.retain(|name, _| existing.iter().any(|job| job.name == *name));
            listeners.insert(name.clone(), Listener { is_reminded: true, ..listener.clone() });
            facts::set(db, &listeners_fact(agent), &listeners)?;
        }
        facts::set(db, &fact, &added)
    })?;
    let keys = [rule, ("kind", json!("agent")), ("agent", json!(agent)), ("prompt", json!(prompt))];
    super::add(config, &name, &keys)
}

pub fn remove(config: &Config, agent: &str, name: &str) -> Result<()> {
    let job = list(config, agent).into_iter().find(|job| job.name == name);
    let job = job.with_context(|| format!("you have no reminder `{}`", cut::line(name, 100)))?;
    files::remove(config, &job.file).map(drop)
}

/// The job file's key and value.
fn rule(when: &str, zone: Tz, now: Time) -> Result<(&'static str, Value)> {
    let time = schedule::parse_time(when, zone)
        .or_else(|| table::parse_duration(when).map(|delay| clock::after(now, delay)));
    match (time, &when.split_whitespace().collect::<Vec<_>>()[..]) {
        (Some(time), _) if time <= now => bail!("that time has passed; it is {} now", clock::rfc3339(now)),
        (Some(time), _) => Ok(("once_at", json!(clock::rfc3339(time)))),
        (None, [minute, _, _, _, _]) if minute.parse::<u8>().is_ok() => Ok(("cron", json!(when))),
        _ => bail!("`when` must be {WHEN_FORMS}; a reminder repeats at most hourly"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reminder_lies_ahead_and_repeats_at_most_hourly() {
        let key =
            |when| rule(when, Tz::UTC, "2027-01-01T00:00:00Z".parse().unwrap()).ok().map(|(key, _)| key);
        assert_eq!(
            ["90m", "2027-01-31 09:00", "30 * * * *"].map(key),
            ["once_at", "once_at", "cron"].map(Some)
        );
        for when in ["2026-01-01", "* * * * *", "0,1 * * * *", "0/5 * * * *", "0 * * * * *", "soon"] {
            assert_eq!(key(when), None, "{when}");
        }
    }
}
