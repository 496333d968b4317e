//! Stores how far each attempt of a flow has come, and its result.

use std::time::Duration;

use anyhow::Result;

use super::flow::{End, Next};
use super::{Job, JobSet, results};
use crate::base::clock::{self, Time};
use crate::model::{FlowState, JobResult, JobStatus, Kind, Outcome, Request, Resolution, Run, RunKey};
use crate::run::attention::{alerts, questions};
use crate::run::decide_by_ending;
use crate::store::{Db, inbox, jobs, requests, runs};

/// How soon to look again at a step whose run has lost its owner and is not recovered yet.
pub const RECHECK: Duration = Duration::from_secs(10);

/// An unfinished attempt, as it is stored.
pub struct Attempt {
    pub name: String,
    pub org: String,
    pub flow: FlowState,
}

impl Attempt {
    pub fn get(db: &Db, name: &str, org: &str) -> Result<Option<Attempt>> {
        let flow = jobs::get(db, name)?.flows.remove(org);
        Ok(flow.map(|flow| Attempt { name: name.into(), org: org.into(), flow }))
    }

    pub fn all(db: &Db) -> Result<Vec<Attempt>> {
        let of_job = |job: crate::model::JobState| {
            job.flows.into_iter().map(move |(org, flow)| Attempt { name: job.name.clone(), org, flow })
        };
        Ok(jobs::all(db)?.into_iter().flat_map(of_job).collect())
    }

    /// The one in which `run` is a step, if that is unfinished.
    pub fn of_run(db: &Db, run: &Run) -> Result<Option<Attempt>> {
        let Some(step) = &run.step else { return Ok(None) };
        Ok(Attempt::get(db, &step.job, &run.org)?.filter(|attempt| attempt.flow.step.attempt == step.attempt))
    }

    /// What `cancel` ends it by, whichever kind its current step is.
    pub fn key(&self) -> RunKey {
        RunKey::new(&self.org, Kind::Job, &self.name)
    }

    /// Changes it if it is still unfinished. It may have been cancelled while its step ran.
    pub fn update(db: &Db, name: &str, org: &str, change: impl FnOnce(&mut FlowState)) -> Result<()> {
        jobs::update(db, name, |job| job.flows.get_mut(org).map(change)).map(drop)
    }

    pub fn save(&self, db: &Db) -> Result<()> {
        jobs::update(db, &self.name, |job| job.flows.insert(self.org.clone(), self.flow.clone())).map(drop)
    }

    pub fn end(&self, db: &Db, End { status, reason }: End, now: Time) -> Result<()> {
        for question in self.unanswered(db)? {
            let resolution =
                if question.has_expired(now) { Resolution::Expired } else { Resolution::Withdrawn };
            requests::close(db, &question, resolution, now)?;
        }
        jobs::update(db, &self.name, |job| job.flows.remove(&self.org))?;
        let cause = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        tracing::info!("{}: job \"{}\" has ended as {}{cause}", self.org, self.name, status.name());
        let run_id = self.flow.latest_run().cloned();
        results::record(
            db,
            &self.name,
            &self.org,
            JobResult { at: self.flow.started_at, status, reason, run_id },
            now,
        )
    }

    /// The current step's open questions. One that has just expired is among them, since it approves nothing.
    fn unanswered(&self, db: &Db) -> Result<Vec<Request>> {
        let latest = self.flow.latest_run().map(|id| runs::get(db, id)).transpose()?.flatten();
        let mut open = latest.map_or(Ok(Vec::new()), |run| questions::open_for(db, &run))?;
        open.retain(|question| question.run_id.as_ref().is_some_and(|id| self.flow.has_run(id)));
        Ok(open)
    }

