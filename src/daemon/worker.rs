//! The event loop. It owns the slots, and never waits for a run or a board.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context as _, Result};
use tokio::sync::mpsc;
use tokio::task::{Id, JoinSet};
use tokio::time::{Instant, sleep_until};

use super::board_poller::{self, Found, Lookout};
use super::control::{self, Call};
use super::dispatch::Live;
use super::job_queue::Agenda;
use super::lock::Lock;
use super::pending_command::{self, Ticket};
use super::round::{Round, Turn};
use super::signals::Asked;
use super::systemd::Systemd;
use super::{Code, Companion, Settings, Signals, alerts, log};
use crate::base::clock::{self, Time};
use crate::base::process::socket;
use crate::base::text::words;
use crate::config::Config;
use crate::model::{Kind, Run, Stop};
use crate::run::admission::repo_limits;
use crate::run::attention::notify::Announcer;
use crate::run::{Shared, recover};
use crate::store::folder::StateFolder;
use crate::store::{Store, holder, outbox, runs};
use crate::work::job;

/// Timers stand still during a suspend and ignore a change of the clock, so no sleep is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
const CLOCK_JUMP: Duration = Duration::from_secs(5);

pub(super) struct Worker {
    pub settings: Settings,
    /// False when it only does what its tickets ask, and then ends.
    pub polls: bool,
    pub lookouts: HashMap<String, Lookout>,
    pub agenda: Agenda,
    pub chats: Vec<super::agents::Chat>,
    /// Agents whose turn could not even start, which wait for a poll.
    pub turn_failed_at: HashMap<String, Instant>,
    pub round: Round,
    pub upkeep: super::upkeep::Upkeep,
    pub live: HashMap<Id, Live>,
    pub runs: JoinSet<Result<Option<Run>>>,
    looks: JoinSet<(Found, Result<()>)>,
    lookers: HashMap<Id, String>,
    pub tickets: Vec<Ticket>,
    /// The standing complaints of each scope, as keys and messages.
    pub complaints: HashMap<String, Vec<(String, String)>>,
    /// When something that is held back may start.
    pub retry_at: Option<Instant>,
    pub next_start_at: Option<Instant>,
    /// Why each org's work was last logged as held back.
    pub said_held: HashMap<String, String>,
    pub verdicts: super::admission_cache::Verdicts,
    dashboard: Option<Box<dyn Companion>>,
    warnings: Vec<String>,
    pub stop_signals: u32,
    reload_at: Instant,
    /// Both clocks at the last tick. They drift apart in a suspend, or when the time is set.
    last_tick: (Instant, Time),
}

/// Without a first call it polls until it is told to stop.
pub(super) async fn serve(
    config: Config,
    _lock: Lock,
    first_call: Option<Call>,
    dashboard: Option<Box<dyn Companion>>,
) -> Result<()> {
    let mut signals = Signals::listen()?;
    log::also_to_file(&config.state_dir);
    let store = Store::open(&config.state_dir)?;
    store.examine()?;
    crate::store::space::keep_reserve(&config.state_dir);
    let listener = socket::listen(&StateFolder(&config.state_dir).control_socket())
        .context("cannot open the control socket")?;
    let (sender, mut calls) = mpsc::unbounded_channel();
    let server = tokio::spawn(control::serve(listener, sender));

    let mut worker = Worker::new(Settings::new(config, store), first_call.is_none());
    let Shared { store, clock, .. } = &worker.settings.shared;
    if let Err(error) = store.write(|db| holder::announce(db, worker.polls, clock.now())) {
        tracing::warn!("`status` cannot tell who holds the state folder: {error:#}");
    }
    worker.recover().await?;
    worker.take_in_settings();
    worker.dashboard = dashboard;
    worker.keep_dashboard();
    if worker.polls {
        let Settings { config, jobs, .. } = &worker.settings;
        let (orgs, jobs) = (words::count(config.orgs.len(), "org"), words::count(jobs.jobs.len(), "job"));
        tracing::info!("started as pid {}, with {orgs} and {jobs}", std::process::id());
    }
    first_call.into_iter().for_each(|call| worker.take_call(call));
    let announcer = Announcer::start(worker.settings.config.clone(), worker.settings.shared.clone());
    let mail = worker.settings.shared.mail.clone();
    let mut systemd = Systemd::new(worker.polls);
    loop {
        let next_beat = systemd.beat(worker.stop_signals > 0);
        worker.tick();
        announcer.follow(&worker.settings.config);
        if worker.is_finished() {
            break;
        }
        let wake = worker.next_deadline().min(next_beat);
        tokio::select! {
            biased;
            asked = signals.next() => worker.take_signal(asked),
            ticket = pending_command::next_abandoned(&mut worker.tickets) => worker.cancel_chat(&ticket),
            Some(ended) = worker.runs.join_next_with_id() => match ended {
                Ok((id, result)) => worker.run_ended(id, result),
                Err(error) => worker.run_ended(error.id(), Err(error.into())),
            },
            Some(looked) = worker.looks.join_next_with_id() => match looked {
                Ok((id, (found, result))) => worker.look_ended(id, found, result),
                Err(error) => worker.look_ended(error.id(), Found::default(), Err(error.into())),
            },
            Some(call) = calls.recv() => worker.take_call(call),
            () = mail.notified() => {
                worker.reload();
                worker.announce_mail();
            }
            () = sleep_until(wake) => {}
        }
    }
    worker.looks.shutdown().await;
    announcer.finish().await;
    if worker.polls {
        tracing::info!("stopped");
    }
    drop(calls);
    server.await?;
    worker.settings.shared.store.damage().map_or(Ok(()), |damaged| Err(damaged.into()))
}

