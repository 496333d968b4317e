//! Starts the polls of followed pull requests. They run beside the boards' polls, so a slow forge holds up no board.

use tokio::task::Id;
use tokio::time::Instant;

use super::Code;
use super::rotation::Candidate;
use super::worker::Worker;
use crate::work::task::pull_request::forge_poll::{self, ForgePoll};

impl Worker {
    /// Each waits for a poll of its board that is under way, which may first have to recover a run.
    pub(super) fn start_forge_polls(&mut self) {
        for context in &self.settings.contexts {
            let org = &context.org().name;
            let Some(interval) = context.org().follow_interval() else { continue };
            let is_asked =
                self.commands.iter().any(|command| command.left.contains(&Candidate::ForgePoll(org.clone())));
            let Some(poller) = self.pollers.get_mut(org) else { continue };
            if poller.polling_since.is_some() || self.forge_polled_orgs.values().any(|other| other == org) {
                continue;
            }
            if is_asked
                || (self.is_daemon && poller.forge_polled_at.is_none_or(|at| at + interval <= Instant::now()))
            {
                poller.forge_polled_at = Some(Instant::now());
                let context = context.clone();
                let poll = self.forge_polls.spawn(async move { forge_poll::of_org(&context).await });
                self.forge_polled_orgs.insert(poll.id(), org.clone());
            }
        }
    }

    pub(super) fn next_forge_poll(&self) -> Option<Instant> {
        let deadlines = self.settings.contexts.iter().filter_map(|context| {
            let interval = context.org().follow_interval()?;
            Some(self.pollers.get(&context.org().name)?.forge_polled_at? + interval)
        });
        // One that is overdue waits for another poll, whose end wakes the loop.
        deadlines.filter(|at| *at > Instant::now()).min()
    }

    pub(super) fn forge_poll_ended(&mut self, id: Id, poll: ForgePoll) {
        let Some(org) = self.forge_polled_orgs.remove(&id) else { return };
        let failure = poll.failures.first().map(|error| {
            (Code::of_error(error), format!("{org}: following pull requests is delayed: {error:#}"))
        });
        for command in &mut self.commands {
            if command.left.remove(&Candidate::ForgePoll(org.clone())) {
                let rounds = poll.rounds.iter();
                rounds.for_each(|task| {
                    command.add(Candidate::Resume { org: org.clone(), task: task.id.clone() })
                });
                failure.iter().for_each(|(code, message)| command.report(*code, message));
            }
        }
        self.alerts.set(
            &format!("forge:{org}"),
            Some(&org),
            failure.map(|(_, message)| ("forge".into(), message)),
        );
        if let Some(poller) = self.pollers.get_mut(&org) {
            poller.rounds = poll.rounds;
        }
    }

    /// No poll will clear the alert of an org that has stopped following.
    pub(super) fn clear_unfollowed(&mut self) {
        for org in self.settings.config.orgs.iter().filter(|org| org.follow_interval().is_none()) {
            self.alerts.set(&format!("forge:{}", org.name), Some(&org.name), []);
        }
    }
}
