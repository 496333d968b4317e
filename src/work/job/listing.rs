//! The jobs as `jobs` and the dry run show them. Users' scripts rely on these keys.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use chrono::TimeDelta;
use serde::Serialize;

use super::attempts::Attempts;
use super::flow::Next;
use super::progress;
use super::steps::Step;
use super::{Job, JobSet};
use crate::base::clock::Time;
use crate::base::sort;
use crate::config::Config;
use crate::model::{JobState, Kind, Outcome, StepOf};
use crate::store::{Db, Store, jobs, runs};

const SPENT_SHOWN_FOR: TimeDelta = TimeDelta::days(7);

#[derive(Default, Serialize)]
pub struct Listed {
    pub name: String,
    pub kind: Option<&'static str>,
    pub orgs: Vec<String>,
    pub schedule: String,
    pub file: Option<PathBuf>,
    pub due: bool,
    pub next: Option<Time>,
    pub last_attempt: Option<Time>,
    pub last_result: Option<&'static str>,
    pub reason: Option<String>,
    pub run_id: Option<String>,
    pub missed: Option<Time>,
    /// Only a flow has them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<ListedStep>,
    /// The latest run of an unfinished attempt of a flow.
    #[serde(skip)]
    pub unfinished_run: Option<String>,
}

/// A step, with its latest run in the attempt that the job's row shows.
#[derive(Serialize)]
pub struct ListedStep {
    pub number: u32,
    pub label: String,
    pub kind: &'static str,
    pub last_result: Option<&'static str>,
    pub run_id: Option<String>,
}

/// Every job, and then the one-shots that ran lately.
pub fn all(config: &Config, set: &JobSet, store: &Store, now: Time) -> Result<Vec<Listed>> {
    let attempts = Attempts::read(&config.state_dir, store)?;
    let mut states: HashMap<_, _> =
        store.read(jobs::all)?.into_iter().map(|job| (job.name.clone(), job)).collect();
    let live = store.read(runs::live)?;
    let mut listed = Vec::new();
    for job in &set.jobs {
        let state = states.remove(&job.name).unwrap_or_default();
        let mut row = row(job, &state, attempts.last(&job.name), now);
        row.due &= job.orgs.iter().any(|org| !state.flows.contains_key(org));
        for flow in state.flows.values().filter(|flow| flow.pending_run.is_none()) {
            row.due |= matches!(store.read(|db| progress::next(db, job, flow, now))?, Next::Run(_));
        }
        if let Some(run) = live.iter().find(|run| {
            (run.kind == Kind::Job && run.subject == job.name)
                || state.turn.as_ref() == Some(&run.id)
                || run.step.as_ref().is_some_and(|step| step.job == job.name)
        }) {
            (row.last_result, row.reason, row.run_id) = (Some("running"), None, Some(run.id.clone()));
        }
        row.steps = store.read(|db| steps(db, job, row.run_id.as_deref()))?;
        row.unfinished_run = state.flows.values().find_map(|flow| flow.latest_run().cloned());
        listed.push(row);
    }
    let mut spent: Vec<_> =
        states.into_values().filter(|job| job.attempt.is_some_and(|at| now - at < SPENT_SHOWN_FOR)).collect();
    sort::by_key(&mut spent, |job| job.attempt);
    listed.extend(spent.iter().filter_map(|job| {
        let orgs = job.results.keys().cloned().collect();
        Some(Listed { schedule: job.spent.clone()?, last_attempt: job.attempt, ..past(&job.name, job, orgs) })
    }));
    Ok(listed)
}

fn steps(db: &Db, job: &Job, run_id: Option<&str>) -> Result<Vec<ListedStep>> {
    let shown = run_id.filter(|_| !job.steps().is_empty()).map(|id| runs::get(db, id)).transpose()?.flatten();
    let attempt = shown.map(|run| runs::of_attempt(db, &run)).transpose()?.unwrap_or_default();
    let listed = |(step, number): (&Step, u32)| {
        // The file may have changed since.
        let is_its = |of: &StepOf| of.number == number && of.label == step.label;
        let run = attempt.iter().rfind(|run| run.step.as_ref().is_some_and(is_its));
        ListedStep {
            number,
            label: step.label.clone(),
            kind: step.job.kind(),
            last_result: run.map(|run| run.outcome.map_or("running", Outcome::name)),
            run_id: run.map(|run| run.id.clone()),
        }
    };
    Ok(job.steps().iter().zip(1..).map(listed).collect())
}

fn past(name: &str, state: &JobState, orgs: Vec<String>) -> Listed {
    let result = state.result(&orgs);
    Listed {
        name: name.to_string(),
        last_result: result.map(|result| result.status.name()),
        reason: result.and_then(|result| result.reason.clone()),
        run_id: result.and_then(|result| result.run_id.clone()),
        orgs,
        ..Listed::default()
    }
}

fn row(job: &Job, state: &JobState, last_attempt: Option<Time>, now: Time) -> Listed {
    let due_state = job.schedule.due_state(last_attempt, state.known_since, now);
    let mut row = Listed {
        kind: Some(job.kind()),
        schedule: job.schedule.to_string(),
        file: Some(job.file.clone()),
        due: due_state.is_due(now) || !state.orgs_to_complete(job, last_attempt, now).is_empty(),
        next: due_state.next,
        last_attempt,
        missed: due_state.missed.or(state.missed),
        ..past(&job.name, state, job.orgs.clone())
    };
    if due_state.missed.is_some() && state.flows.is_empty() {
        (row.last_result, row.reason) = (Some("missed"), None);
    }
    row
}
