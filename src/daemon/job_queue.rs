//! The jobs that are due and have not started yet. A queued job never counts as missed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use tokio::time::Instant;

use super::Settings;
use super::rotation::Candidate;
use crate::base::clock::{self, Time};
use crate::model::{Kind, Occurrence, Outcome, RunKey};
use crate::store::{Store, jobs};
use crate::work::job::attempts::Attempts;
use crate::work::job::flow::Next;
use crate::work::job::{Job, files, handover, progress, sharing};

#[derive(Clone)]
pub struct DueJob {
    pub job: Arc<Job>,
    pub org: String,
    /// Equal for jobs that came due together, which keep their files' order.
    pub queued: Instant,
    /// The job's attempt before this one.
    pub earlier_attempt: Option<Time>,
    /// An earlier occurrence was missed.
    pub is_catch_up: bool,
    /// The occurrence that a shared job must take before it runs. `jobs run` and an answered question need none.
    pub occurrence: Option<Occurrence>,
    /// The index of the step with which an unfinished attempt of a flow goes on.
    pub step: Option<usize>,
}

#[derive(Default)]
pub struct JobQueue {
    pub waiting: Vec<DueJob>,
    pub attempts: Attempts,
    /// When each job is to be considered next. One that is absent is considered at once.
    next: HashMap<String, Time>,
}

impl DueJob {
    pub fn of_step(job: &Arc<Job>, org: &str, step: usize, queued: Instant) -> DueJob {
        let (job, org, step) = (job.clone(), org.to_string(), Some(step));
        DueJob { job, org, queued, earlier_attempt: None, is_catch_up: false, occurrence: None, step }
    }

    /// What runs next: the job of a flow's step, or else the job itself.
    pub fn leaf(&self) -> &Job {
        self.job.steps().get(self.step.unwrap_or(0)).map_or(&self.job, |step| &step.job)
    }

    /// A job that prompts an agent runs as that agent's turn.
    pub fn key(&self) -> RunKey {
        let (kind, subject) =
            self.leaf().agent().map_or((Kind::Job, &*self.job.name), |agent| (Kind::Agent, agent));
        RunKey::new(&self.org, kind, subject)
    }

    pub fn candidate(&self) -> Candidate {
        Candidate::Job { org: self.org.clone(), name: self.job.name.clone() }
    }
}

impl JobQueue {
    /// Called after a reload or a clock change. A queued job takes its file's new content, or is dropped with it.
    pub fn renew(&mut self, settings: &Settings) -> Result<()> {
        let (store, now) = (&settings.shared.store, settings.shared.clock.now());
        self.next.clear();
        for attempt in store.read(|db| progress::orphans(db, &settings.jobs))? {
            let end = attempt.flow.end(Outcome::Cancelled, "The flow was removed.");
            store.write(|db| attempt.end(db, end, now))?;
            self.waiting.retain(|waiting| waiting.job.name != attempt.name || waiting.org != attempt.org);
        }
        handover::tidy(store, &settings.config.state_dir)?;
        self.waiting.retain_mut(|waiting| {
            let is_same = |job: &&Arc<Job>| job.name == waiting.job.name && job.orgs.contains(&waiting.org);
            settings.jobs.jobs.iter().find(is_same).map(|job| waiting.job = job.clone()).is_some()
        });
        self.attempts = Attempts::read(&settings.config.state_dir, store)?;
        let known: HashSet<_> = store
            .read(jobs::all)?
            .into_iter()
            .filter(|job| job.known_since.is_some())
            .map(|job| job.name)
            .collect();
        let mut new = settings.jobs.jobs.iter().filter(|job| !known.contains(&job.name)).peekable();
        if new.peek().is_some() {
            store.write(|db| {
                new.try_for_each(|job| jobs::update(db, &job.name, |job| job.known_since = Some(now)))
            })?;
        }
        self.attempts.repair(&settings.config.state_dir, now)
    }

    /// Queues what is due, unless it is queued or `running` already.
    pub fn queue_due(&mut self, settings: &Settings, running: &[DueJob]) -> Result<()> {
        let (store, now, queued) = (&settings.shared.store, settings.shared.clock.now(), Instant::now());
        for job in &settings.jobs.jobs {
            if self.next.get(&job.name).is_some_and(|next| *next > now) {
                continue;
            }
            self.next.insert(job.name.clone(), Time::MAX_UTC);
            let orgs = self.continue_flow(settings, job, running, queued)?;
            if running.iter().chain(&self.waiting).any(|due| due.job.name == job.name && due.step.is_none()) {
                continue;
            }
            if self.attempts.last(&job.name).is_some_and(|last| !job.schedule.is_plausible(last, now)) {
                tracing::warn!(
                    "job \"{}\": its last attempt lies in the future, and now counts as just made",
                    job.name
                );
                self.record_attempt(settings, &job.name, Some(now))?;
            }
            let state = store.read(|db| jobs::get(db, &job.name))?;
            let due_state = job.schedule.due_state(self.attempts.last(&job.name), state.known_since, now);
            if let Some(occurrence) = due_state.missed.filter(|occurrence| state.missed != Some(*occurrence))
            {
                tracing::warn!(
                    "job \"{}\" missed its occurrence at {}",
                    job.name,
                    clock::rfc3339(occurrence)
                );
                store.write(|db| jobs::update(db, &job.name, |job| job.missed = Some(occurrence)))?;
            }
            let last = self.attempts.last(&job.name);
            let mut pending_orgs = state.orgs_to_complete(job, last, now);
            pending_orgs.retain(|org| orgs.contains(org));
            let answered = store.read(|db| state.answered(db))?.into_keys();
            let answered: Vec<_> =
                answered.filter(|org| job.takes_slot() && job.orgs.contains(org)).collect();
            if due_state.is_due(now) && !orgs.is_empty() {
                let occurrence = due_state.next.and_then(|due| sharing::occurrence(job, due));
                self.queue(job, &orgs, queued, due_state.missed.is_some(), occurrence);
            } else if !pending_orgs.is_empty() || !answered.is_empty() {
                self.queue(job, &pending_orgs, queued, state.missed.is_some(), state.occurrence);
                self.queue(job, &answered, queued, state.missed.is_some(), None);
            } else {
                if let Some(next) = due_state.next.filter(|_| !due_state.is_due(now)) {
                    self.consider_by(&job.name, next);
                }
                if !job.steps().is_empty() {
                    self.retire_if_spent(settings, job)?;
                }
                if !state.pending_orgs.is_empty() {
                    tracing::warn!(
                        "job \"{}\" missed its run for {}",
                        job.name,
                        state.pending_orgs.join(", ")
                    );
                    store.write(|db| {
                        jobs::update(db, &job.name, |job| {
                            (job.pending_orgs, job.missed) = (Vec::new(), job.missed.or(last))
                        })
                    })?;
                }
            }
        }
        Ok(())
    }

