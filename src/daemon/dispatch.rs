//! Starts runs in the free slots, and handles their results.

use std::time::Duration;

use anyhow::Result;
use tokio::task::Id;
use tokio::time::Instant;

use super::Code;
use super::job_queue::DueJob;
use super::pending_command::PendingCommand;
use super::rotation::{Candidate, Readiness};
use super::worker::{Started, Worker};
use crate::base::clock;
use crate::base::sort;
use crate::config::environment::LOGIN_TOKEN;
use crate::config::{Org, card_settings};
use crate::model::{Kind, Provider, Run, RunKey, Task};
use crate::run::admission::choice::Choice;
use crate::run::admission::conditions::WaitReason;
use crate::run::admission::holds::Hold;
use crate::run::admission::repo_limits;
use crate::run::live::{Needs, STAGGER_ON_STORED_LOGIN};
use crate::run::{Context, RunHandle};
use crate::work::agent::Roster;
use crate::work::job::Action;
use crate::work::task::{driver, pull_request};

/// How long an org's poll keeps other orgs waiting. A board that is down must not keep a slot empty.
const POLL_GRACE: Duration = Duration::from_secs(2);

/// The gap between two starts when the CLI has a login token.
const STAGGER: Duration = Duration::from_millis(100);

pub trait RunFuture: Future<Output = Result<Option<Run>>> + Send + 'static {}

impl<F: Future<Output = Result<Option<Run>>> + Send + 'static> RunFuture for F {}

impl Worker {
    pub(super) fn free_slots(&self) -> usize {
        self.settings.config.max_sessions.saturating_sub(self.live().slots_used(None))
    }

    pub(super) fn start_runs(&mut self) {
        self.retry_at = None;
        loop {
            self.admission.forget_admitted();
            let mut eligible: Vec<_> = self
                .start_command_jobs()
                .into_iter()
                .map(|candidate| (candidate, Readiness::Ready))
                .collect();
            if self.free_slots() == 0 {
                return self.commands.iter_mut().for_each(PendingCommand::stop_filling);
            }
            if let Some(at) =
                self.next_start_at.filter(|at| self.live().slots_used(None) > 0 && *at > Instant::now())
            {
                return self.retry_by(at);
            }
            let (chats, mail) = self.agent_candidates();
            if let Some(chat) = chats.first() {
                self.start(chat);
                continue;
            }
            eligible.extend(mail.into_iter().map(|candidate| (candidate, Readiness::Ready)));
            if !self.is_in_jobs_head_start() {
                eligible.extend(self.next_task_candidate());
            }
            let Some(candidate) = self.rotation.next(&eligible) else { return };
            self.start(&candidate);
        }
    }

    /// The next admitted task candidate: from the org that uses the fewest slots, and then by the rotation.
    fn next_task_candidate(&mut self) -> Option<(Candidate, Readiness)> {
        let (mut resumes, mut claims, mut grace_ends) = (Vec::new(), Vec::new(), Vec::new());
        for context in &self.settings.contexts {
            let org = &context.org().name;
            let Some(poller) = self.pollers.get_mut(org) else { continue };
            let is_busy = |repos: Vec<String>| repo_limits::busy_repo(context, &repos).is_some();
            // The next poll skips the card, and records why.
            if let Some(pick) = poller.next.take_if(|pick| is_busy(pick.repos())) {
                poller.put_back(pick.card);
            }
            let resume = |task: &Task| Candidate::Resume { org: org.clone(), task: task.id.clone() };
            resumes.extend(
                poller
                    .due()
                    .filter(|task| !is_busy(task.repos()))
                    .map(|task| (resume(task), Readiness::Ready)),
            );
            let grace_end =
                poller.polling_since.map(|since| since + POLL_GRACE).filter(|end| *end > Instant::now());
            if poller.next.is_some() && !poller.must_query {
                claims.push((Candidate::Org(org.clone()), Readiness::Ready));
            } else if let Some(end) = grace_end {
                claims.push((Candidate::Org(org.clone()), Readiness::Polling));
                grace_ends.push(end);
            }
        }
        grace_ends.into_iter().for_each(|end| self.retry_by(end));
        let mut candidates: Vec<_> = resumes.into_iter().chain(claims).collect();
        // Or an org with long tasks would end up with every slot.
        sort::by_key(&mut candidates, |(candidate, _)| {
            (self.live().slots_used(Some(candidate.org())), self.rotation.has_served(candidate))
        });
        candidates.into_iter().find(|(candidate, readiness)| {
            self.wants(candidate) && (*readiness == Readiness::Polling || self.is_admitted(candidate))
        })
    }

    pub(super) fn retry_by(&mut self, at: Instant) {
        self.retry_at = Some(self.retry_at.map_or(at, |other| other.min(at)));
    }

