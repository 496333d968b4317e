//! Hands out the session slots, and takes them back.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::task::Id;
use tokio::time::Instant;

use super::Code;
use super::job_queue::Appointment;
use super::pending_command::Ticket;
use super::round::{Readiness, Turn};
use super::worker::Worker;
use crate::base::clock;
use crate::config::environment::LOGIN_TOKEN;
use crate::config::paths;
use crate::model::{Kind, Run, Task};
use crate::run::admission::conditions::Held;
use crate::run::admission::repo_limits;
use crate::run::seats::{Occupant, STAGGER_ON_STORED_LOGIN, Seat};
use crate::run::{Context, Control};
use crate::work::task::driver;
use crate::work::task::in_workspace::InWorkspace;

/// How long an org's look keeps others waiting. A board that is down must not hold a slot back.
const LOOK_GRACE: Duration = Duration::from_secs(2);

/// Between two starts, with a token of their own.
const STAGGER: Duration = Duration::from_millis(100);

pub enum Occasion {
    /// With its repositories.
    Task(String, Vec<String>),
    Job(Appointment),
    Agent(String),
    Steering,
}

pub struct Live {
    pub turn: Turn,
    pub control: Arc<Control>,
    /// What is running. `None` for a person's command.
    pub subject: Option<(Kind, String)>,
    /// `None` for what needs no slot.
    seat: Option<Seat>,
    /// A job's.
    pub appointment: Option<Appointment>,
}

impl Worker {
    pub(super) fn free_slots(&self) -> usize {
        self.settings.config.max_sessions.saturating_sub(self.seated())
    }

    fn seated(&self) -> usize {
        self.live.values().filter(|live| live.seat.is_some()).count()
    }

    pub(super) fn start_runs(&mut self) {
        self.retry_at = None;
        loop {
            self.verdicts.forget_admitted();
            let mut wanting: Vec<_> =
                self.start_commands().into_iter().map(|turn| (turn, Readiness::Ready)).collect();
            if self.free_slots() == 0 {
                return self.tickets.iter_mut().for_each(Ticket::stop_filling);
            }
            if let Some(at) = self.next_start_at.filter(|at| self.seated() > 0 && *at > Instant::now()) {
                return self.retry_by(at);
            }
            let (chats, mail) = self.wanting_agents();
            if let Some(chat) = chats.first() {
                self.start(chat);
                continue;
            }
            wanting.extend(mail.into_iter().map(|turn| (turn, Readiness::Ready)));
            if !self.is_in_jobs_head_start() {
                wanting.extend(self.wanting_tasks());
            }
            let Some(turn) = self.round.next(&wanting) else { return };
            self.start(&turn);
        }
    }

    /// Of what has work and is admitted, that of the org with the fewest slots, and then by the round.
    fn wanting_tasks(&mut self) -> Option<(Turn, Readiness)> {
        let (mut resumes, mut claims, mut grace_ends) = (Vec::new(), Vec::new(), Vec::new());
        for context in &self.settings.contexts {
            let org = &context.org().name;
            let Some(lookout) = self.lookouts.get_mut(org) else { continue };
            let is_busy = |repos: Vec<String>| repo_limits::busy_repo(context, &repos).is_some();
            // The next look passes over it, and says why.
            if let Some(pick) = lookout.next.take_if(|pick| is_busy(pick.repos())) {
                lookout.put_back(pick.card);
            }
            let resume = |task: &Task| Turn::Resume { org: org.clone(), task: task.id.clone() };
            resumes.extend(
                lookout
                    .resumes
                    .iter()
                    .filter(|task| !is_busy(task.repos()))
                    .map(|task| (resume(task), Readiness::Ready)),
            );
            let grace_end =
                lookout.looking_since.map(|since| since + LOOK_GRACE).filter(|end| *end > Instant::now());
            if lookout.next.is_some() && !lookout.must_query {
                claims.push((Turn::Org(org.clone()), Readiness::Ready));
            } else if let Some(end) = grace_end {
                claims.push((Turn::Org(org.clone()), Readiness::Looking));
                grace_ends.push(end);
            }
        }
        grace_ends.into_iter().for_each(|end| self.retry_by(end));
        let mut turns: Vec<_> = resumes.into_iter().chain(claims).collect();
        // Or an org with long tasks would end up with every slot.
        let seats = &self.settings.shared.seats;
        turns.sort_by_cached_key(|(turn, _)| (seats.held_by(turn.org()), self.round.has_served(turn)));
        turns.into_iter().find(|(turn, readiness)| {
            self.wants(turn) && (*readiness == Readiness::Looking || self.is_admitted(turn))
        })
    }

