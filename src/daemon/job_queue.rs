//! The jobs that are due and have not started yet. A queued job never counts as missed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use tokio::time::Instant;

use super::Settings;
use super::round::Candidate;
use crate::base::clock::{self, Time};
use crate::model::{Kind, Occurrence, RunKey};
use crate::store::{Store, jobs};
use crate::work::job::attempts::Attempts;
use crate::work::job::{Job, sharing};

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
}

#[derive(Default)]
pub struct JobQueue {
    pub waiting: Vec<DueJob>,
    pub attempts: Attempts,
    /// When each job is to be considered next. One that is absent is considered at once.
    next: HashMap<String, Time>,
}

impl DueJob {
    /// A job that prompts an agent runs as that agent's turn.
    pub fn key(&self) -> RunKey {
        let (kind, subject) =
            self.job.agent().map_or((Kind::Job, &*self.job.name), |agent| (Kind::Agent, agent));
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

    /// Queues what is due, unless it is queued or `is_running` already.
    pub fn queue_due(&mut self, settings: &Settings, is_running: impl Fn(&str) -> bool) -> Result<()> {
        let (store, now, queued) = (&settings.shared.store, settings.shared.clock.now(), Instant::now());
        for job in &settings.jobs.jobs {
            if self.next.get(&job.name).is_some_and(|next| *next > now) {
                continue;
            }
            self.next.insert(job.name.clone(), Time::MAX_UTC);
            if is_running(&job.name) || self.has(&job.name) {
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
            let pending_orgs = state.orgs_to_complete(job, last, now);
            let answered = store.read(|db| state.answered(db))?.into_keys();
            let answered: Vec<_> =
                answered.filter(|org| job.takes_slot() && job.orgs.contains(org)).collect();
            if due_state.is_due(now) {
                let occurrence = due_state.next.and_then(|due| sharing::occurrence(job, due));
                self.queue(job, &job.orgs, queued, due_state.missed.is_some(), occurrence);
            } else if !pending_orgs.is_empty() || !answered.is_empty() {
                self.queue(job, &pending_orgs, queued, state.missed.is_some(), state.occurrence);
                self.queue(job, &answered, queued, state.missed.is_some(), None);
            } else {
                self.next.extend(due_state.next.map(|next| (job.name.clone(), next)));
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
            if !self.waiting.iter().any(|other| other.job.name == job.name && other.org == *org) {
                self.waiting.push(DueJob {
                    job: job.clone(),
                    org: org.clone(),
                    queued,
                    earlier_attempt,
                    is_catch_up,
                    occurrence,
                });
            }
        }
    }

    /// Stores the orgs for which the job is still queued.
    pub fn save_pending_orgs(&self, store: &Store, name: &str) -> Result<()> {
        let waiting = self.waiting.iter().filter(|waiting| waiting.job.name == name);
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

    pub fn reconsider_all(&mut self) {
        self.next.clear();
    }

    pub fn deadline(&self) -> Option<Time> {
        self.next.values().min().copied()
    }
}
