//! Accepts commands from the control socket, and answers each when its runs have ended.

use std::collections::HashSet;

use anyhow::{Context as _, Result, bail};
use tokio::time::Instant;

use super::Code;
use super::board_poller::BoardPoller;
use super::control::{Call, Command};
use super::job_queue::DueJob;
use super::pending_command::PendingCommand;
use super::rotation::Candidate;
use super::worker::{Started, Worker};
use crate::config::Usage;
use crate::model::{Kind, RunKey, Stop};
use crate::store::outbox;
use crate::work::task::steer;

impl Worker {
    pub(super) fn take_call(&mut self, (asked, sender): Call) {
        self.reload();
        let mut command = PendingCommand::new(sender);
        let taken = match asked {
            Command::Ping => Ok(()),
            Command::Wake => {
                self.job_queue.reconsider_all();
                self.pollers.values_mut().for_each(BoardPoller::hurry);
                self.announce_mail();
                Ok(())
            }
            Command::Stop { org, kind, subject, stop } => {
                self.take_stop(&mut command, &org, kind, subject, stop)
            }
            Command::Send { org, task } => self.take_send(&mut command, &org, task),
            _ if self.stop_signals > 0 => {
                command.reply.is_stopping = true;
                Err(anyhow::anyhow!(super::control::STOPPING))
            }
            Command::Tick { org } => self.take_tick(&mut command, org.as_deref()),
            Command::Chat { name, message } => self.take_chat(&mut command, &name, message),
            Command::Job { name, org } => self.take_job(&mut command, &name, org.as_deref()),
        };
        if let Err(error) = taken {
            tracing::error!("{error:#}");
            command.report(Code::of_error(&error), &format!("{error:#}"));
        }
        self.commands.push(command);
    }

    fn take_tick(&mut self, command: &mut PendingCommand, org: Option<&str>) -> Result<()> {
        let orgs: Vec<_> =
            self.settings.chosen(org)?.iter().map(|context| context.org().name.clone()).collect();
        for org in &orgs {
            command.add(Candidate::Org(org.clone()));
            command.add(Candidate::ForgePoll(org.clone()));
            self.pollers.entry(org.clone()).or_insert_with(BoardPoller::new).must_query = true;
        }
        self.mail_candidates()?
            .into_iter()
            .filter(|candidate| orgs.iter().any(|org| org == candidate.org()))
            .for_each(|candidate| command.add(candidate));
        self.queue_due_jobs();
        // An attempt counts for all of a job's orgs, so a tick for one org leaves a job of several alone.
        let is_chosen = |waiting: &DueJob| waiting.job.orgs.iter().all(|org| orgs.contains(org));
        if !self.is_daemon && self.commands.is_empty() {
            self.job_queue.waiting.retain(is_chosen);
        }
        self.job_queue
            .waiting
            .iter()
            .filter(|waiting| is_chosen(waiting))
            .for_each(|waiting| command.add(waiting.candidate()));
        self.settings
            .jobs
            .problems
            .iter()
            .for_each(|problem| command.report(Code::Fine, &problem.to_string()));
        Ok(())
    }

    fn take_job(&mut self, command: &mut PendingCommand, name: &str, org: Option<&str>) -> Result<()> {
        let job = &self.settings.jobs.find(name)?.clone();
        let orgs = match org.map(|org| self.settings.config.org(org)).transpose()? {
            Some(org) if job.orgs.contains(&org.name) => vec![org.name.clone()],
            Some(org) => bail!(Usage(format!("the job `{}` does not run for `{}`", job.name, org.name))),
            None => job.orgs.clone(),
        };
        if self.running_jobs().any(|live| live.job.name == job.name) {
            bail!("the job `{}` is running already", job.name);
        }
        let queued = Instant::now();
        for org in orgs {
            match self.hurry_flow(job, &org) {
                Ok(true) => {}
                Ok(false) => self.job_queue.queue(job, std::slice::from_ref(&org), queued, false, None),
                Err(error) => {
                    tracing::error!("{org}: {error:#}");
                    command.report(Code::Failed, &format!("{org}: {error:#}"));
                }
            }
            command.add(Candidate::Job { org, name: job.name.clone() });
        }
        Ok(())
    }

