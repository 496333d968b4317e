//! Starts the agenda's jobs, each when its `needs` and the order of the files allow.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use super::Code;
use super::job_queue::Appointment;
use super::round::Turn;
use super::worker::Worker;
use crate::model::{JobResult, JobStatus, Kind, Outcome, Run};
use crate::run::admission::repo_limits;
use crate::store::jobs;
use crate::work::job::{files, results, sharing};

/// A job waits this long for those before it, so that one slow job cannot hold up the rest.
const ORDER_PATIENCE: Duration = Duration::from_secs(60);
const HEAD_START: Duration = Duration::from_millis(900);

impl Worker {
    pub(super) fn queue_due_jobs(&mut self) {
        let live = &self.live;
        let is_running =
            |name: &str| live.values().flat_map(|live| &live.appointment).any(|live| live.job.name == name);
        let queued = self.agenda.queue_due(&self.settings, is_running);
        if queued.is_err() {
            self.settings.forget_stamps();
        }
        self.complain_of("jobs:schedule", queued);
    }

    /// Starts the command jobs that may start. Returns the turns of those that may and that need a slot.
    pub(super) fn start_commands(&mut self) -> Vec<Turn> {
        let (mut wanting, mut held, now) = (Vec::new(), HashSet::new(), Instant::now());
        // Batches in which an earlier job has yet to finish.
        let mut busy: BTreeSet<_> =
            self.live.values().flat_map(|live| &live.appointment).map(|live| live.queued).collect();
        for waiting in self.agenda.waiting.clone() {
            let patience_ends = waiting.queued + ORDER_PATIENCE;
            if now < patience_ends && busy.contains(&waiting.queued) {
                self.retry_by(patience_ends);
                continue;
            }
            let turn = waiting.turn();
            if !self.wants(&turn)
                || self.live.values().any(|live| live.turn == turn)
                || waiting.job.agent().is_some_and(|agent| self.is_in_turn(agent))
                || (waiting.job.takes_slot()
                    && repo_limits::has_task(&self.settings.shared, &waiting.job.cwd))
                || self.awaits_need(&waiting)
            {
                continue;
            } else if self.block_if_need_unmet(&waiting) {
                self.retry_by(Instant::now());
            } else if !waiting.job.takes_slot() {
                busy.insert(waiting.queued);
                self.start_job(&turn);
            } else if self.is_admitted(&turn) {
                busy.insert(waiting.queued);
                wanting.push(turn);
            } else if self.free_slots() > 0 {
                held.insert(waiting.job.name.clone());
            }
        }
        self.excuse_dependants(held);
        wanting
    }

    /// Due jobs come before tasks. A command takes no slot, so it gets a short head start instead.
    pub(super) fn is_in_jobs_head_start(&mut self) -> bool {
        let commands =
            self.live.values().flat_map(|live| &live.appointment).filter(|live| !live.job.takes_slot());
        let end = commands.map(|live| live.queued + HEAD_START).min().filter(|end| *end > Instant::now());
        end.inspect(|end| self.retry_by(*end)).is_some()
    }

    fn awaits_need(&self, waiting: &Appointment) -> bool {
        let running = self.live.values().flat_map(|live| &live.appointment);
        !waiting.job.needs.is_empty()
            && running.chain(&self.agenda.waiting).any(|other| waiting.job.has_need(&other.job.name))
    }

    /// A command must not wait for a job whose need is held back for hours.
    fn excuse_dependants(&mut self, mut held: HashSet<String>) {
        while let Some(waiting) = self.agenda.waiting.iter().find(|waiting| {
            !held.contains(&waiting.job.name) && waiting.job.needs.iter().any(|need| held.contains(need))
        }) {
            let name = &waiting.job.name;
            let is_its = |turn: &Turn| matches!(turn, Turn::Job { name: other, .. } if other == name);
            self.tickets.iter_mut().for_each(|ticket| ticket.left.retain(|turn| !is_its(turn)));
            held.insert(name.clone());
        }
    }

