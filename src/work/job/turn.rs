//! A job that prompts a standing agent. The run is the agent's turn, and its outcome is the job's result.

use anyhow::{Result, ensure};

use super::{Job, reminders, results};
use crate::base::clock::Time;
use crate::model::{JobResult, JobStatus, Outcome, Run, new_id};
use crate::run::{Context, RunHandle};
use crate::store::{Db, jobs};
use crate::work::agent::turn::{self, ChatMessage};
use crate::work::agent::{Agent, Roster};

pub(super) async fn deliver(
    context: &Context,
    handle: &RunHandle,
    job: &Job,
    name: &str,
    prompt: &str,
) -> Result<Option<Run>> {
    let (store, at, id) = (context.store(), context.now(), new_id());
    // An agent must not take its own words for the operator's.
    let source = if reminders::is_of(job, name) { "your own reminder" } else { "the schedule" };
    let attempt = async {
        let agent = &agent_named(context, name)?;
        store.write(|db| jobs::update(db, &job.name, |job| job.turn = Some(id.clone())))?;
        let text = format!("[from {source} {}]\n{prompt}", job.name);
        let listener = store.read(|db| reminders::listener(db, name, &job.name))?;
        let message = ChatMessage { text, run_id: Some(id), listener, ..ChatMessage::default() };
        turn::run(context, handle, agent, Some(message)).await
    };
    let ended = attempt.await;
    match &ended {
        Ok(run) => {
            store.write(|db| run.iter().try_for_each(|run| record(db, &job.name, run, context.now())))?
        }
        Err(error) => {
            let failed = JobStatus::Ran(Outcome::Failed);
            results::record_without_run(context, job, at, failed, Some(format!("{error:#}")))?
        }
    }
    ended
}

/// As its file is now, which may no longer fit the job.
pub(super) fn agent_named(context: &Context, name: &str) -> Result<Agent> {
    let agent = context.store().read(|db| Roster::load(&context.config, db))?.find(name)?.clone();
    ensure!(agent.org == context.org().name, "`{name}` has moved to the org `{}`", agent.org);
    Ok(agent)
}

/// For a turn that an earlier worker left unfinished, in case it was a job's.
pub fn record_recovered(db: &Db, run: &Run, now: Time) -> Result<()> {
    let job = jobs::all(db)?.into_iter().find(|job| job.turn.as_ref() == Some(&run.id));
    job.map_or(Ok(()), |job| record(db, &job.name, run, now))
}

fn record(db: &Db, name: &str, run: &Run, now: Time) -> Result<()> {
    jobs::update(db, name, |job| job.turn = None)?;
    match run.outcome {
        // The turn has raised its own alert.
        Some(Outcome::Failed) => {
            jobs::update(db, name, |job| job.results.insert(run.org.clone(), JobResult::of(run))).map(drop)
        }
        _ => results::record(db, name, &run.org, JobResult::of(run), now),
    }
}
