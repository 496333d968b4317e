//! The event loop. It owns the slots, and never waits for a run or a board.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{Id, JoinSet};
use tokio::time::{Instant, sleep_until};

use super::control::{self, Call, Reply, Request};
use super::dispatch::Live;
use super::lock::{self, Lock};
use super::lookout::{self, Found, Lookout};
use super::round::{Round, Turn};
use super::signals::{Asked, Signals};
use super::ticket::Ticket;
use super::{Code, Settings, log};
use crate::config::Config;
use crate::outbox::queue;
use crate::process::socket;
use crate::run::{Run, recovery, requests, runs};
use crate::session::Stop;
use crate::store::Store;
use crate::store::folder::StateFolder;

/// Timers stand still during a suspend and ignore a change of the clock, so no sleep is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
/// How long a holder may take between taking the lock and listening.
const HOLDER_PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Worker {
    pub settings: Settings,
    /// False when it only does what its tickets ask, and then ends.
    pub polls: bool,
    pub lookouts: HashMap<String, Lookout>,
    pub round: Round,
    pub live: HashMap<Id, Live>,
    pub runs: JoinSet<Result<Option<Run>>>,
    looks: JoinSet<(Found, Result<()>)>,
    lookers: HashMap<Id, String>,
    pub tickets: Vec<Ticket>,
    /// The standing complaints of each scope, as keys and messages.
    complaints: HashMap<String, Vec<(String, String)>>,
    /// When something that is held back may start.
    pub retry_at: Option<Instant>,
    stop_signals: u32,
}

