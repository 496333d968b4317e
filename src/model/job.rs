//! What the worker remembers of each job.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Outcome, Run, StepOf};
use crate::base::clock::Time;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JobState {
    pub name: String,
    pub known_since: Option<Time>,
    pub attempt: Option<Time>,
    /// Stays until the job next runs without having missed an occurrence.
    pub missed: Option<Time>,
    /// The orgs for which the last attempt has not run yet, stored so that a restart loses none.
    #[serde(rename = "owed")]
    pub pending_orgs: Vec<String>,
    /// The occurrence of a shared job that `pending_orgs` are to run.
    #[serde(rename = "slot")]
    pub occurrence: Option<Occurrence>,
    /// The latest for each org.
    pub results: BTreeMap<String, JobResult>,
    /// For each org, the session that has asked something, and its questions.
    pub asking: BTreeMap<String, (String, Vec<i64>)>,
    /// The id of an agent job's turn, until its result is recorded.
    pub turn: Option<String>,
    /// A one-shot's schedule, kept for the list once its file is gone.
    pub spent: Option<String>,
    /// For each org, the unfinished attempt of a flow.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub flows: BTreeMap<String, FlowState>,
}

/// How far one attempt of a flow has come. The current step is the first that is not done.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FlowState {
    /// The step that began last.
    pub step: StepOf,
    pub started_at: Time,
    /// The job's file.
    pub file: PathBuf,
    /// How many steps have finished.
    pub done: usize,
    /// A fingerprint of each step that has begun.
    pub begun: Vec<String>,
    /// The run that finished the step before.
    pub previous_run: Option<String>,
    /// Why a finished step was flagged.
    pub flag: Option<String>,
    /// The current step's run whose outcome is not taken in yet.
    pub pending_run: Option<String>,
    /// Its earlier runs.
    pub runs: Vec<String>,
    /// The session that it resumes.
    pub session: Option<String>,
    /// Its `only_if` has passed, and is not asked again.
    pub is_past_guards: bool,
    /// The questions for which it waits.
    pub asked: Vec<i64>,
    pub interruptions: u32,
    pub retry_at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobResult {
    pub at: Time,
    #[serde(rename = "verdict")]
    pub status: JobStatus,
    pub reason: Option<String>,
    pub run_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobStatus {
    Ran(Outcome),
    /// By `only_if`.
    Skipped,
    /// By `needs`.
    Blocked,
    /// Another host took the occurrence. How its run went is not known here, so this meets no `needs`.
    Elsewhere,
}

impl JobStatus {
    pub fn name(self) -> &'static str {
        match self {
            JobStatus::Ran(outcome) => outcome.name(),
            JobStatus::Skipped => "skipped",
            JobStatus::Blocked => "blocked",
            JobStatus::Elsewhere => "elsewhere",
        }
    }

    pub fn is_success(self) -> bool {
        matches!(self, JobStatus::Ran(Outcome::Done | Outcome::Flagged) | JobStatus::Skipped)
    }
}

impl JobResult {
    pub fn of(run: &Run) -> JobResult {
        JobResult {
            at: run.started_at,
            status: JobStatus::Ran(run.outcome.unwrap_or(Outcome::Interrupted)),
            reason: run.reason.clone(),
            run_id: Some(run.id.clone()),
        }
    }
}

impl JobState {
    /// The result for all of `orgs` together: the first that is no success, else the latest.
    pub fn result(&self, orgs: &[String]) -> Option<&JobResult> {
        let results = || self.results.iter().filter(|(org, _)| orgs.contains(org)).map(|(_, result)| result);
        results()
            .find(|result| !result.status.is_success())
            .or_else(|| results().max_by_key(|result| result.at))
    }
}

/// One scheduled time of a shared job.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occurrence {
    At(Time),
    /// Each host counts an interval from its own last attempt, so here it counts from any host's.
    Every(Duration),
}
