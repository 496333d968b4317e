//! Records a job's result, and finds the orgs for which it must still run.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Job;
use crate::base::clock::Time;
use crate::model::{JobResult, JobState, JobStatus, Outcome, Run};
use crate::run::attention::questions;
use crate::run::{Context, decide_by_ending};
use crate::store::jobs::update;
use crate::store::{Db, requests};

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
    pub fn orgs_to_complete(&self, job: &Job, last_attempt: Option<Time>, now: Time) -> Vec<String> {
        let is_recent = last_attempt.is_some_and(|last| last >= job.schedule.oldest_occurrence_to_run(now));
        job.orgs.iter().filter(|org| is_recent && self.pending_orgs.contains(org)).cloned().collect()
    }
}

pub const ALERT_SCOPE: &str = "job:";

/// A failure opens an alert, which stays until the job succeeds again.
pub fn record(db: &Db, name: &str, org: &str, result: JobResult, now: Time) -> Result<()> {
    let (scope, reason) =
        (format!("{ALERT_SCOPE}{org}/{name}"), result.reason.as_deref().unwrap_or_default());
    if result.status.is_success() || result.status == JobStatus::Elsewhere {
        requests::set_alerts(db, &scope, Some(org), &[], now)?;
    } else if matches!(result.status, JobStatus::Ran(Outcome::Failed | Outcome::Interrupted)) {
        let alert = ("failed".into(), format!("{org}: the job {name} failed: {reason}"));
        requests::set_alerts(db, &scope, Some(org), &[alert], now)?;
    }
    update(db, name, |job| job.results.insert(org.to_string(), result)).map(drop)
}

/// Gives a job's run its outcome. A job is not retried before its next occurrence.
pub fn decide(db: &Db, run: &mut Run, now: Time) -> Result<()> {
    let asked: Vec<_> = decide_by_ending(db, run, now)?.iter().map(|question| question.id).collect();
    let session = run.session_id.clone().unwrap_or_default();
    update(db, &run.subject, |job| match run.outcome {
        Some(Outcome::Waiting) => drop(job.asking.insert(run.org.clone(), (session, asked))),
        Some(Outcome::Paused) => {}
        _ => job.asking.retain(|org, (asker, _)| *org != run.org || *asker != session),
    })?;
    record(db, &run.subject, &run.org, JobResult::of(run), now)
}

pub fn record_without_run(
    context: &Context,
    job: &Job,
    at: Time,
    status: JobStatus,
    reason: Option<String>,
) -> Result<()> {
    let result = JobResult { at, status, reason, run_id: None };
    context.store().write(|db| record(db, &job.name, &context.org().name, result, context.now()))
}