impl Worker {
    fn new(settings: Settings, polls: bool) -> Worker {
        Worker {
            reload_at: Instant::now() + settings.config.poll,
            last_tick: (Instant::now(), settings.shared.clock.now()),
            settings,
            polls,
            lookouts: HashMap::new(),
            agenda: Agenda::default(),
            chats: Vec::new(),
            turn_failed_at: HashMap::new(),
            round: Round::default(),
            upkeep: Default::default(),
            live: HashMap::new(),
            runs: JoinSet::new(),
            looks: JoinSet::new(),
            lookers: HashMap::new(),
            tickets: Vec::new(),
            complaints: HashMap::new(),
            retry_at: None,
            next_start_at: None,
            said_held: HashMap::new(),
            verdicts: Default::default(),
            dashboard: None,
            warnings: Vec::new(),
            stop_signals: 0,
        }
    }

    /// Before anything starts, whatever the last holder left running is ended.
    async fn recover(&self) -> Result<()> {
        let Settings { shared, config, .. } = &self.settings;
        let end = |mut run: Run| async move {
            tracing::warn!("{} was left unfinished", run.label());
            recover::end_orphan(shared, &config.state_dir, &mut run).await?;
            match run.kind {
                Kind::Job => {
                    shared.store.write(|db| job::perform::conclude(db, &mut run, shared.clock.now()))
                }
                Kind::Agent | Kind::Subagent => shared.store.write(|db| {
                    crate::work::agent::turn::conclude(db, &mut run, shared.clock.now())?;
                    job::turn::settle(db, &run, shared.clock.now())
                }),
                // Its outcome depends on its card, so the org's next look decides it.
                Kind::Task => Ok(()),
            }
        };
        futures_util::future::try_join_all(shared.store.read(runs::live)?.into_iter().map(end)).await?;
        shared.store.write(|db| outbox::hurry(db, shared.clock.now()))
    }

    fn tick(&mut self) {
        self.stop_if_damaged();
        if self.stop_signals == 0 {
            if self.polls {
                self.notice_changes();
                self.queue_due_jobs();
                self.keep_up();
            }
            self.start_looks();
            self.start_runs();
            // With slots left, the cards behind the one just taken are next.
            self.start_looks();
        }
        self.answer_tickets();
    }

    fn notice_changes(&mut self) {
        let now = (Instant::now(), self.settings.shared.clock.now());
        let (instant, time) = std::mem::replace(&mut self.last_tick, now);
        let expected = clock::after(time, now.0 - instant);
        if clock::between(expected, now.1).max(clock::between(now.1, expected)) > CLOCK_JUMP {
            self.settings.forget_stamps();
            self.lookouts.values_mut().for_each(|lookout| lookout.must_query = true);
            self.reload();
        } else if now.0 >= self.reload_at {
            self.reload();
        }
    }

    pub(super) fn reload(&mut self) {
        self.verdicts.clear();
        if self.settings.reload() {
            tracing::info!("read the settings again");
            self.lookouts.retain(|org, _| self.settings.context(org).is_ok());
            self.lookouts.values_mut().for_each(|lookout| lookout.must_query = true);
            self.take_in_settings();
        }
        self.watch_budgets();
        self.keep_dashboard();
        self.reload_at = Instant::now() + self.settings.config.poll;
    }

    fn keep_dashboard(&mut self) {
        if let Some(followed) = self.dashboard.as_mut().map(|dashboard| dashboard.follow(&self.settings)) {
            self.complain_of("dashboard", followed);
        }
    }

