//! Starts the queued jobs, each when its `needs` and the order of the files allow.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use super::Code;
use super::job_queue::DueJob;
use super::rotation::Candidate;
use super::worker::Worker;
use crate::config::paths;
use crate::model::{JobResult, JobStatus, Kind, Outcome, Run};
use crate::run::admission::repo_limits;
use crate::run::live::Needs;
use crate::store::jobs;
use crate::work::job::{next_step, results, sharing};

/// A job waits this long for those before it, so that one slow job cannot hold up the rest.
const ORDER_TIMEOUT: Duration = Duration::from_secs(60);
const HEAD_START: Duration = Duration::from_millis(900);

impl Worker {
    pub(super) fn queue_due_jobs(&mut self) {
        let running: Vec<_> = self.running_jobs().cloned().collect();
        let queued = self.job_queue.queue_due(&self.settings, &running);
        if queued.is_err() {
            self.settings.forget_stamps();
        }
        self.alerts.set_from("jobs:schedule", queued);
    }

    /// Starts the command jobs that may start. Returns the jobs that may start but need a slot.
    pub(super) fn start_command_jobs(&mut self) -> Vec<Candidate> {
        let (mut eligible, mut held, now) = (Vec::new(), HashSet::new(), Instant::now());
        // Batches in which an earlier job has yet to finish.
        let mut busy: BTreeSet<_> = self.running_jobs().map(|live| live.queued).collect();
        // Whether one more job that needs a slot could be the next to start.
        let (mut wants_more, mut index) = (self.free_slots() > 0, 0);
        while let Some(waiting) = self.job_queue.waiting.get(index) {
            let wait_ends = waiting.queued + ORDER_TIMEOUT;
            if now < wait_ends && busy.contains(&waiting.queued) {
                let rest = self.job_queue.waiting.iter().skip(index);
                index += rest.take_while(|other| other.queued == waiting.queued).count();
                self.retry_by(wait_ends);
                continue;
            }
            index += 1;
            // Admission reads the store, which is too slow to do for a long queue at every start.
            if !wants_more && now >= wait_ends && waiting.leaf().takes_slot() && waiting.job.needs.is_empty()
            {
                continue;
            }
            let (waiting, length) = (waiting.clone(), self.job_queue.waiting.len());
            let candidate = waiting.candidate();
            if !self.wants(&candidate)
                || self.live().handle(&waiting.key()).is_some()
                || waiting.leaf().agent().is_some_and(|agent| self.is_in_turn(agent))
                || (waiting.leaf().takes_slot()
                    && repo_limits::has_task(&self.settings.shared, &waiting.leaf().cwd))
                || (waiting.step.is_none() && self.awaits_need(&waiting))
            {
                continue;
            } else if waiting.step.is_none() && self.block_if_need_unmet(&waiting) {
                self.retry_by(Instant::now());
            } else if !waiting.leaf().takes_slot() {
                busy.insert(waiting.queued);
                self.start_job(&candidate);
            } else if self.is_admitted(&candidate) {
                busy.insert(waiting.queued);
                wants_more &= self.rotation.has_served(&candidate);
                eligible.push(candidate);
            } else if self.free_slots() > 0 {
                held.insert(waiting.job.name.clone());
            }
            index -= usize::from(self.job_queue.waiting.len() < length);
        }
        if !held.is_empty() {
            self.skip_dependants(held);
        }
        eligible
    }

    /// Due jobs come before tasks. A command takes no slot, so it gets a short head start instead.
    pub(super) fn is_in_jobs_head_start(&mut self) -> bool {
        let commands = self.running_jobs().filter(|live| !live.leaf().takes_slot());
        let end = commands.map(|live| live.queued + HEAD_START).min().filter(|end| *end > Instant::now());
        end.inspect(|end| self.retry_by(*end)).is_some()
    }

    fn awaits_need(&self, waiting: &DueJob) -> bool {
        let running = self.running_jobs();
        !waiting.job.needs.is_empty()
            && running.chain(&self.job_queue.waiting).any(|other| waiting.job.has_need(&other.job.name))
    }

    /// Stops commands from waiting for a job that needs one of the `held` jobs, which may wait for hours.
    fn skip_dependants(&mut self, mut held: HashSet<String>) {
        while let Some(waiting) = self.job_queue.waiting.iter().find(|waiting| {
            !held.contains(&waiting.job.name) && waiting.job.needs.iter().any(|need| held.contains(need))
        }) {
            let name = &waiting.job.name;
            let is_its = |candidate: &Candidate| matches!(candidate, Candidate::Job { name: other, .. } if other == name);
            self.commands.iter_mut().for_each(|command| command.left.retain(|candidate| !is_its(candidate)));
            held.insert(name.clone());
        }
    }

