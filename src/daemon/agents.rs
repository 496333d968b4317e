//! Starts agents' turns, for a chat message or for unread mail.

use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use super::Code;
use super::pending_command::PendingCommand;
use super::rotation::Candidate;
use super::worker::Worker;
use crate::base::clock;
use crate::model::{Kind, RunKey, Stop, new_id};
use crate::run::live::Needs;
use crate::store::{inbox, runs};
use crate::work::agent::pace::{self, Pace};
use crate::work::agent::turn::{self, ChatMessage};
use crate::work::agent::{Agent, Roster, mail};

impl Worker {
    fn roster(&self) -> Result<Roster> {
        self.settings.shared.store.read(|db| Roster::load(&self.settings.config, db))
    }

    pub(super) fn report_roster(&mut self) {
        let problems = self.roster().map(|roster| roster.problems).unwrap_or_default();
        self.alerts.set("agents:files", None, super::alerts::of_problems(&problems));
    }

    pub(super) fn is_in_turn(&self, agent: &str) -> bool {
        self.live()
            .handles()
            .iter()
            .any(|handle| handle.key().kind == Kind::Agent && handle.key().subject == agent)
    }

    pub(super) fn take_chat(
        &mut self,
        command: &mut PendingCommand,
        name: &str,
        message: ChatMessage,
    ) -> Result<()> {
        let Agent { org, name, .. } = self.roster()?.find(name)?.clone();
        let shared = &self.settings.shared;
        shared.store.write(|db| mail::clear_alert(db, &org, shared.clock.now()))?;
        let candidate = Candidate::Agent { org, name, chat: Some(new_id()) };
        command.add(candidate.clone());
        command.is_attended = true;
        self.chats.push((candidate, message));
        Ok(())
    }

    pub(super) fn cancel_chat(&mut self, command: &PendingCommand) {
        self.chats.retain(|(chat, _)| !command.left.contains(chat));
        let keys = command.running.iter().filter_map(|id| self.started.get(id)?.key.as_ref());
        keys.filter_map(|key| self.live().handle(key)).for_each(|handle| handle.stop(Stop::Cancelled));
    }

    /// The idle agents whose mail may be read now.
    pub(super) fn mail_candidates(&mut self) -> Result<Vec<Candidate>> {
        let (store, now) = (self.settings.shared.store.clone(), self.settings.shared.clock.now());
        let mut names = store.read(inbox::agents_with_mail)?;
        names.retain(|name| !self.is_in_turn(name));
        let roster = if names.is_empty() { Roster::default() } else { self.roster()? };
        let mut candidates = Vec::new();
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
                    candidates.push(Candidate::Agent { org: org.clone(), name: name.clone(), chat: None });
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
        Ok(candidates)
    }

    /// Chats come first, in the order of their arrival, since a person is waiting.
    pub(super) fn agent_candidates(&mut self) -> (Vec<Candidate>, Vec<Candidate>) {
        let commands = &self.commands;
        self.chats.retain(|(chat, _)| commands.iter().any(|command| command.left.contains(chat)));
        let is_free = |candidate: &&Candidate| matches!(candidate, Candidate::Agent { name, .. } if !self.is_in_turn(name));
        let mut chats: Vec<_> = self.chats.iter().map(|(chat, _)| chat).filter(is_free).cloned().collect();
        chats.retain(|candidate| self.is_admitted(candidate));
        let found = self.mail_candidates();
        let mut mail = found.as_ref().cloned().unwrap_or_default();
        self.alerts.set_from("agents:mail", found.map(drop));
        let is_stale = |candidate: &Candidate| {
            matches!(candidate, Candidate::Agent { chat: None, .. }) && !mail.contains(candidate)
        };
        self.commands.iter_mut().for_each(|command| command.left.retain(|candidate| !is_stale(candidate)));
        mail.retain(|candidate| self.wants(candidate) && self.is_admitted(candidate));
        (chats, mail)
    }

    pub(super) fn start_turn(&mut self, candidate: &Candidate, name: &str) {
        let message =
            self.chats.extract_if(.., |(chat, _)| chat == candidate).next().map(|(_, message)| message);
        match self.roster().and_then(|roster| roster.find(name).cloned()) {
            Ok(agent) => {
                let (key, needs) = (
                    RunKey::new(&agent.org, Kind::Agent, &agent.name),
                    Needs { slot: true, ..Needs::default() },
                );
                self.launch(candidate, key, needs, None, |context, handle| async move {
                    turn::run(&context, &handle, &agent, message).await
                });
            }
            Err(error) => {
                self.turn_failed_at.insert(name.to_string(), Instant::now());
                self.give_up(candidate, Code::of_error(&error), &format!("{error:#}"));
            }
        }
    }

    /// Has every live run check its inbox.
    pub(super) fn announce_mail(&self) {
        self.live().handles().iter().for_each(|handle| handle.mail().notify_one());
    }
}