    fn block_if_need_unmet(&mut self, waiting: &Appointment) -> bool {
        let Appointment { job, org, .. } = waiting;
        let (store, now) = (self.settings.shared.store.clone(), self.settings.shared.clock.now());
        let shortfall = |need: &String| {
            let needed = self.settings.jobs.find(need).ok()?;
            let orgs = if needed.orgs.contains(org) { std::slice::from_ref(org) } else { &needed.orgs };
            match store.read(|db| jobs::get(db, need)).unwrap_or_default().result(orgs) {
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
        if self.take_appointment(&waiting.turn()).is_some() {
            let recorded = store.write(|db| results::record(db, &job.name, org, result, now));
            self.complain_of("jobs:record", recorded);
            if status == JobStatus::Elsewhere {
                tracing::info!("{complaint}");
                self.give_up_turn(&waiting.turn(), Code::Fine, &complaint);
            } else {
                tracing::warn!("{complaint}");
                self.give_up_turn(&waiting.turn(), Code::Failed, &complaint);
            }
            self.job_ended(waiting.clone(), None);
        }
        true
    }

    pub(super) fn start_job(&mut self, turn: &Turn) {
        let Some(appointment) = self.take_appointment(turn) else { return };
        let (job, slot) = (appointment.job.clone(), appointment.slot);
        self.launch(turn, super::dispatch::Occasion::Job(appointment), |context, control| async move {
            sharing::run(&context, &control, &job, slot).await
        });
    }

    /// Records the attempt first. A job whose attempt cannot be recorded does not start, since it could fire twice.
    fn take_appointment(&mut self, turn: &Turn) -> Option<Appointment> {
        let index = self.agenda.waiting.iter().position(|waiting| waiting.turn() == *turn)?;
        let appointment = self.agenda.waiting.remove(index);
        let (name, shared) = (&appointment.job.name, &self.settings.shared);
        let mut record = || -> Result<()> {
            self.agenda.note_owed(&shared.store, name)?;
            self.agenda.attempts.record(
                &self.settings.config.state_dir,
                &shared.store,
                name,
                Some(shared.clock.now()),
            )?;
            if !appointment.is_catch_up && shared.store.read(|db| jobs::get(db, name))?.missed.is_some() {
                shared.store.write(|db| jobs::update(db, name, |job| job.missed = None))?;
            }
            Ok(())
        };
        let recorded = record();
        let failure =
            recorded.as_ref().err().map(|error| format!("job \"{name}\" does not start: {error:#}"));
        self.complain_of("jobs:record", recorded);
        let Some(failure) = failure else { return Some(appointment) };
        self.give_up_turn(turn, Code::Failed, &failure);
        // The next reading of the files considers it again.
        self.settings.forget_stamps();
        None
    }

    pub(super) fn job_ended(&mut self, appointment: Appointment, run: Option<&Run>) {
        let (job, config, store) =
            (appointment.job.clone(), &self.settings.config, &self.settings.shared.store);
        self.agenda.reconsider(&job.name);
        let mut tidied = Ok(());
        if run.is_some_and(|run| run.outcome == Some(Outcome::Paused) && !run.worked) {
            // A pause uses no attempt. Once another org has had its run, the rest are owed theirs.
            if job.orgs.first() == Some(&appointment.org) {
                tidied = self.agenda.attempts.record(
                    &config.state_dir,
                    store,
                    &job.name,
                    appointment.earlier_attempt,
                );
            }
            self.agenda.waiting.insert(0, appointment);
            if job.orgs.len() > 1 {
                tidied = tidied.and(self.agenda.note_owed(store, &job.name));
            }
        } else if run.is_none_or(|run| run.outcome != Some(Outcome::Waiting) || run.kind == Kind::Agent)
            && job.is_one_shot()
            && !self.agenda.has(&job.name)
            && self.agenda.attempts.last(&job.name).is_some_and(|last| files::is_spent(config, &job, last))
        {
            tidied = store
                .write(|db| jobs::update(db, &job.name, |state| state.spent = Some(job.schedule.to_string())))
                .and_then(|()| files::remove(config, &job.file).map(drop));
        }
        self.complain_of("jobs:record", tidied);
    }
}