/// Has the holder of the state folder carry out the request, or becomes the holder for as long as it takes.
/// The flag says that it was done in this process, whose log is the caller's terminal.
pub async fn submit(config: Config, request: Request) -> Result<(Reply, bool)> {
    let give_up = Instant::now() + HOLDER_PATIENCE;
    loop {
        if let Some(lock) = Lock::try_take(&config.state_dir)? {
            let (sender, reply) = oneshot::channel();
            serve(config, lock, Some((request, sender))).await?;
            return Ok((reply.await?, true));
        }
        if let Some(reply) = control::ask(&config.state_dir, &request).await {
            return Ok((reply?, false));
        }
        if Instant::now() > give_up {
            let pid = lock::recorded_pid(&config.state_dir).map_or(String::new(), |pid| format!(" {pid}"));
            bail!("process{pid} holds {} and does not answer", config.state_dir.display());
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Without a first call it polls until it is told to stop.
async fn serve(config: Config, _lock: Lock, first_call: Option<Call>) -> Result<()> {
    let mut signals = Signals::listen()?;
    log::also_to_file(&config.state_dir);
    let store = Store::open(&config.state_dir)?;
    let listener = socket::listen(&StateFolder(&config.state_dir).control_socket())
        .context("cannot open the control socket")?;
    let (sender, mut calls) = mpsc::unbounded_channel();
    let server = tokio::spawn(control::serve(listener, sender));

    let mut worker = Worker::new(Settings::new(config, store), first_call.is_none());
    worker.recover().await?;
    first_call.into_iter().for_each(|call| worker.take_call(call));
    loop {
        worker.tick();
        if worker.is_finished() {
            break;
        }
        let wake = worker.next_deadline();
        tokio::select! {
            biased;
            asked = signals.next() => worker.take_signal(asked),
            Some(ended) = worker.runs.join_next_with_id() => match ended {
                Ok((id, result)) => worker.run_ended(id, result),
                Err(error) => worker.run_ended(error.id(), Err(error.into())),
            },
            Some(looked) = worker.looks.join_next_with_id() => match looked {
                Ok((id, (found, result))) => worker.look_ended(id, found, result),
                Err(error) => worker.look_ended(error.id(), Found::default(), Err(error.into())),
            },
            Some(call) = calls.recv() => worker.take_call(call),
            () = sleep_until(wake) => {}
        }
    }
    worker.looks.shutdown().await;
    drop(calls);
    Ok(server.await?)
}

impl Worker {
    fn new(settings: Settings, polls: bool) -> Worker {
        settings.warnings().for_each(|warning| tracing::warn!("{warning}"));
        Worker {
            settings,
            polls,
            lookouts: HashMap::new(),
            round: Round::default(),
            live: HashMap::new(),
            runs: JoinSet::new(),
            looks: JoinSet::new(),
            lookers: HashMap::new(),
            tickets: Vec::new(),
            complaints: HashMap::new(),
            retry_at: None,
            stop_signals: 0,
        }
    }

    /// Before anything starts, whatever the last holder left running is ended.
    async fn recover(&self) -> Result<()> {
        let Settings { shared, config, .. } = &self.settings;
        let end = |mut run: Run| async move {
            tracing::warn!("{} was left unfinished", run.label());
            recovery::end_orphan(shared, &config.state_dir, &mut run).await
        };
        futures_util::future::try_join_all(shared.store.read(runs::live)?.into_iter().map(end)).await?;
        shared.store.write(|db| queue::hurry(db, shared.clock.now()))
    }

    fn tick(&mut self) {
        if self.stop_signals == 0 {
            self.start_looks();
            self.start_runs();
            // With slots left, the cards behind the one just taken are next.
            self.start_looks();
        }
        self.answer_tickets();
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
        looks.chain(retry).fold(Instant::now() + LONGEST_SLEEP, Instant::min)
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
            if let Some(sight) =
                self.lookouts.get_mut(org).and_then(|lookout| lookout.start_look(poll, self.polls, has_slot))
            {
                let context = context.clone();
                let look = self.looks.spawn(async move { lookout::look(&context, sight).await });
                self.lookers.insert(look.id(), org.clone());
            }
        }
    }

    fn look_ended(&mut self, id: Id, mut found: Found, result: Result<()>) {
        let Some(org) = self.lookers.remove(&id) else { return };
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
            let complaints = broken.iter().map(|problem| (problem.finding(), problem.to_string())).collect();
            self.complain(&format!("files:{org}"), Some(&org), complaints);
        }
    }

    /// Replaces a scope's standing complaints. Each is logged when it first appears, and not on every poll.
    pub fn complain(&mut self, scope: &str, org: Option<&str>, standing: Vec<(String, String)>) {
        let known = self.complaints.get(scope);
        let has = |list: &[(String, String)], key: &String| list.iter().any(|(other, _)| other == key);
        if known.is_some_and(|known| {
            known.len() == standing.len() && standing.iter().all(|(key, _)| has(known, key))
        }) {
            return;
        }
        let known = known.map_or(&[][..], Vec::as_slice);
        standing
            .iter()
            .filter(|(key, _)| !has(known, key))
            .for_each(|(_, message)| tracing::error!("{message}"));
        known
            .iter()
            .filter(|(key, _)| !has(&standing, key))
            .for_each(|(_, message)| tracing::info!("no longer so: {message}"));
        let shared = &self.settings.shared;
        if let Err(error) =
            shared.store.write(|db| requests::keep_alerts(db, scope, org, &standing, shared.clock.now()))
        {
            tracing::error!("{error:#}");
        }
        self.complaints.insert(scope.to_string(), standing);
    }

    fn take_call(&mut self, (request, sender): Call) {
        let mut ticket = Ticket::new(sender);
        match request {
            Request::Tick { org } => match self.settings.chosen(org.as_deref()) {
                Ok(contexts) => contexts.into_iter().map(|context| &context.org().name).for_each(|org| {
                    ticket.add(Turn::Org(org.clone()));
                    self.lookouts.entry(org.clone()).or_insert_with(Lookout::new).must_query = true;
                }),
                Err(problem) => ticket.complain(Code::BadInput, &problem.to_string()),
            },
        }
        self.tickets.push(ticket);
    }

    fn take_signal(&mut self, asked: Asked) {
        let Asked::Stop = asked else { return };
        self.stop_signals += 1;
        if self.stop_signals > 1 {
            self.live.values().for_each(|live| live.control.stop(Stop::Shutdown));
        } else if !self.live.is_empty() {
            tracing::info!("stopping after the current run; a second signal interrupts it");
        }
    }

    fn answer_tickets(&mut self) {
        let (lookouts, is_stopping) = (&self.lookouts, self.stop_signals > 0);
        let is_open = |turn: &Turn| match turn {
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
            let unsent = self.settings.shared.store.read(|db| queue::pending(db, org)).unwrap_or_default();
            if let Some(error) = unsent.iter().find_map(|item| item.error.as_ref()) {
                let complaint = format!(
                    "{org}: {} still to send: {error}",
                    crate::text::words::count(unsent.len(), "write")
                );
                tracing::warn!("{complaint}");
                ticket.complain(Code::Failed, &complaint);
            }
        }
    }
}
