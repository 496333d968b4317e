//! `shared: true`: the host that asks first runs the occurrence.

use anyhow::Result;

use super::schedule::Rule;
use super::{Job, next_step, perform, results};
use crate::base::clock::Time;
use crate::model::{JobStatus, Occurrence, Outcome, Run};
use crate::run::{Context, RunHandle};
use crate::services::lease::postgres::Occurrences;

/// `None` for a job that is this host's alone.
pub fn occurrence(job: &Job, due: Time) -> Option<Occurrence> {
    job.shared.then_some(match job.schedule.rule {
        Rule::Every(interval) => Occurrence::Every(interval),
        _ => Occurrence::At(due),
    })
}

/// `None` when nothing ran here.
pub async fn run(
    context: &Context,
    handle: &RunHandle,
    job: &Job,
    occurrence: Option<Occurrence>,
) -> Result<Option<Run>> {
    let Some(occurrence) = occurrence else { return start(context, handle, job).await };
    let record =
        |status, reason| results::record_without_run(context, job, context.now(), status, Some(reason));
    let occurrences = match take(context, job, occurrence).await {
        Ok(Ok(occurrences)) => occurrences,
        Ok(Err(host)) => {
            tracing::info!("{}: job \"{}\" runs on {host} this time", context.org().name, job.name);
            return record(JobStatus::Elsewhere, format!("a worker on {host} took the occurrence"))
                .map(|()| None);
        }
        Err(error) => {
            record(JobStatus::Ran(Outcome::Failed), format!("It is shared, and did not start: {error:#}"))?;
            return Err(error.context(format!("the shared job \"{}\" does not start", job.name)));
        }
    };
    let run = start(context, handle, job).await?;
    // It is queued again after the pause, and then asks for the same occurrence. A flow keeps its occurrence.
    if job.steps().is_empty()
        && run.as_ref().is_some_and(|run| run.outcome == Some(Outcome::Paused) && !run.worked)
    {
        occurrences.give_back().await?;
    }
    Ok(run)
}

async fn start(context: &Context, handle: &RunHandle, job: &Job) -> Result<Option<Run>> {
    match job.steps() {
        [] => perform::run(context, handle, job).await,
        _ => next_step::run(context, handle, job, false).await,
    }
}

async fn take(context: &Context, job: &Job, occurrence: Occurrence) -> Result<Result<Occurrences, String>> {
    let occurrences = Occurrences::of(&context.config, context.tracker()?, &job.name).await?;
    Ok(occurrences.take(occurrence).await?.map(|()| occurrences))
}