    fn take_send(&mut self, command: &mut PendingCommand, org: &str, task: String) -> Result<()> {
        let context = self.settings.context(org)?.clone();
        let started =
            Started { candidate: Candidate::Steer(context.org().name.clone()), key: None, due_job: None };
        command.running.insert(
            self.spawn(started, async move { steer::send_writes(&context, &task).await.map(|()| None) }),
        );
        Ok(())
    }

    fn take_stop(
        &mut self,
        command: &mut PendingCommand,
        org: &str,
        kind: Kind,
        subject: String,
        stop: Stop,
    ) -> Result<()> {
        let context = self.settings.context(org)?.clone();
        let key = RunKey::new(&context.org().name, kind, &subject);
        command.wants_outcomes = false;
        let awaited = if kind == Kind::Task {
            let started = Started { candidate: Candidate::Steer(key.org), key: None, due_job: None };
            Some(self.spawn(started, async move { steer::end_claim(&context, &subject, stop).await }))
        } else {
            let of_flow = self.cancel_flow(&key, stop)?;
            let key = of_flow.as_ref().unwrap_or(&key);
            self.live().handle(key).inspect(|handle| handle.stop(stop));
            let running = self.started.iter().find(|(_, started)| started.key.as_ref() == Some(key));
            if running.is_none() && of_flow.is_some() {
                return Ok(());
            }
            running.map(|(id, _)| *id)
        };
        command.running.insert(awaited.context("there is nothing to cancel: it is not running")?);
        Ok(())
    }

    /// Reports to the commands that wait for this candidate that it will not start.
    pub(super) fn give_up(&mut self, candidate: &Candidate, code: Code, complaint: &str) {
        let waiting = self.commands.iter_mut().filter_map(|command| {
            (command.left.remove(candidate) && command.is_required(candidate)).then_some(command)
        });
        waiting.for_each(|command| command.report(code, complaint));
    }

    pub(super) fn answer_commands(&mut self) {
        if self.commands.is_empty() {
            return;
        }
        let (pollers, is_stopping) = (&self.pollers, self.stop_signals > 0);
        let queued: HashSet<_> = self.job_queue.waiting.iter().map(DueJob::candidate).collect();
        let is_open = |candidate: &Candidate| match candidate {
            Candidate::Job { .. } => queued.contains(candidate),
            Candidate::Steer(_) => false,
            Candidate::ForgePoll(org) => {
                self.settings.config.org(org).is_ok_and(|org| org.follow_interval().is_some())
            }
            Candidate::Agent { .. } => true,
            Candidate::Org(org) => pollers.get(org).is_some_and(|poller| !poller.is_exhausted()),
            Candidate::Resume { org, task } => {
                pollers.get(org).is_some_and(|poller| poller.due().any(|due| due.id == *task))
            }
        };
        self.commands
            .iter_mut()
            .for_each(|command| command.left.retain(|candidate| !is_stopping && is_open(candidate)));
        let done: Vec<_> = self.commands.extract_if(.., |command| command.is_done()).collect();
        for mut command in done {
            self.mention_unsent(&mut command);
            command.answer();
        }
    }

    /// A tick fails if its results could not be written to the board.
    fn mention_unsent(&self, command: &mut PendingCommand) {
        for org in self.settings.config.orgs.iter().map(|org| &org.name) {
            if !command.has_had(&Candidate::Org(org.clone())) {
                continue;
            }
            let unsent = self.settings.shared.store.read(|db| outbox::pending(db, org)).unwrap_or_default();
            if let Some(error) = unsent.iter().find_map(|item| item.error.as_ref()) {
                let complaint = format!(
                    "{org}: {} still to send: {error}",
                    crate::base::text::words::count(unsent.len(), "write")
                );
                tracing::warn!("{complaint}");
                command.report(Code::Failed, &complaint);
            }
        }
    }
}