    /// Queues the steps with which the job's unfinished attempts go on. Returns the orgs that have no such attempt.
    fn continue_flow(
        &mut self,
        settings: &Settings,
        job: &Arc<Job>,
        running: &[DueJob],
        queued: Instant,
    ) -> Result<Vec<String>> {
        if job.steps().is_empty() {
            return Ok(job.orgs.clone());
        }
        let (store, now) = (&settings.shared.store, settings.shared.clock.now());
        let (unfinished, mut free) = (store.read(|db| jobs::get(db, &job.name))?.flows, Vec::new());
        for org in &job.orgs {
            if running.iter().chain(&self.waiting).any(|due| due.job.name == job.name && due.org == *org) {
                continue;
            } else if !unfinished.contains_key(org) {
                free.push(org.clone());
                continue;
            }
            match store.write(|db| progress::review(db, job, org, now))? {
                Some(Next::Run(step)) => self.add(DueJob::of_step(job, org, step, queued)),
                Some(Next::Retry(_, at) | Next::Wait(at)) => self.consider_by(&job.name, at),
                Some(Next::End(_)) | None => {
                    handover::tidy(store, &settings.config.state_dir)?;
                    free.push(org.clone());
                }
            }
        }
        Ok(free)
    }

    fn consider_by(&mut self, name: &str, at: Time) {
        self.next.entry(name.to_string()).and_modify(|next| *next = at.min(*next)).or_insert(at);
    }

    /// Removes the file of a one-shot that has nothing left to run.
    pub fn retire_if_spent(&self, settings: &Settings, job: &Job) -> Result<()> {
        let (config, store) = (&settings.config, &settings.shared.store);
        if job.is_one_shot()
            && !self.has(&job.name)
            && self.attempts.last(&job.name).is_some_and(|last| files::is_spent(config, job, last))
            && store.read(|db| jobs::get(db, &job.name))?.flows.is_empty()
        {
            store.write(|db| {
                jobs::update(db, &job.name, |state| state.spent = Some(job.schedule.to_string()))
            })?;
            files::remove(config, &job.file)?;
        }
        Ok(())
    }

    pub fn queue(
        &mut self,
        job: &Arc<Job>,
        orgs: &[String],
        queued: Instant,
        is_catch_up: bool,
        occurrence: Option<Occurrence>,
    ) {
        let earlier_attempt = self.attempts.last(&job.name);
        for org in orgs {
            let (job, org) = (job.clone(), org.clone());
            self.add(DueJob { job, org, queued, earlier_attempt, is_catch_up, occurrence, step: None });
        }
    }

    /// Does nothing if the job is queued for that org.
    pub fn add(&mut self, due: DueJob) {
        if !self.waiting.iter().any(|other| other.job.name == due.job.name && other.org == due.org) {
            self.waiting.push(due);
        }
    }

    /// Stores the orgs for which the job is still queued.
    pub fn save_pending_orgs(&self, store: &Store, name: &str) -> Result<()> {
        let waiting =
            self.waiting.iter().filter(|waiting| waiting.job.name == name && waiting.step.is_none());
        let occurrence = waiting.clone().find_map(|waiting| waiting.occurrence);
        let pending_orgs: Vec<_> = waiting.map(|waiting| waiting.org.clone()).collect();
        if store.read(|db| jobs::get(db, name))?.pending_orgs == pending_orgs {
            return Ok(());
        }
        store.write(|db| {
            jobs::update(db, name, |job| (job.pending_orgs, job.occurrence) = (pending_orgs, occurrence))
        })
    }

    pub fn record_attempt(&mut self, settings: &Settings, name: &str, time: Option<Time>) -> Result<()> {
        self.attempts.record(&settings.config.state_dir, &settings.shared.store, name, time)
    }

    pub fn has(&self, name: &str) -> bool {
        self.waiting.iter().any(|waiting| waiting.job.name == name)
    }

    /// For a job whose run has ended.
    pub fn reconsider(&mut self, name: &str) {
        self.next.remove(name);
    }

    pub fn postpone(&mut self, name: &str, until: Time) {
        self.next.insert(name.to_string(), until);
    }

    pub fn reconsider_all(&mut self) {
        self.next.clear();
    }

    pub fn deadline(&self) -> Option<Time> {
        self.next.values().min().copied()
    }
}