    /// Takes in the decided run of the current step.
    fn settle(mut self, db: &Db, run: &mut Run, now: Time) -> Result<()> {
        let open = self.unanswered(db)?;
        // An earlier run of the step may have asked, and an answer may have come as the session closed.
        let session = run.session_id.as_ref().filter(|_| run.kind == Kind::Job);
        let has_mail =
            session.map(|id| inbox::unread(db, id)).transpose()?.is_some_and(|mail| !mail.is_empty());
        if matches!(run.outcome, Some(Outcome::Done | Outcome::Flagged)) && (has_mail || !open.is_empty()) {
            let reason = if has_mail { "It has an answer to read.".into() } else { questions::reason(&open) };
            run.decide(Outcome::Waiting, &reason, now);
        }
        let awaited = open.iter().filter(|_| !has_mail).map(|question| question.id).collect();
        if let Some(end) = self.flow.after_run(run, awaited, now) {
            return self.end(db, end, now);
        }
        self.save(db)?;
        // It replaces the result of the attempt before, and raises no alert.
        let mut result = JobResult { at: self.flow.started_at, ..JobResult::of(run) };
        if result.status.is_success() {
            result.status = JobStatus::Ran(Outcome::Waiting);
            result.reason = Some("It has finished, and the next step has not started.".into());
        } else {
            let halt = self.flow.about_step(result.status.name());
            tracing::info!("{}: job \"{}\" halts at {halt}", self.org, self.name);
        }
        result.reason = result.reason.map(|reason| self.flow.about_step(&reason));
        jobs::update(db, &self.name, |job| job.results.insert(self.org, result)).map(drop)
    }
}

/// Gives the run of a step its outcome, and moves the flow on in the same transaction.
pub fn decide(db: &Db, run: &mut Run, now: Time) -> Result<()> {
    let open = decide_by_ending(db, run, now)?;
    match Attempt::get(db, &run.subject, &run.org)?.filter(|attempt| attempt.flow.has_run(&run.id)) {
        Some(attempt) => attempt.settle(db, run, now),
        // The attempt has ended meanwhile, so nothing would read an answer.
        None => {
            open.iter().try_for_each(|question| requests::close(db, question, Resolution::Withdrawn, now))
        }
    }
}

/// Takes in an agent's turn, which is decided as the agent's. Returns false while a run has no outcome.
pub fn catch_up(db: &Db, name: &str, org: &str, now: Time) -> Result<bool> {
    let Some(attempt) = Attempt::get(db, name, org)? else { return Ok(true) };
    let Some(id) = &attempt.flow.pending_run else { return Ok(true) };
    match runs::get(db, id)? {
        None => Attempt::update(db, name, org, |flow| flow.pending_run = None)?,
        Some(run) if run.outcome.is_none() => return Ok(false),
        Some(mut run) => {
            // The job's alert names the step, and one is enough.
            if run.outcome == Some(Outcome::Failed) {
                alerts::clear_of_run(db, &run, now)?;
            }
            attempt.settle(db, &mut run, now)?;
            runs::save(db, &run)?;
        }
    }
    Ok(true)
}

/// Writes nothing.
pub fn next(db: &Db, job: &Job, flow: &FlowState, now: Time) -> Result<Next> {
    let asked = flow.asked.iter().filter_map(|id| requests::get(db, *id).transpose());
    Ok(flow.next(job.steps(), &asked.collect::<Result<Vec<_>>>()?, now))
}

/// For an attempt whose step is not running. It ends one that cannot go on. `None` if there is none left.
pub fn review(db: &Db, job: &Job, org: &str, now: Time) -> Result<Option<Next>> {
    if !catch_up(db, &job.name, org, now)? {
        return Ok(Some(Next::Wait(clock::after(now, RECHECK))));
    }
    let Some(attempt) = Attempt::get(db, &job.name, org)? else { return Ok(None) };
    match next(db, job, &attempt.flow, now)? {
        Next::End(end) => attempt.end(db, end, now).map(|()| None),
        next => Ok(Some(next)),
    }
}

/// The attempts whose flow is gone. One whose file is only broken waits for the repair.
pub fn orphans(db: &Db, set: &JobSet) -> Result<Vec<Attempt>> {
    let is_gone = |attempt: &Attempt| match set.jobs.iter().find(|job| job.name == attempt.name) {
        Some(job) => job.steps().is_empty() || !job.orgs.contains(&attempt.org),
        None => !attempt.flow.file.exists() || set.jobs.iter().any(|job| job.file == attempt.flow.file),
    };
    Ok(Attempt::all(db)?.into_iter().filter(is_gone).collect())
}

/// For a step that found nothing to do, which leaves no run.
pub fn skip(db: &Db, name: &str, org: &str, why: &str, now: Time) -> Result<()> {
    let Some(mut attempt) = Attempt::get(db, name, org)? else { return Ok(()) };
    attempt.flow.pending_run = None;
    attempt.end(db, End { status: JobStatus::Skipped, reason: Some(attempt.flow.about_step(why)) }, now)
}