    pub(super) fn retry_by(&mut self, at: Instant) {
        self.retry_at = Some(self.retry_at.map_or(at, |other| other.min(at)));
    }

    pub(super) fn is_admitted(&mut self, turn: &Turn) -> bool {
        let org = turn.org();
        let now = self.settings.shared.clock.now();
        let verdict =
            self.settings.context(org).map_err(Into::into).and_then(|context| self.verdicts.of(context, now));
        // These last until a person acts, and a worker that only polls has no command to tell them to.
        let fault = match &verdict {
            Ok(Err(held @ Held::NoCli(_))) => Some(held.to_string()),
            Ok(_) => None,
            Err(error) => Some(format!("{error:#}")),
        };
        let standing = fault.iter().map(|why| ("held".into(), format!("{org}: nothing starts: {why}")));
        self.complain(&format!("admission:{org}"), Some(org), standing.collect());
        let complaint = match verdict {
            Ok(Ok(())) => {
                self.said_held.remove(org);
                return true;
            }
            Ok(Err(Held::NoSlot)) => return false,
            Ok(Err(held)) => {
                let wait =
                    held.until().map(|until| clock::between(now, until).min(Duration::from_secs(3600)));
                wait.into_iter().for_each(|wait| self.retry_by(Instant::now() + wait));
                format!("{org}: nothing starts: {held}")
            }
            Err(error) => format!("{org}: nothing starts: {error:#}"),
        };
        self.give_up_turn(turn, Code::Failed, &complaint);
        if self.said_held.insert(org.to_string(), complaint.clone()).as_ref() != Some(&complaint)
            && fault.is_none()
        {
            tracing::warn!("{complaint}");
        }
        false
    }

    fn start(&mut self, turn: &Turn) {
        let lookout = self.lookouts.get_mut(turn.org());
        let task_id = match (turn, lookout) {
            (Turn::Job { .. }, _) => return self.start_job(turn),
            (Turn::Agent { name, .. }, _) => return self.start_turn(turn, name),
            (Turn::Steer(_), _) | (_, None) => return,
            (Turn::Resume { task, .. }, Some(lookout)) => {
                let Some(due) = lookout.resumes.extract_if(.., |due| due.id == *task).next() else { return };
                self.launch(turn, Occasion::Task(task.clone(), due.repos()), |context, control| async move {
                    driver::resume(&context, &control, &due.address(), &InWorkspace).await
                });
                task.clone()
            }
            (Turn::Org(_), Some(lookout)) => {
                let Some(pick) = lookout.next.take() else { return };
                let id = pick.card.id.clone();
                self.launch(turn, Occasion::Task(id.clone(), pick.repos()), |context, control| async move {
                    driver::claim(&context, &control, pick, &InWorkspace).await
                });
                id
            }
        };
        for ticket in self.tickets.iter_mut().filter(|ticket| ticket.has_had(turn)) {
            ticket.exclude(Turn::Resume { org: turn.org().to_string(), task: task_id.clone() });
        }
    }

