//! The event loop. It owns the slots, and never waits for a run or a board.

use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::Id;
use tokio::time::{Instant, sleep_until};

use super::board_poller::{self, BoardPoller, PollResult};
use super::control::Call;
use super::rotation::Candidate;
use super::signals::Asked;
use super::worker::Worker;
use super::{Code, Settings, alerts, pending_command};
use crate::base::clock;
use crate::base::text::words;
use crate::model::Stop;
use crate::run::admission::{holds, repo_limits};
use crate::store::outbox;
use crate::work::recover;
use crate::work::task::audit;
use crate::work::task::pull_request::forge_poll::ForgePoll;

/// Timers stop during a suspend and ignore a clock change, so no sleep is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
const CLOCK_JUMP: Duration = Duration::from_secs(5);

impl Worker {
    /// Ends whatever the last holder left running, before anything else starts.
    pub async fn start_up(&mut self) -> Result<()> {
        let Settings { shared, config, jobs, .. } = &self.settings;
        recover::unowned_runs(shared, &config.state_dir, None).await?;
        shared.store.write(|db| outbox::hurry(db, shared.clock.now()))?;
        let (orgs, jobs) = (words::count(config.orgs.len(), "org"), words::count(jobs.jobs.len(), "job"));
        self.apply_settings();
        self.keep_frontends();
        if self.is_daemon {
            tracing::info!("started as pid {}, with {orgs} and {jobs}", std::process::id());
        }
        Ok(())
    }

    /// Returns when it has been stopped, or has nothing left to do. `each_pass` says when to call it again.
    pub async fn run(
        &mut self,
        mut signals: UnboundedReceiver<Asked>,
        mut calls: UnboundedReceiver<Call>,
        mut each_pass: impl FnMut(&mut Worker) -> Option<Instant>,
    ) {
        let (mail, live) = (self.settings.shared.mail.clone(), self.live().clone());
        loop {
            self.tick();
            let asked_wake = each_pass(self);
            if self.is_finished() {
                self.forge_polls.shutdown().await;
                return self.polls.shutdown().await;
            }
            let wake = asked_wake.into_iter().fold(self.next_deadline(), Instant::min);
            tokio::select! {
                biased;
                Some(asked) = signals.recv() => self.take_signal(asked),
                command = pending_command::next_abandoned(&mut self.commands) => self.cancel_chat(&command),
                Some(ended) = self.runs.join_next_with_id() => match ended {
                    Ok((id, result)) => self.run_ended(id, result),
                    Err(error) => self.run_ended(error.id(), Err(error.into())),
                },
                Some(polled) = self.polls.join_next_with_id() => match polled {
                    Ok((id, (found, result))) => self.poll_ended(id, found, result),
                    Err(error) => self.poll_ended(error.id(), PollResult::default(), Err(error.into())),
                },
                Some(polled) = self.forge_polls.join_next_with_id() => match polled {
                    Ok((id, poll)) => self.forge_poll_ended(id, poll),
                    Err(error) => self.forge_poll_ended(error.id(), ForgePoll { failures: vec![error.into()], ..ForgePoll::default() }),
                },
                Some(call) = calls.recv() => self.take_call(call),
                () = mail.notified() => {
                    self.reload();
                    self.announce_mail();
                }
                () = live.slot_freed() => self.admission.clear(),
                () = sleep_until(wake) => {}
            }
        }
    }

    /// With a damaged store nothing can be recorded, so all runs are stopped, as after a second stop signal.
    fn stop_if_damaged(&mut self) {
        if self.stop_signals < 2
            && let Some(damaged) = self.settings.shared.store.damage()
        {
            tracing::error!("stopping: {damaged}");
            self.stop_signals = 1;
            self.take_signal(Asked::Stop);
        }
    }

    fn tick(&mut self) {
        self.stop_if_damaged();
        if self.stop_signals == 0 {
            if self.is_daemon {
                self.notice_changes();
                self.queue_due_jobs();
            }
            self.start_polls();
            self.start_forge_polls();
            self.start_runs();
            // With slots left, the cards behind the one just taken are next.
            self.start_polls();
        }
        self.answer_commands();
    }

    fn notice_changes(&mut self) {
        let now = (Instant::now(), self.settings.shared.clock.now());
        let (instant, time) = std::mem::replace(&mut self.last_tick, now);
        let expected = clock::after(time, now.0 - instant);
        if clock::between(expected, now.1).max(clock::between(now.1, expected)) > CLOCK_JUMP {
            self.settings.forget_stamps();
            self.reload();
        } else if now.0 >= self.reload_at {
            self.reload();
        }
    }

    pub(super) fn reload(&mut self) {
        self.admission.clear();
        if self.settings.reload() {
            tracing::info!("read the settings again");
            self.pollers.retain(|org, _| self.settings.context(org).is_ok());
            self.pollers.values_mut().for_each(|poller| poller.must_query = true);
            self.apply_settings();
        }
        self.alerts.watch_budgets(&self.settings.config);
        self.keep_frontends();
        self.reload_at = Instant::now() + self.settings.config.poll;
    }

    fn keep_frontends(&mut self) {
        for frontend in &mut self.frontends {
            self.alerts.set_from(frontend.name(), frontend.follow(&self.settings));
        }
    }