    pub(super) fn is_admitted(&mut self, candidate: &Candidate) -> bool {
        let org = candidate.org();
        let now = self.settings.shared.clock.now();
        let answer = self.settings.context(org).map_err(Into::into).and_then(|context| {
            let choices = self.choices(context, candidate)?;
            Ok((context, choices))
        });
        let choices = answer.as_ref().map(|(_, choices)| choices.clone()).unwrap_or_default();
        let answer = answer.and_then(|(context, choices)| self.admission.of(context, &choices, now));
        let is_claude_alone = choices.iter().all(|choice| choice.runner == Provider::Claude);
        self.alert_of_missing_clis(candidate, &choices);
        // These faults last until a person acts, so they raise an alert.
        let fault = match &answer {
            Ok(Err(reason @ WaitReason::NoCli(..))) if is_claude_alone => Some(reason.to_string()),
            Ok(_) => None,
            Err(error) => Some(format!("{error:#}")),
        };
        let alerts = fault.iter().map(|why| ("held".into(), format!("{org}: nothing starts: {why}")));
        self.alerts.set(&format!("admission:{org}"), Some(org), alerts);
        let complaint = match answer {
            Ok(Ok(())) => {
                self.logged_waits.remove(org);
                return true;
            }
            Ok(Err(WaitReason::NoSlot)) => return false,
            Ok(Err(reason)) => {
                let wait =
                    reason.until().map(|until| clock::between(now, until).min(Duration::from_secs(3600)));
                wait.into_iter().for_each(|wait| self.retry_by(Instant::now() + wait));
                format!("{org}: nothing starts: {reason}")
            }
            Err(error) => format!("{org}: nothing starts: {error:#}"),
        };
        self.give_up(candidate, Code::Failed, &complaint);
        if self.logged_waits.insert(org.to_string(), complaint.clone()).as_ref() != Some(&complaint)
            && fault.is_none()
        {
            tracing::warn!("{complaint}");
        }
        false
    }

    /// Where other runners are in use, other work goes on, so the tasks, a job and an agent each have their alert.
    fn alert_of_missing_clis(&mut self, candidate: &Candidate, choices: &[Choice]) {
        let org = candidate.org();
        let (owner, mut runners): (_, Vec<_>) = match candidate {
            Candidate::Job { name, .. } | Candidate::Agent { name, .. } => {
                (name.as_str(), choices.iter().map(|choice| choice.runner).collect())
            }
            _ => ("", self.settings.config.org(org).map(Org::runners).unwrap_or_default()),
        };
        if runners == [Provider::Claude] {
            runners.clear();
        }
        let alert = |runner: Provider| {
            let why = self.admission.missing_cli(org, runner)?;
            Some((runner.name().into(), format!("{org}: nothing starts on {}: {why}", runner.title())))
        };
        let alerts: Vec<_> = runners.into_iter().filter_map(alert).collect();
        self.alerts.set(&format!("runners:{org}:{owner}"), Some(org), alerts);
    }

    /// The runners on which this candidate may start.
    fn choices(&self, context: &Context, candidate: &Candidate) -> Result<Vec<Choice>> {
        let (store, org) = (context.store(), context.org());
        let of_agent = |name: &str| {
            Some(Choice::of(&store.read(|db| Roster::load(&context.config, db)).ok()?.get(name)?.settings))
        };
        let poller = self.pollers.get(candidate.org());
        let choices = match candidate {
            Candidate::Job { name, .. } => {
                let is_its = |due: &&DueJob| due.job.name == *name && due.org == org.name;
                match self.job_queue.waiting.iter().find(is_its) {
                    Some(due) if matches!(due.leaf().action, Action::Claude { .. }) => {
                        Some(due.job.choices(context)?)
                    }
                    due => due.and_then(|due| of_agent(due.leaf().agent()?)),
                }
            }
            Candidate::Agent { name, .. } => of_agent(name),
            Candidate::Resume { task, .. } => {
                let due = poller.and_then(|poller| poller.due().find(|due| due.id == *task));
                due.map(|due| Choice::of(&due.session_settings(org).0))
            }
            Candidate::Org(_) => poller.and_then(|poller| poller.next.as_ref()).map(|pick| {
                let operator = org.session_in(pick.repos().iter().map(String::as_str));
                Choice::of(&card_settings::applied(&pick.card.settings, operator))
            }),
            Candidate::Steer(_) | Candidate::ForgePoll(_) => None,
        };
        Ok(choices.unwrap_or_else(|| Choice::of_org(org)))
    }

    fn start(&mut self, candidate: &Candidate) {
        let Ok(org) = self.settings.config.org(candidate.org()) else { return };
        let poller = self.pollers.get_mut(candidate.org());
        let task_id = match (candidate, poller) {
            (Candidate::Job { .. }, _) => return self.start_job(candidate),
            (Candidate::Agent { name, .. }, _) => return self.start_turn(candidate, name),
            (Candidate::Steer(_) | Candidate::ForgePoll(_), _) | (_, None) => return,
            (Candidate::Resume { task, .. }, Some(poller)) => {
                let Some(due) = poller.due().find(|due| due.id == *task).cloned() else { return };
                poller.resumes.retain(|other| other.id != due.id);
                poller.rounds.retain(|other| other.id != due.id);
                let needs = repo_limits::needs_of_task(org, due.repos());
                self.launch(candidate, due.key(), needs, None, |context, handle| async move {
                    match due.claim {
                        Some(_) => driver::resume(&context, &handle, &due.address()).await,
                        None => pull_request::round::start(&context, &handle, &due.address()).await,
                    }
                });
                task.clone()
            }
            (Candidate::Org(_), Some(poller)) => {
                let Some(pick) = poller.next.take() else { return };
                let id = pick.card.id.clone();
                let (key, needs) =
                    (RunKey::new(&org.name, Kind::Task, &id), repo_limits::needs_of_task(org, pick.repos()));
                self.launch(candidate, key, needs, None, |context, handle| async move {
                    driver::claim(&context, &handle, pick).await
                });
                id
            }
        };
        for command in self.commands.iter_mut().filter(|command| command.has_had(candidate)) {
            command.exclude(Candidate::Resume { org: candidate.org().to_string(), task: task_id.clone() });
        }
    }