    pub(super) fn launch<F>(
        &mut self,
        turn: &Turn,
        occasion: Occasion,
        work: impl FnOnce(Context, Arc<Control>) -> F,
    ) -> Option<Id>
    where
        F: Future<Output = Result<Option<Run>>> + Send + 'static,
    {
        let context = self.settings.context(turn.org()).ok()?.clone();
        let (subject, repos, appointment) = match occasion {
            Occasion::Task(id, repos) => (Some((Kind::Task, id)), repos, None),
            Occasion::Job(appointment) => {
                let job = &appointment.job;
                let subject =
                    job.agent().map_or((Kind::Job, job.name.clone()), |agent| (Kind::Agent, agent.into()));
                (Some(subject), Vec::new(), Some(appointment))
            }
            Occasion::Agent(name) => (Some((Kind::Agent, name)), Vec::new(), None),
            Occasion::Steering => (None, Vec::new(), None),
        };
        let seated = subject
            .clone()
            .filter(|_| appointment.as_ref().is_none_or(|appointment| appointment.job.takes_slot()));
        let seat = seated.map(|(_, subject)| {
            let checkouts =
                repos.iter().filter_map(|repo| repo_limits::checkout_in_place(context.org(), repo));
            let folders = checkouts.chain(appointment.iter().map(|due| paths::real(&due.job.cwd))).collect();
            context.shared.seats.take(Occupant {
                org: turn.org().into(),
                subject,
                repos,
                folders,
                allowance: 0.0,
            })
        });
        if seat.is_some() {
            let has_token = context.config.vars.get(LOGIN_TOKEN).is_some();
            self.next_start_at =
                Some(Instant::now() + if has_token { STAGGER } else { STAGGER_ON_STORED_LOGIN });
        }
        let control = Arc::new(Control::default());
        let id = self.runs.spawn(work(context, control.clone())).id();
        for ticket in &mut self.tickets {
            ticket.started(turn, id);
        }
        self.live.insert(id, Live { turn: turn.clone(), control, subject, seat, appointment });
        Some(id)
    }

    pub(super) fn run_ended(&mut self, id: Id, result: Result<Option<Run>>) {
        let Some(Live { turn, appointment, seat, .. }) = self.live.remove(&id) else { return };
        drop(seat);
        self.verdicts.clear();
        self.watch_budgets();
        let is_turn = matches!(turn, Turn::Agent { .. });
        if let (Turn::Agent { name, .. }, Err(_)) = (&turn, &result) {
            self.turn_failed_at.insert(name.clone(), Instant::now());
        }
        let is_steer = matches!(turn, Turn::Steer(_));
        let (org, is_job) = (turn.org().to_string(), appointment.is_some());
        self.complain_of_set_aside_writes(&org);
        if let Some(appointment) = appointment {
            self.job_ended(appointment, result.as_ref().ok().and_then(Option::as_ref));
        }
        let failure = result.as_ref().err().map(|error| (Code::of_error(error), format!("{org}: {error:#}")));
        match (&result, self.lookouts.get_mut(&org)) {
            _ if is_job || is_turn => {}
            (_, Some(lookout)) if is_steer => lookout.run_ended(),
            (Ok(Some(_)), Some(lookout)) => lookout.run_ended(),
            (Ok(None), _) => self.round.give_back(&turn),
            // The next poll tries again; the cards behind this one would meet the same trouble.
            (Err(_), Some(lookout)) => lookout.drop_cards(),
            _ => {}
        }
        for ticket in &mut self.tickets {
            if !ticket.running.remove(&id) {
                continue;
            }
            failure.iter().for_each(|(code, message)| ticket.complain(*code, message));
            match &result {
                Ok(Some(run)) => {
                    ticket.stop_filling();
                    if ticket.wants_outcomes {
                        ticket.reply.code = ticket.reply.code.max(Code::of_outcome(run.outcome));
                    }
                    ticket.reply.run_ids.push(run.id.clone());
                }
                Ok(None) if is_job => ticket.reply.skipped += 1,
                Ok(None) if is_turn => {}
                Ok(None) => ticket.give_back(&turn),
                Err(_) => ticket.stop_filling(),
            }
        }
        if is_steer {
            return failure.into_iter().for_each(|(_, message)| tracing::error!("{message}"));
        }
        let standing = failure.map(|(_, message)| (message.clone(), message));
        self.complain(&format!("runs:{org}"), Some(&org), standing.into_iter().collect());
    }
}
