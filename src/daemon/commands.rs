//! Turns a command's request into a ticket, and answers it when its turns are over.

use anyhow::{Context as _, Result, bail};
use tokio::time::Instant;

use super::Code;
use super::board_poller::Lookout;
use super::control::{Call, Request};
use super::dispatch::Live;
use super::pending_command::Ticket;
use super::round::Turn;
use super::worker::Worker;
use crate::config::Usage;
use crate::model::{Kind, Stop};
use crate::store::outbox;
use crate::work::task::steer;

impl Worker {
    pub(super) fn take_call(&mut self, (request, sender): Call) {
        self.reload();
        let mut ticket = Ticket::new(sender);
        let taken = match request {
            Request::Ping => Ok(()),
            Request::Wake => {
                self.agenda.reconsider_all();
                self.lookouts.values_mut().for_each(Lookout::hurry);
                self.announce_mail();
                Ok(())
            }
            Request::Stop { org, kind, subject, stop } => {
                self.take_stop(&mut ticket, &org, kind, subject, stop)
            }
            _ if self.stop_signals > 0 => Err(anyhow::anyhow!(super::control::STOPPING)),
            Request::Tick { org } => self.take_tick(&mut ticket, org.as_deref()),
            Request::Chat { name, spoken } => self.take_chat(&mut ticket, &name, spoken),
            Request::Job { name, org } => self.take_job(&mut ticket, &name, org.as_deref()),
        };
        if let Err(error) = taken {
            tracing::error!("{error:#}");
            ticket.complain(Code::of_error(&error), &format!("{error:#}"));
        }
        self.tickets.push(ticket);
    }

    fn take_tick(&mut self, ticket: &mut Ticket, org: Option<&str>) -> Result<()> {
        let orgs: Vec<_> =
            self.settings.chosen(org)?.iter().map(|context| context.org().name.clone()).collect();
        for org in &orgs {
            ticket.add(Turn::Org(org.clone()));
            self.lookouts.entry(org.clone()).or_insert_with(Lookout::new).must_query = true;
        }
        self.mail_turns()?
            .into_iter()
            .filter(|turn| orgs.iter().any(|org| org == turn.org()))
            .for_each(|turn| ticket.add(turn));
        self.queue_due_jobs();
        // An attempt counts for all of a job's orgs, so a tick for one org leaves a job of several alone.
        let is_chosen =
            |waiting: &super::job_queue::Appointment| waiting.job.orgs.iter().all(|org| orgs.contains(org));
        if !self.polls && self.tickets.is_empty() {
            self.agenda.waiting.retain(is_chosen);
        }
        self.agenda
            .waiting
            .iter()
            .filter(|waiting| is_chosen(waiting))
            .for_each(|waiting| ticket.add(waiting.turn()));
        self.settings
            .jobs
            .problems
            .iter()
            .for_each(|problem| ticket.complain(Code::Fine, &problem.to_string()));
        Ok(())
    }

    fn take_job(&mut self, ticket: &mut Ticket, name: &str, org: Option<&str>) -> Result<()> {
        let job = self.settings.jobs.find(name)?;
        let orgs = match org.map(|org| self.settings.config.org(org)).transpose()? {
            Some(org) if job.orgs.contains(&org.name) => vec![org.name.clone()],
            Some(org) => bail!(Usage(format!("the job `{}` does not run for `{}`", job.name, org.name))),
            None => job.orgs.clone(),
        };
        if self.live.values().flat_map(|live| &live.appointment).any(|live| live.job.name == job.name) {
            bail!("the job `{}` is running already", job.name);
        }
        self.agenda.queue(job, &orgs, Instant::now(), false, None);
        orgs.into_iter().for_each(|org| ticket.add(Turn::Job { org, name: job.name.clone() }));
        Ok(())
    }

    fn take_stop(
        &mut self,
        ticket: &mut Ticket,
        org: &str,
        kind: Kind,
        subject: String,
        stop: Stop,
    ) -> Result<()> {
        let org = self.settings.context(org)?.org().name.clone();
        // A subagent ends with its parent.
        let kind = if kind == Kind::Subagent { Kind::Agent } else { kind };
        let is_its =
            |live: &Live| live.turn.org() == org && live.subject.as_ref() == Some(&(kind, subject.clone()));
        let live =
            self.live.iter().find(|(_, live)| is_its(live)).inspect(|(_, live)| live.control.stop(stop));
        let (live, turn) = (live.map(|(id, _)| *id), Turn::Steer(org));
        ticket.wants_outcomes = false;
        let awaited = match kind {
            Kind::Task => self.launch(&turn, super::dispatch::Occasion::Steering, |context, _| async move {
                steer::end_claim(&context, &subject, stop).await
            }),
            _ => live,
        };
        ticket.running.insert(awaited.context("there is nothing to cancel: it is not running")?);
        Ok(())
    }

    /// Tells the commands that wait for this turn that it will not come.
    pub(super) fn give_up_turn(&mut self, turn: &Turn, code: Code, complaint: &str) {
        let waiting = self
            .tickets
            .iter_mut()
            .filter_map(|ticket| (ticket.left.remove(turn) && ticket.is_owed(turn)).then_some(ticket));
        waiting.for_each(|ticket| ticket.complain(code, complaint));
    }

    pub(super) fn answer_tickets(&mut self) {
        let (lookouts, is_stopping) = (&self.lookouts, self.stop_signals > 0);
        let is_open = |turn: &Turn| match turn {
            Turn::Job { org, name } => {
                self.agenda.waiting.iter().any(|waiting| waiting.job.name == *name && waiting.org == *org)
            }
            Turn::Steer(_) => false,
            Turn::Agent { .. } => true,
            Turn::Org(org) => lookouts.get(org).is_some_and(|lookout| !lookout.is_exhausted()),
            Turn::Resume { org, task } => {
                lookouts.get(org).is_some_and(|lookout| lookout.resumes.iter().any(|due| due.id == *task))
            }
        };
        self.tickets.iter_mut().for_each(|ticket| ticket.left.retain(|turn| !is_stopping && is_open(turn)));
        let done: Vec<_> = self.tickets.extract_if(.., |ticket| ticket.is_done()).collect();
        for mut ticket in done {
            self.mention_unsent(&mut ticket);
            ticket.answer();
        }
    }

    /// A tick whose result is not on the board has not done its job.
    fn mention_unsent(&self, ticket: &mut Ticket) {
        for org in self.settings.config.orgs.iter().map(|org| &org.name) {
            if !ticket.has_had(&Turn::Org(org.clone())) {
                continue;
            }
            let unsent = self.settings.shared.store.read(|db| outbox::pending(db, org)).unwrap_or_default();
            if let Some(error) = unsent.iter().find_map(|item| item.error.as_ref()) {
                let complaint = format!(
                    "{org}: {} still to send: {error}",
                    crate::base::text::words::count(unsent.len(), "write")
                );
                tracing::warn!("{complaint}");
                ticket.complain(Code::Failed, &complaint);
            }
        }
    }
}