    fn block_if_need_unmet(&mut self, waiting: &DueJob) -> bool {
        let DueJob { job, org, .. } = waiting;
        let (store, now) = (self.settings.shared.store.clone(), self.settings.shared.clock.now());
        let shortfall = |need: &String| {
            let needed = self.settings.jobs.find(need).ok()?;
            let orgs = if needed.orgs.contains(org) { std::slice::from_ref(org) } else { &needed.orgs };
            let state = store.read(|db| jobs::get(db, need)).unwrap_or_default();
            match state.result(orgs) {
                _ if orgs.iter().any(|org| state.flows.contains_key(org)) => {
                    Some((JobStatus::Blocked, format!("it needs `{need}`, which has steps left")))
                }
                Some(result) if result.status.is_success() => None,
                Some(result) if result.status == JobStatus::Elsewhere => {
                    Some((JobStatus::Elsewhere, format!("it needs `{need}`, which another host runs")))
                }
                Some(result) => Some((
                    JobStatus::Blocked,
                    format!("it needs `{need}`, whose last result is {}", result.status.name()),
                )),
                None => Some((JobStatus::Blocked, format!("it needs `{need}`, which has never run"))),
            }
        };
        let Some((status, reason)) = job.needs.iter().find_map(shortfall) else { return false };
        let complaint = format!("{org}: job \"{}\" does not run: {reason}", job.name);
        let result = JobResult { at: now, status, reason: Some(reason), run_id: None };
        if self.take_due_job(&waiting.candidate()).is_some() {
            let recorded = store.write(|db| results::record(db, &job.name, org, result, now));
            self.alerts.set_from("jobs:record", recorded);
            if status == JobStatus::Elsewhere {
                tracing::info!("{complaint}");
                self.give_up(&waiting.candidate(), Code::Fine, &complaint);
            } else {
                tracing::warn!("{complaint}");
                self.give_up(&waiting.candidate(), Code::Failed, &complaint);
            }
            self.job_ended(waiting.clone(), None);
        }
        true
    }

    pub(super) fn start_job(&mut self, candidate: &Candidate) {
        let Some(due_job) = self.take_due_job(candidate) else { return };
        let (job, occurrence) = (due_job.job.clone(), due_job.occurrence);
        let (leaf, is_unfinished) = (due_job.leaf(), due_job.step.is_some());
        let needs =
            Needs { slot: leaf.takes_slot(), folders: vec![paths::real(&leaf.cwd)], ..Needs::default() };
        self.launch(candidate, due_job.key(), needs, Some(due_job), |context, handle| async move {
            match is_unfinished {
                true => next_step::run(&context, &handle, &job, true).await,
                false => sharing::run(&context, &handle, &job, occurrence).await,
            }
        });
    }

    /// Records the attempt first. A job whose attempt cannot be recorded does not start, since it could fire twice.
    fn take_due_job(&mut self, candidate: &Candidate) -> Option<DueJob> {
        let index = self.job_queue.waiting.iter().position(|waiting| waiting.candidate() == *candidate)?;
        let due_job = self.job_queue.waiting.remove(index);
        if due_job.step.is_some() {
            return Some(due_job);
        }
        let (name, shared) = (&due_job.job.name, &self.settings.shared);
        let mut record = || -> Result<()> {
            self.job_queue.save_pending_orgs(&shared.store, name)?;
            self.job_queue.record_attempt(&self.settings, name, Some(shared.clock.now()))?;
            if !due_job.is_catch_up && shared.store.read(|db| jobs::get(db, name))?.missed.is_some() {
                shared.store.write(|db| jobs::update(db, name, |job| job.missed = None))?;
            }
            Ok(())
        };
        let recorded = record();
        let failure =
            recorded.as_ref().err().map(|error| format!("job \"{name}\" does not start: {error:#}"));
        self.alerts.set_from("jobs:record", recorded);
        let Some(failure) = failure else { return Some(due_job) };
        self.give_up(candidate, Code::Failed, &failure);
        // The next reading of the files considers it again.
        self.settings.forget_stamps();
        None
    }

    pub(super) fn job_ended(&mut self, due_job: DueJob, run: Option<&Run>) {
        let (job, store) = (due_job.job.clone(), &self.settings.shared.store);
        self.job_queue.reconsider(&job.name);
        let mut tidied = Ok(());
        if run.is_some_and(|run| run.outcome == Some(Outcome::Paused) && !run.worked) {
            // A pause uses no attempt. If the job ran for one org, it stays queued for the others.
            if job.orgs.first() == Some(&due_job.org) {
                tidied = self.job_queue.record_attempt(&self.settings, &job.name, due_job.earlier_attempt);
            }
            self.job_queue.waiting.insert(0, due_job);
            if job.orgs.len() > 1 {
                tidied = tidied.and(self.job_queue.save_pending_orgs(store, &job.name));
            }
        } else if run.is_none_or(|run| run.outcome != Some(Outcome::Waiting) || run.kind == Kind::Agent) {
            tidied = self.job_queue.retire_if_spent(&self.settings, &job);
        }
        self.alerts.set_from("jobs:record", tidied);
    }
}
