//! CI on GitHub: statuses and check runs, or Actions jobs for a token that may not read check runs.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use super::client::Client;
use super::wire::{self, Statuses};
use super::{FailedCheck, ForgeResult};
use crate::base::sort;

/// A refusal costs quota, so it is not asked for at every poll.
const REFUSAL_HOLDS: Duration = Duration::from_secs(3600);
/// Starts the id of a check that has a log. An Actions job and its check run have the same number.
const JOB: &str = "job-";

#[derive(Deserialize)]
struct Page {
    #[serde(alias = "workflow_runs", alias = "jobs")]
    check_runs: Vec<Run>,
}

/// A check run, a workflow run or a job.
#[derive(Deserialize)]
struct Run {
    id: u64,
    name: Option<String>,
    conclusion: Option<String>,
    html_url: Option<String>,
    #[serde(default)]
    app: Value,
    #[serde(default)]
    output: Value,
    #[serde(default)]
    steps: Vec<Step>,
    workflow_id: Option<u64>,
    event: Option<String>,
    run_attempt: Option<u64>,
}

#[derive(Deserialize)]
struct Step {
    name: String,
    conclusion: Option<String>,
}

fn is_failure(conclusion: &Option<String>) -> bool {
    matches!(conclusion.as_deref(), Some("failure" | "timed_out" | "startup_failure"))
}

impl Run {
    fn check(self, id_prefix: &str) -> FailedCheck {
        let output =
            ["title", "summary"].into_iter().filter_map(|key| self.output[key].as_str().map(String::from));
        let steps = self.steps.iter().filter(|step| is_failure(&step.conclusion));
        let lines: Vec<_> = output.chain(steps.map(|step| format!("Failed step: {}", step.name))).collect();
        FailedCheck {
            id: format!("{id_prefix}{}", self.id),
            name: self.name.unwrap_or_default(),
            description: if lines.is_empty() {
                self.conclusion.unwrap_or_default()
            } else {
                lines.join("\n")
            },
            url: self.html_url.unwrap_or_default(),
        }
    }
}

#[derive(Default)]
pub struct Checks {
    /// When each project last refused its check runs.
    refused: Mutex<HashMap<String, Instant>>,
}

impl Checks {
    pub async fn failed(&self, client: &Client, project: &str, head: &str) -> ForgeResult<Vec<FailedCheck>> {
        let statuses =
            client.list(&format!("/repos/{project}/commits/{head}/status"), Statuses::items).await?;
        let runs = match self.failed_check_runs(client, project, head).await? {
            Some(runs) => runs,
            None => failed_jobs(client, project, head).await?,
        };
        Ok(wire::failed_statuses(statuses).into_iter().chain(runs).collect())
    }

    /// `None` if the token may not read them, as no fine-grained token may.
    async fn failed_check_runs(
        &self,
        client: &Client,
        project: &str,
        head: &str,
    ) -> ForgeResult<Option<Vec<FailedCheck>>> {
        if self.refused.lock().get(project).is_some_and(|at| at.elapsed() < REFUSAL_HOLDS) {
            return Ok(None);
        }
        let check =
            |run: Run| if run.app["slug"] == "github-actions" { run.check(JOB) } else { run.check("check-") };
        let path = format!("/repos/{project}/commits/{head}/check-runs?filter=latest");
        match client.list(&path, |page: Page| page.check_runs).await {
            Ok(runs) => {
                Ok(Some(runs.into_iter().filter(|run| is_failure(&run.conclusion)).map(check).collect()))
            }
            Err(failure) if failure.is_refusal(&[403]) => {
                self.refused.lock().insert(project.to_string(), Instant::now());
                Ok(None)
            }
            Err(failure) => Err(failure.into()),
        }
    }
}

async fn failed_jobs(client: &Client, project: &str, head: &str) -> ForgeResult<Vec<FailedCheck>> {
    let items = |page: Page| page.check_runs;
    let mut runs = client.list(&format!("/repos/{project}/actions/runs?head_sha={head}"), items).await?;
    sort::by_key(&mut runs, |run| (run.workflow_id, run.event.clone(), Reverse(run.id)));
    runs.dedup_by_key(|run| (run.workflow_id, run.event.clone()));
    let mut failed = Vec::new();
    for run in runs.into_iter().filter(|run| is_failure(&run.conclusion)) {
        let path = format!("/repos/{project}/actions/runs/{}/jobs?filter=latest", run.id);
        let mut jobs = client.list(&path, items).await?;
        jobs.retain(|job| is_failure(&job.conclusion));
        if jobs.is_empty() {
            // A workflow that cannot start has no jobs.
            let prefix = format!("attempt-{}-of-", run.run_attempt.unwrap_or(1));
            failed.push(run.check(&prefix));
        }
        failed.extend(jobs.into_iter().map(|job| job.check(JOB)));
    }
    Ok(failed)
}

pub async fn log_end(client: &Client, project: &str, check: &FailedCheck) -> ForgeResult<Option<String>> {
    let Some(job) = check.id.strip_prefix(JOB) else { return Ok(None) };
    match client.text_end(&format!("/repos/{project}/actions/jobs/{job}/logs")).await {
        // It has expired, or the token may not read logs.
        Err(failure) if failure.is_refusal(&[403, 404, 410]) => Ok(None),
        result => Ok(result?),
    }
}
