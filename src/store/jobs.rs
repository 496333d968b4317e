//! What the worker remembers of each job.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Db, requests, rows};
use crate::base::clock::Time;
use crate::model::run::{Outcome, Run};
use crate::run::attention::questions;
use crate::services::lease::postgres::Slot;
use crate::work::job::Job;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JobState {
    pub name: String,
    pub known_since: Option<Time>,
    pub attempt: Option<Time>,
    /// Stays until the job next runs without having missed a slot.
    pub missed: Option<Time>,
    /// The orgs that the last attempt has yet to reach, so that a stop in between loses none.
    pub owed: Vec<String>,
    /// The slot that a shared job is owed for.
    pub slot: Option<Slot>,
    /// The latest for each org.
    pub results: BTreeMap<String, JobResult>,
    /// For each org, the session that has asked something, and its questions.
    pub asking: BTreeMap<String, (String, Vec<i64>)>,
    /// The id of an agent job's turn, until its result is recorded.
    pub turn: Option<String>,
    /// A one-shot's schedule, kept for the list once its file is gone.
    pub spent: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobResult {
    pub at: Time,
    pub verdict: Verdict,
    pub reason: Option<String>,
    pub run_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ran(Outcome),
    /// By `only_if`.
    Skipped,
    /// By `needs`.
    Blocked,
    /// Another host took the slot. How its run went is not known here, so this meets no `needs`.
    Elsewhere,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Ran(outcome) => outcome.name(),
            Verdict::Skipped => "skipped",
            Verdict::Blocked => "blocked",
            Verdict::Elsewhere => "elsewhere",
        }
    }

    pub fn is_success(self) -> bool {
        matches!(self, Verdict::Ran(Outcome::Done | Outcome::Flagged) | Verdict::Skipped)
    }
}

impl JobResult {
    pub fn of(run: &Run) -> JobResult {
        JobResult {
            at: run.started_at,
            verdict: Verdict::Ran(run.outcome.unwrap_or(Outcome::Interrupted)),
            reason: run.reason.clone(),
            run_id: Some(run.id.clone()),
        }
    }
}

impl JobState {
    /// The orgs whose session has an answer to go on with, each with that session.
    pub fn answered(&self, db: &Db) -> Result<BTreeMap<String, String>> {
        let mut answered = BTreeMap::new();
        for (org, (session, asked)) in &self.asking {
            answered.extend(questions::any_answered(db, asked)?.then(|| (org.clone(), session.clone())));
        }
        Ok(answered)
    }

    /// The orgs for which the last attempt may still be completed.
    pub fn still_owed(&self, job: &Job, last_attempt: Option<Time>, now: Time) -> Vec<String> {
        let is_recent = last_attempt.is_some_and(|last| last >= job.schedule.oldest_slot_to_run(now));
        job.orgs.iter().filter(|org| is_recent && self.owed.contains(org)).cloned().collect()
    }

    /// The result that stands for all of `orgs`: the first that is no success, else the latest.
    pub fn result(&self, orgs: &[String]) -> Option<&JobResult> {
        let results = || self.results.iter().filter(|(org, _)| orgs.contains(org)).map(|(_, result)| result);
        results()
            .find(|result| !result.verdict.is_success())
            .or_else(|| results().max_by_key(|result| result.at))
    }
}

pub fn get(db: &Db, name: &str) -> Result<JobState> {
    let known = rows::one(db, "SELECT doc FROM jobs WHERE name = ?", [name])?;
    Ok(known.unwrap_or_else(|| JobState { name: name.to_string(), ..JobState::default() }))
}

pub fn all(db: &Db) -> Result<Vec<JobState>> {
    rows::all(db, "SELECT doc FROM jobs ORDER BY name", [])
}

pub fn update<T>(db: &Db, name: &str, change: impl FnOnce(&mut JobState) -> T) -> Result<T> {
    let mut job = get(db, name)?;
    let value = change(&mut job);
    rows::execute(db, "INSERT OR REPLACE INTO jobs VALUES (?, ?)", (name, rows::doc(&job)?))?;
    Ok(value)
}

pub const ALERT_SCOPE: &str = "job:";

/// A failure stands as an alert until the job succeeds again.
pub fn record(db: &Db, name: &str, org: &str, result: JobResult, now: Time) -> Result<()> {
    let (scope, reason) =
        (format!("{ALERT_SCOPE}{org}/{name}"), result.reason.as_deref().unwrap_or_default());
    if result.verdict.is_success() || result.verdict == Verdict::Elsewhere {
        requests::keep_alerts(db, &scope, Some(org), &[], now)?;
    } else if matches!(result.verdict, Verdict::Ran(Outcome::Failed | Outcome::Interrupted)) {
        let alert = ("failed".into(), format!("{org}: the job {name} failed: {reason}"));
        requests::keep_alerts(db, &scope, Some(org), &[alert], now)?;
    }
    update(db, name, |job| job.results.insert(org.to_string(), result)).map(drop)
}
