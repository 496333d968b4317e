//! Queues each step of a flow when the one before it has ended, and ends flows for `cancel`.

use std::sync::Arc;

use anyhow::Result;
use tokio::task::Id;
use tokio::time::Instant;

use super::Code;
use super::job_queue::DueJob;
use super::worker::Worker;
use crate::base::clock;
use crate::model::{Ending, JobStatus, Kind, Outcome, Run, RunKey, Stop};
use crate::store::jobs;
use crate::work::job::flow::Next;
use crate::work::job::progress::Attempt;
use crate::work::job::{Job, handover, progress};

impl Worker {
    /// Queues the next step, and keeps the commands that wait for the flow waiting.
    pub(super) fn step_ended(&mut self, id: Id, ended: &DueJob, run: Option<&Run>) {
        let next = self.queue_next_step(ended, run);
        let goes_on = next.as_ref().is_ok_and(|goes_on| *goes_on);
        self.alerts.set_from("jobs:record", next.map(drop));
        let DueJob { job, org, .. } = ended;
        let mut state = self.settings.shared.store.read(|db| jobs::get(db, &job.name)).unwrap_or_default();
        let is_paused = run.is_some_and(|run| run.outcome == Some(Outcome::Paused));
        let result = state.results.remove(org);
        for command in self.commands.iter_mut().filter(|command| command.running.contains(&id)) {
            match &result {
                _ if !command.wants_outcomes => {}
                _ if goes_on && self.stop_signals > 0 => {
                    let complaint =
                        format!("{org}: job \"{}\" goes on when the worker next starts", job.name);
                    tracing::warn!("{complaint}");
                    command.report(Code::Failed, &complaint);
                }
                _ if goes_on && !is_paused => command.give_back(&ended.candidate()),
                Some(result) => match (result.status, &result.reason) {
                    (JobStatus::Ran(outcome), reason) => {
                        let code = Code::of_outcome(Some(outcome));
                        if code != Code::Fine {
                            let (name, reason) = (&job.name, reason.as_deref().unwrap_or_default());
                            command.report(
                                code,
                                &format!("{org}: job \"{name}\" is {}: {reason}", outcome.name()),
                            );
                        }
                    }
                    _ => command.reply.skipped += 1,
                },
                None => {}
            }
        }
    }

    /// Returns whether there is one that may run now.
    fn queue_next_step(&mut self, ended: &DueJob, run: Option<&Run>) -> Result<bool> {
        let (settings, name) = (&self.settings, &ended.job.name);
        let (store, now) = (&settings.shared.store, settings.shared.clock.now());
        // Until all is stored, an error must not make the step start again at once.
        self.job_queue.postpone(name, clock::after(now, progress::RECHECK));
        let is_unfinished = store.read(|db| jobs::get(db, name))?.flows.contains_key(&ended.org);
        if is_unfinished && run.is_none() {
            return Ok(false);
        }
        let mut goes_on = false;
        if let Some(job) = settings.jobs.jobs.iter().find(|job| job.name == *name) {
            if is_unfinished
                && let Some(Next::Run(step)) = store.write(|db| progress::review(db, job, &ended.org, now))?
            {
                // It keeps its place among the jobs that came due with it.
                self.job_queue.waiting.insert(0, DueJob::of_step(job, &ended.org, step, ended.queued));
                goes_on = true;
            }
            self.job_queue.retire_if_spent(settings, job)?;
        }
        self.job_queue.reconsider(name);
        handover::tidy(store, &settings.config.state_dir).map(|()| goes_on)
    }

    /// For `jobs run`, which goes on with an unfinished attempt instead of starting another. Returns whether it does.
    pub(super) fn hurry_flow(&mut self, job: &Arc<Job>, org: &str) -> Result<bool> {
        if job.steps().is_empty() {
            return Ok(false);
        }
        let shared = &self.settings.shared;
        match shared.store.write(|db| progress::review(db, job, org, shared.clock.now()))? {
            Some(Next::Run(step) | Next::Retry(step, _)) => {
                self.job_queue.add(DueJob::of_step(job, org, step, Instant::now()));
                Ok(true)
            }
            Some(Next::Wait(_)) => anyhow::bail!(
                "the job `{}` waits for an answer; `agent-worker attention` lists the questions, and `cancel` ends it",
                job.name
            ),
            Some(Next::End(_)) | None => Ok(false),
        }
    }

    /// Ends the unfinished attempt that `key` names, if there is one. Returns the key of its running step, or else `key`.
    pub(super) fn cancel_flow(&mut self, key: &RunKey, stop: Stop) -> Result<Option<RunKey>> {
        let (store, now) = (self.settings.shared.store.clone(), self.settings.shared.clock.now());
        let attempt = store.read(|db| Attempt::get(db, &key.subject, &key.org))?;
        let Some(attempt) = attempt.filter(|_| key.kind == Kind::Job) else { return Ok(None) };
        let end = attempt.flow.end(Outcome::Cancelled, &Ending::Stopped(stop).reason());
        store.write(|db| attempt.end(db, end, now))?;
        let is_its = |due: &DueJob| due.job.name == attempt.name && due.org == attempt.org;
        self.job_queue.waiting.retain(|waiting| !is_its(waiting));
        self.job_queue.reconsider(&attempt.name);
        handover::tidy(&store, &self.settings.config.state_dir)?;
        Ok(Some(self.running_jobs().find(|due| is_its(due)).map_or_else(|| key.clone(), DueJob::key)))
    }
}
