//! Starts the looks at followed pull requests. They run beside the polls, so a slow forge holds up no board.

use tokio::task::Id;
use tokio::time::Instant;

use super::Code;
use super::round::Candidate;
use super::worker::Worker;
use crate::work::task::pull_request::look::{self, Look};

impl Worker {
    /// A look waits for a poll that is under way, which may first have to recover a run.
    pub(super) fn start_looks(&mut self) {
        for context in &self.settings.contexts {
            let org = &context.org().name;
            let Some(interval) = context.org().follow_interval() else { continue };
            let is_asked =
                self.commands.iter().any(|command| command.left.contains(&Candidate::Look(org.clone())));
            let Some(poller) = self.pollers.get_mut(org) else { continue };
            if poller.polling_since.is_some() || self.looked_orgs.values().any(|other| other == org) {
                continue;
            }
            if is_asked
                || (self.is_daemon && poller.looked_at.is_none_or(|at| at + interval <= Instant::now()))
            {
                poller.looked_at = Some(Instant::now());
                let context = context.clone();
                let look = self.looks.spawn(async move { look::of_org(&context).await });
                self.looked_orgs.insert(look.id(), org.clone());
            }
        }
    }

    pub(super) fn next_look(&self) -> Option<Instant> {
        let deadlines = self.settings.contexts.iter().filter_map(|context| {
            let interval = context.org().follow_interval()?;
            Some(self.pollers.get(&context.org().name)?.looked_at? + interval)
        });
        // One that is overdue waits for a poll or a look, whose end wakes the loop.
        deadlines.filter(|at| *at > Instant::now()).min()
    }

    pub(super) fn look_ended(&mut self, id: Id, look: Look) {
        let Some(org) = self.looked_orgs.remove(&id) else { return };
        let failure = look.failures.first().map(|error| {
            (Code::of_error(error), format!("{org}: following pull requests is delayed: {error:#}"))
        });
        for command in &mut self.commands {
            if command.left.remove(&Candidate::Look(org.clone())) {
                let rounds = look.rounds.iter();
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
            poller.rounds = look.rounds;
        }
    }

    /// No look will clear the alert of an org that has stopped following.
    pub(super) fn clear_unfollowed(&mut self) {
        for org in self.settings.config.orgs.iter().filter(|org| org.follow_interval().is_none()) {
            self.alerts.set(&format!("forge:{}", org.name), Some(&org.name), []);
        }
    }
}
