//! Gives agents their turns: for a message that waits, or for unread mail.

use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use super::Code;
use super::pending_command::Ticket;
use super::round::Turn;
use super::worker::Worker;
use crate::base::clock;
use crate::model::{Kind, Stop, new_id};
use crate::store::{inbox, runs};
use crate::work::agent::pace::{self, Pace};
use crate::work::agent::turn::{self, Spoken};
use crate::work::agent::{Agent, Roster, mail};

/// A person's message, until its turn starts.
pub struct Chat {
    pub turn: Turn,
    spoken: Spoken,
}

impl Worker {
    fn roster(&self) -> Result<Roster> {
        self.settings.shared.store.read(|db| Roster::load(&self.settings.config, db))
    }

    pub(super) fn report_roster(&mut self) {
        let problems = self.roster().map(|roster| roster.problems).unwrap_or_default();
        self.complain("agents:files", None, super::alerts::of_problems(&problems));
    }

    pub(super) fn is_in_turn(&self, agent: &str) -> bool {
        self.live.values().any(|live| {
            live.subject.as_ref().is_some_and(|(kind, name)| *kind == Kind::Agent && name == agent)
        })
    }

    pub(super) fn take_chat(&mut self, ticket: &mut Ticket, name: &str, spoken: Spoken) -> Result<()> {
        let Agent { org, name, .. } = self.roster()?.find(name)?.clone();
        let shared = &self.settings.shared;
        shared.store.write(|db| mail::clear_alert(db, &org, shared.clock.now()))?;
        let turn = Turn::Agent { org, name, chat: Some(new_id()) };
        ticket.add(turn.clone());
        ticket.is_attended = true;
        self.chats.push(Chat { turn, spoken });
        Ok(())
    }

    pub(super) fn cancel_chat(&mut self, ticket: &Ticket) {
        self.chats.retain(|chat| !ticket.left.contains(&chat.turn));
        let running = ticket.running.iter().filter_map(|id| self.live.get(id));
        running.for_each(|live| live.control.stop(Stop::Cancelled));
    }

    /// The turns of the idle agents whose mail may be read now.
    pub(super) fn mail_turns(&mut self) -> Result<Vec<Turn>> {
        let (store, now) = (self.settings.shared.store.clone(), self.settings.shared.clock.now());
        let mut names = store.read(inbox::agents_with_mail)?;
        names.retain(|name| !self.is_in_turn(name));
        let roster = if names.is_empty() { Roster::default() } else { self.roster()? };
        let mut turns = Vec::new();
        for Agent { org, name, .. } in
            names.iter().filter_map(|name| roster.get(name).filter(|agent| agent.name == *name))
        {
            let not_before = self.turn_failed_at.get(name).map(|at| *at + self.settings.config.poll);
            if let Some(at) = not_before.filter(|at| *at > Instant::now()) {
                self.retry_by(at);
                continue;
            }
            let until = match pace::next_turn(
                &store.read(|db| runs::latest_turns(db, name, pace::TURNS_PER_HOUR))?,
                now,
            ) {
                Pace::Now => {
                    turns.push(Turn::Agent { org: org.clone(), name: name.clone(), chat: None });
                    continue;
                }
                Pace::Retry(until) => until,
                Pace::TooManyTurns(until) => {
                    let cause = format!(
                        "`{name}` has had {} turns in an hour, which is the limit",
                        pace::TURNS_PER_HOUR
                    );
                    store.write(|db| mail::raise_alert(db, org, &cause, now))?;
                    until
                }
            };
            self.retry_by(Instant::now() + clock::between(now, until).min(Duration::from_secs(3600)));
        }
        Ok(turns)
    }

    /// Chats come first, in the order of their arrival, since a person is waiting.
    pub(super) fn wanting_agents(&mut self) -> (Vec<Turn>, Vec<Turn>) {
        let tickets = &self.tickets;
        self.chats.retain(|chat| tickets.iter().any(|ticket| ticket.left.contains(&chat.turn)));
        let is_free = |turn: &&Turn| matches!(turn, Turn::Agent { name, .. } if !self.is_in_turn(name));
        let mut chats: Vec<_> = self.chats.iter().map(|chat| &chat.turn).filter(is_free).cloned().collect();
        chats.retain(|turn| self.is_admitted(turn));
        let found = self.mail_turns();
        let mut mail = found.as_ref().cloned().unwrap_or_default();
        self.complain_of("agents:mail", found.map(drop));
        let is_stale = |turn: &Turn| matches!(turn, Turn::Agent { chat: None, .. }) && !mail.contains(turn);
        self.tickets.iter_mut().for_each(|ticket| ticket.left.retain(|turn| !is_stale(turn)));
        mail.retain(|turn| self.wants(turn) && self.is_admitted(turn));
        (chats, mail)
    }

    pub(super) fn start_turn(&mut self, turn: &Turn, name: &str) {
        let spoken = self.chats.extract_if(.., |chat| chat.turn == *turn).next().map(|chat| chat.spoken);
        match self.roster().and_then(|roster| roster.find(name).cloned()) {
            Ok(agent) => drop(self.launch(
                turn,
                super::dispatch::Occasion::Agent(agent.name.clone()),
                |context, control| async move { turn::run(&context, &control, &agent, spoken).await },
            )),
            Err(error) => {
                self.turn_failed_at.insert(name.to_string(), Instant::now());
                self.give_up_turn(turn, Code::of_error(&error), &format!("{error:#}"));
            }
        }
    }

    /// Live runs look into their inboxes.
    pub(super) fn announce_mail(&self) {
        self.live.values().for_each(|live| live.control.mail.notify_one());
    }
}