    fn take_in_settings(&mut self) {
        let warnings: Vec<_> = self.settings.warnings().map(ToString::to_string).collect();
        warnings.iter().filter(|new| !self.warnings.contains(new)).for_each(|new| tracing::warn!("{new}"));
        self.warnings = warnings;
        let mut refused = alerts::of_problems(&self.settings.refused);
        refused
            .iter_mut()
            .for_each(|(_, message)| message.push_str(" (the last good settings stay in effect)"));
        self.complain("settings", None, refused);
        self.complain("jobs:files", None, alerts::of_problems(&self.settings.jobs.problems));
        self.report_roster();
        let renewed = self.agenda.renew(&self.settings);
        self.complain_of("jobs:attempts", renewed);
    }

    fn is_finished(&self) -> bool {
        self.live.is_empty() && self.tickets.is_empty() && (self.stop_signals > 0 || !self.polls)
    }

    fn next_deadline(&self) -> Instant {
        let (poll, has_slot) = (self.settings.config.poll, self.free_slots() > 0);
        let is_polling = self.polls && self.stop_signals == 0;
        let looks = self
            .lookouts
            .values()
            .filter(|_| is_polling)
            .filter_map(|lookout| lookout.deadline(poll, has_slot));
        let retry = self.retry_at.filter(|_| self.stop_signals == 0);
        let now = self.settings.shared.clock.now();
        let job =
            self.agenda.deadline().map(|at| Instant::now() + clock::between(now, at).min(LONGEST_SLEEP));
        let own = job.into_iter().chain([self.reload_at]).filter(|_| is_polling);
        looks.chain(own).chain(retry).fold(Instant::now() + LONGEST_SLEEP, Instant::min)
    }

    pub fn wants(&self, turn: &Turn) -> bool {
        self.polls || self.tickets.iter().any(|ticket| ticket.left.contains(turn))
    }

    fn start_looks(&mut self) {
        let (poll, has_slot) = (self.settings.config.poll, self.free_slots() > 0);
        for context in &self.settings.contexts {
            let org = &context.org().name;
            if !self.polls && !self.wants(&Turn::Org(org.clone())) {
                continue;
            }
            if !self.lookouts.contains_key(org) {
                self.lookouts.insert(org.clone(), Lookout::new());
            }
            let Some(lookout) = self.lookouts.get_mut(org) else { continue };
            if has_slot {
                lookout.take_up_passed_over(|repo| repo_limits::busy_repo(context, [repo]).is_some());
            }
            if let Some(look) = lookout.start_look(poll, self.polls, has_slot) {
                let context = context.clone();
                let look = self.looks.spawn(async move { board_poller::look(&context, look).await });
                self.lookers.insert(look.id(), org.clone());
            }
        }
    }

    fn look_ended(&mut self, id: Id, mut found: Found, result: Result<()>) {
        let Some(org) = self.lookers.remove(&id) else { return };
        self.complain_of_set_aside_writes(&org);
        let Some(lookout) = self.lookouts.get_mut(&org) else { return };
        lookout.looking_since = None;
        lookout.take_in(&mut found, self.settings.shared.clock.now());
        let failure = result.err().map(|error| (Code::of_error(&error), format!("{org}: {error:#}")));

        let turn = Turn::Org(org.clone());
        for ticket in self.tickets.iter_mut().filter(|ticket| ticket.left.contains(&turn)) {
            lookout
                .resumes
                .iter()
                .for_each(|task| ticket.add(Turn::Resume { org: org.clone(), task: task.id.clone() }));
            failure.iter().for_each(|(code, message)| ticket.complain(*code, message));
            found
                .broken
                .iter()
                .flatten()
                .for_each(|problem| ticket.complain(Code::Fine, &problem.to_string()));
            ticket.reply.run_ids.extend(found.unfinished.concluded.iter().map(|run| run.id.clone()));
            ticket.reply.waiting += found.waits.len();
        }
        if failure.is_some() || found.broken.is_some() {
            self.complain(
                &format!("board:{org}"),
                Some(&org),
                failure.map(|(_, message)| ("board".into(), message)).into_iter().collect(),
            );
        }
        if let Some(broken) = found.broken {
            self.complain(&format!("files:{org}"), Some(&org), alerts::of_problems(&broken));
        }
    }

    fn take_signal(&mut self, asked: Asked) {
        if let Asked::Reload = asked {
            self.settings.forget_stamps();
            return self.reload();
        }
        self.stop_signals += 1;
        if self.stop_signals > 1 {
            self.live.values().for_each(|live| live.control.stop(Stop::Shutdown));
        } else if !self.live.is_empty() {
            tracing::info!("stopping after the current run; a second signal interrupts it");
        }
    }
}