    /// Does nothing while the key is reserved, as a poll's is for a moment. That poll finds the work again.
    pub(super) fn launch<F: RunFuture>(
        &mut self,
        candidate: &Candidate,
        key: RunKey,
        needs: Needs,
        due_job: Option<DueJob>,
        work: impl FnOnce(Context, RunHandle) -> F,
    ) {
        let (Ok(context), has_slot) = (self.settings.context(&key.org).cloned(), needs.slot) else { return };
        let Some(reservation) = self.live().reserve(key.clone(), needs) else {
            return self.rotation.give_back(candidate);
        };
        if has_slot {
            let has_token = context.config.vars.get(LOGIN_TOKEN).is_some();
            self.next_start_at =
                Some(Instant::now() + if has_token { STAGGER } else { STAGGER_ON_STORED_LOGIN });
        }
        let work = work(context, reservation.clone());
        self.spawn(Started { candidate: candidate.clone(), key: Some(key), due_job }, async move {
            let _reserved = reservation;
            work.await
        });
    }

    pub(super) fn spawn(&mut self, started: Started, work: impl RunFuture) -> Id {
        let id = self.runs.spawn(work).id();
        self.commands.iter_mut().for_each(|command| command.started(&started.candidate, id));
        self.started.insert(id, started);
        id
    }

    pub(super) fn run_ended(&mut self, id: Id, result: Result<Option<Run>>) {
        let Some(Started { candidate, due_job, .. }) = self.started.remove(&id) else { return };
        self.admission.clear();
        self.alerts.watch_budgets(&self.settings.config);
        // A hold has its own alert, and says nothing of the cards in other repositories.
        let hold = result
            .as_ref()
            .err()
            .and_then(|error| error.downcast_ref::<Hold>())
            .map(|hold| format!("{}: {hold}", candidate.org()));
        let result = if hold.is_some() { Ok(None) } else { result };
        let is_turn = matches!(candidate, Candidate::Agent { .. });
        if let (Candidate::Agent { name, .. }, Err(_)) = (&candidate, &result) {
            self.turn_failed_at.insert(name.clone(), Instant::now());
        }
        let is_steer = matches!(candidate, Candidate::Steer(_));
        let (org, is_job) = (candidate.org().to_string(), due_job.is_some());
        self.alerts.watch_set_aside_writes(&org);
        let is_step = due_job.as_ref().is_some_and(|due| !due.job.steps().is_empty());
        let run = result.as_ref().ok().and_then(Option::as_ref);
        match due_job {
            Some(due_job) if is_step => self.step_ended(id, &due_job, run),
            Some(due_job) => self.job_ended(due_job, run),
            None => {}
        }
        let failure = result.as_ref().err().map(|error| (Code::of_error(error), format!("{org}: {error:#}")));
        match (&result, self.pollers.get_mut(&org)) {
            _ if is_job || is_turn => {}
            (_, Some(poller)) if is_steer => poller.run_ended(),
            (Ok(Some(_)), Some(poller)) => poller.run_ended(),
            (Ok(None), _) => self.rotation.give_back(&candidate),
            // The next poll tries again; the cards behind this one would meet the same trouble.
            (Err(_), Some(poller)) => poller.drop_cards(),
            _ => {}
        }
        for command in &mut self.commands {
            if !command.running.remove(&id) {
                continue;
            }
            failure.iter().for_each(|(code, message)| command.report(*code, message));
            hold.iter().for_each(|message| command.report(Code::Failed, message));
            match &result {
                Ok(Some(run)) => {
                    command.stop_filling();
                    if command.wants_outcomes && !is_step {
                        command.reply.code = command.reply.code.max(Code::of_outcome(run.outcome));
                    }
                    command.reply.run_ids.push(run.id.clone());
                }
                Ok(None) if is_step => {}
                Ok(None) if is_job => command.reply.skipped += 1,
                Ok(None) if is_turn => {}
                Ok(None) => command.give_back(&candidate),
                Err(_) => command.stop_filling(),
            }
        }
        if is_steer {
            return failure.into_iter().for_each(|(_, message)| tracing::error!("{message}"));
        }
        let alerts = failure.map(|(_, message)| (message.clone(), message));
        self.alerts.set(&format!("runs:{org}"), Some(&org), alerts);
    }
}