    fn apply_settings(&mut self) {
        let warnings: Vec<_> = self.settings.warnings().map(ToString::to_string).collect();
        warnings.iter().filter(|new| !self.warnings.contains(new)).for_each(|new| tracing::warn!("{new}"));
        self.warnings = warnings;
        let mut refused = alerts::of_problems(&self.settings.refused);
        refused
            .iter_mut()
            .for_each(|(_, message)| message.push_str(" (the last good settings stay in effect)"));
        self.alerts.set("settings", None, refused);
        self.alerts.set("jobs:files", None, alerts::of_problems(&self.settings.jobs.problems));
        self.report_roster();
        self.clear_unfollowed();
        let renewed = self.job_queue.renew(&self.settings);
        self.alerts.set_from("jobs:attempts", renewed);
        let Settings { config, shared, .. } = &self.settings;
        self.alerts.set_from(
            "tasks:settings",
            holds::hurry(&shared.store, shared.clock.now()).and_then(|()| audit::of_settings(config, shared)),
        );
    }

    fn is_finished(&self) -> bool {
        self.started.is_empty() && self.commands.is_empty() && (self.stop_signals > 0 || !self.is_daemon)
    }

    fn next_deadline(&self) -> Instant {
        let (interval, has_slot) = (self.settings.config.poll, self.free_slots() > 0);
        let is_polling = self.is_daemon && self.stop_signals == 0;
        let polls = self
            .pollers
            .values()
            .filter(|_| is_polling)
            .filter_map(|poller| poller.deadline(interval, has_slot));
        let retry = self.retry_at.filter(|_| self.stop_signals == 0);
        let now = self.settings.shared.clock.now();
        let job =
            self.job_queue.deadline().map(|at| Instant::now() + clock::between(now, at).min(LONGEST_SLEEP));
        let own =
            job.into_iter().chain([self.reload_at]).chain(self.next_forge_poll()).filter(|_| is_polling);
        polls.chain(own).chain(retry).fold(Instant::now() + LONGEST_SLEEP, Instant::min)
    }

    pub fn wants(&self, candidate: &Candidate) -> bool {
        self.is_daemon || self.commands.iter().any(|command| command.left.contains(candidate))
    }

    fn start_polls(&mut self) {
        let (interval, has_slot) = (self.settings.config.poll, self.free_slots() > 0);
        for context in &self.settings.contexts {
            let org = &context.org().name;
            if !self.is_daemon && !self.wants(&Candidate::Org(org.clone())) {
                continue;
            }
            let poller = self.pollers.entry(org.clone()).or_insert_with(BoardPoller::new);
            if has_slot {
                poller.requeue_skipped(|repo| repo_limits::busy_repo(context, [repo]).is_some());
            }
            if let Some(poll) = poller.start_poll(interval, self.is_daemon, has_slot) {
                let context = context.clone();
                let poll = self.polls.spawn(async move { board_poller::run(&context, poll).await });
                self.polled_orgs.insert(poll.id(), org.clone());
            }
        }
    }

    fn poll_ended(&mut self, id: Id, mut found: PollResult, result: Result<()>) {
        let Some(org) = self.polled_orgs.remove(&id) else { return };
        self.alerts.watch_set_aside_writes(&org);
        let Some(poller) = self.pollers.get_mut(&org) else { return };
        poller.polling_since = None;
        poller.apply(&mut found, self.settings.shared.clock.now());
        let failure = result.err().map(|error| (Code::of_error(&error), format!("{org}: {error:#}")));

        let candidate = Candidate::Org(org.clone());
        for command in self.commands.iter_mut().filter(|command| command.left.contains(&candidate)) {
            poller
                .resumes
                .iter()
                .for_each(|task| command.add(Candidate::Resume { org: org.clone(), task: task.id.clone() }));
            failure.iter().for_each(|(code, message)| command.report(*code, message));
            found
                .broken
                .iter()
                .flatten()
                .for_each(|problem| command.report(Code::Fine, &problem.to_string()));
            command.reply.run_ids.extend(found.unfinished.recovered.iter().map(|run| run.id.clone()));
            command.reply.waiting += found.waits.len();
            for hold in found.waits.iter().filter_map(|(_, wait)| wait.hold()) {
                command.report(Code::Failed, &format!("{org}: {hold}"));
            }
        }
        if failure.is_some() || found.broken.is_some() {
            self.alerts.set(
                &format!("board:{org}"),
                Some(&org),
                failure.map(|(_, message)| ("board".into(), message)),
            );
        }
        if let Some(broken) = found.broken {
            self.alerts.set(&format!("files:{org}"), Some(&org), alerts::of_problems(&broken));
        }
    }

    fn take_signal(&mut self, asked: Asked) {
        if let Asked::Reload = asked {
            self.settings.forget_stamps();
            return self.reload();
        }
        self.stop_signals += 1;
        if self.stop_signals > 1 {
            self.live().handles().iter().for_each(|handle| handle.stop(Stop::Shutdown));
        } else if !self.started.is_empty() {
            tracing::info!("stopping after the current run; a second signal interrupts it");
        }
    }
}
