//! Runs the first unfinished step of a flow. The daemon queues the one after it.

use std::path::Path;

use anyhow::{Context as _, Result};

use super::handover::Input;
use super::perform::{InFlow, JobWork};
use super::progress::{self, Attempt};
use super::turn::agent_named;
use super::{Action, Job, command};
use crate::base::clock::Time;
use crate::model::{Ending, Fault, FlowState, Kind, Outcome, Run, RunKey, new_id};
use crate::run::live::Needs;
use crate::run::{Context, RunHandle, Shared, execute};
use crate::store::folder::StateFolder;
use crate::store::{Db, runs, sessions};
use crate::work::agent::history::{self, Line};
use crate::work::agent::turn::{self, ChatMessage, StepTurn};

const AGAIN: &str = "You have begun this before, and were cut off or asked a question. An answer is in your \
    history or your mail. Check what is done, finish the work, and give the whole answer.";

/// Starts an attempt unless `is_unfinished` says that there is one. `None` if no run was made.
pub async fn run(
    context: &Context,
    handle: &RunHandle,
    job: &Job,
    is_unfinished: bool,
) -> Result<Option<Run>> {
    let (store, org) = (context.store(), &context.org().name);
    let Some(flow) = begin(context, job, is_unfinished)? else { return Ok(None) };
    let ran = perform(context, handle, job, flow).await;
    store.write(|db| {
        let is_settled = progress::catch_up(db, &job.name, org, context.now())?;
        match (ran, Attempt::get(db, &job.name, org)?) {
            (Err(error), Some(attempt)) if is_settled => {
                let end = attempt.flow.end(Outcome::Failed, &format!("{error:#}"));
                attempt.end(db, end, context.now()).map(|()| Ok(None))
            }
            (ran, _) => Ok(ran),
        }
    })?
}

fn begin(context: &Context, job: &Job, is_unfinished: bool) -> Result<Option<FlowState>> {
    let (org, now, steps) = (&context.org().name, context.now(), job.steps());
    context.store().write(|db| {
        let new = || Attempt { name: job.name.clone(), org: org.clone(), flow: FlowState::new(job, now) };
        let Some(mut attempt) = Attempt::get(db, &job.name, org)?.or_else(|| (!is_unfinished).then(new))
        else {
            return Ok(None);
        };
        if let Some(end) = attempt.flow.end_by_edit(steps) {
            return attempt.end(db, end, now).map(|()| None);
        }
        attempt.flow.begin(steps.get(attempt.flow.done).context("the flow has no step left")?, steps.len());
        attempt.save(db).map(|()| Some(attempt.flow))
    })
}

async fn perform(context: &Context, handle: &RunHandle, job: &Job, flow: FlowState) -> Result<Option<Run>> {
    let (store, org) = (context.store(), &context.org().name);
    let step = job.steps().get(flow.done).context("the flow has no step left")?;
    let input = Input::of(context, &flow, job.steps())?;
    let in_flow = InFlow { state: &flow, guards: &step.guards, input: &input };
    let mut work = JobWork::of_step(context, &step.job, in_flow);
    let Action::Agent { name, prompt } = &step.job.action else {
        return execute(context, handle, &mut work).await;
    };
    if !flow.is_past_guards && !step.guards.is_empty() {
        // They run as the job, while `handle` is the agent's.
        let _reserved = context.shared.live.reserve(RunKey::new(org, Kind::Job, &job.name), Needs::default());
        let failed = execute(context, handle, &mut work).await?;
        if failed.is_some() || store.read(|db| Attempt::get(db, &job.name, org))?.is_none() {
            return Ok(failed);
        }
    }
    let (agent, id) = (&agent_named(context, name)?, new_id());
    let mut text = format!("[from the schedule {}]\n{prompt}", job.name);
    if let Some(last) = flow.runs.last()
        && store.read(|db| runs::get(db, last))?.is_some_and(|run| run.worked)
    {
        text = format!("{text}\n\n{AGAIN}");
    }
    store.write(|db| Attempt::update(db, &job.name, org, |flow| flow.pending_run = Some(id.clone())))?;
    let step = Some(Box::new(StepTurn { of: flow.step, input: input.for_prompt() }));
    let message = ChatMessage { text, run_id: Some(id), step, ..ChatMessage::default() };
    turn::run(context, handle, agent, Some(message)).await
}

/// A step's command or session may have come to its end without the worker. Then it is not run again.
pub async fn correct_crash_ending(shared: &Shared, state_dir: &Path, run: &mut Run) -> Result<()> {
    if run.step.is_none() || !matches!(run.ending, Some(Ending::Fault(Fault::Crash, _))) {
        return Ok(());
    }
    let ending = match &run.session_id {
        None => command::recovered(state_dir, run),
        Some(id) => {
            let (known, folder) =
                (shared.store.read(|db| sessions::get(db, id))?, StateFolder(state_dir).run(&run.id));
            let replayed = shared.runner(run.provider)?.replay(&folder, id, &known).await;
            replayed.ending.filter(|ending| *ending == Ending::Finished && run.has_final_answer)
        }
    };
    run.ending = ending.or(run.ending.take());
    Ok(())
}

/// Puts an agent's step into its history, if the turn had given its answer when the worker died. Returns whether it had.
pub fn keep_answer(db: &Db, state_dir: &Path, run: &Run, now: Time) -> Result<bool> {
    let has_answered = run.ending == Some(Ending::Finished) && run.has_final_answer;
    let Some(step) = run.step.as_ref().filter(|_| has_answered) else { return Ok(false) };
    let message = format!("[from the schedule {}]\n(The prompt of its step {}.)", step.job, step.number);
    let lines = [Line::new("user", &message, run.started_at), Line::new("assistant", &run.summary, now)];
    history::queue(db, &history::path(state_dir, &run.subject), &run.subject, &lines).map(|()| true)
}
