//! A run's exchange with its session: the prompt, the inbox, the time limits and the cost.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::admission::shares;
use super::approval::Gate;
use super::token_limit::TokenLimit;
use super::{Caller, Context, RunHandle, ledger};
use crate::base::clock::awake::{Instant, sleep_until};
use crate::base::process::Vars;
use crate::base::text::{secrets, words};
use crate::config::environment::LOGIN_TOKEN;
use crate::config::session_settings::SessionSettings;
use crate::model::{Ending, Fault, Kind, Provider, Run};
use crate::services::memory::Query;
use crate::services::runner::{Image, Launch, RunnerEvent, Session, prompt};
use crate::store::{inbox, runs, sessions};

const CARRY_ON: &str = "This session was cut off, and is now resumed in the same working directory. \
    A tool call that was under way may have been left half done. Check the state of things, then finish the work.";
/// A long tool call shows a heartbeat only every 30 s.
const HEARTBEAT_ALLOWANCE: Duration = Duration::from_secs(90);
/// How long to wait for the real result after an empty one.
const AFTER_EMPTY_RESULT: Duration = Duration::from_secs(5);

pub struct Brief {
    pub cwd: PathBuf,
    pub vars: Vars,
    pub settings: SessionSettings,
    pub system_prompt: String,
    /// The middle part of the prompt. A resumed session gets only its inbox.
    pub body: String,
    /// What to recall for the first part.
    pub query: Query,
    pub deadline: Instant,
}

pub struct Conversation<'a> {
    context: &'a Context,
    handle: &'a RunHandle,
    session: Box<dyn Session>,
    session_id: String,

    deadline: Instant,
    stall_after: Duration,
    /// Messages that were sent and not yet confirmed, each with the inbox rows that it carries.
    unconfirmed: Vec<(String, Vec<String>)>,
    opening: Option<(String, Query)>,
    /// An agent's mailbox, and the ids of the mail delivered so far. A turn that ends well marks those as read.
    mailbox: Option<(String, Vec<String>)>,
    images: Vec<Image>,
    is_resume: bool,
    is_capped_by_budget: bool,
    budget_limit: Option<f64>,
    gives_receipts: bool,
    token_limit: TokenLimit,
    /// Another runner may have to go on with its task, and be told the same.
    keeps_messages: bool,
}

impl<'a> Conversation<'a> {
    pub async fn start(
        context: &'a Context,
        handle: &'a RunHandle,
        run: &mut Run,
        mut brief: Brief,
    ) -> Result<Self, Ending> {
        let session_id = run.session_id.clone().unwrap_or_else(sessions::new_id);
        let state = context.store().read(|db| sessions::get(db, &session_id))?;
        brief.settings.model = brief.settings.model_on(run.provider);
        run.asked_model = brief.settings.model.clone();
        run.read_only = brief.settings.read_only;
        if context.config.vars.get(LOGIN_TOKEN).is_none() {
            handle.unless_stopped(context.shared.live.stagger_session_start()).await?;
        }
        let own_limit = brief.settings.max_cost_usd;
        let budget_limit = shares::take(context, handle, run, own_limit)?;
        brief.settings.max_cost_usd = budget_limit.or(own_limit);

        let launch = Launch {
            config: &context.config,
            org: context.org(),
            folder: context.folder_of(run),
            session_id: session_id.clone(),
            known: state,
            cwd: brief.cwd,
            vars: brief.vars,
            settings: brief.settings,
            system_prompt: brief.system_prompt,
            is_watched: run.kind == Kind::Agent,
            is_guarded: run.kind == Kind::Task,
        };
        let caller = Caller { context: context.clone(), run: run.clone(), handle: handle.clone() };
        let tools = (context.shared.tools)(caller.clone());
        Ok(Conversation {
            context,
            handle,
            session: context.shared.runner(run.provider)?.start(&launch, tools, Gate::of(caller, &launch))?,
            session_id,
            deadline: brief.deadline,
            stall_after: launch.settings.stall_after,
            unconfirmed: Vec::new(),
            opening: Some((brief.body, brief.query)),
            is_capped_by_budget: budget_limit.is_some() && budget_limit != own_limit,
            budget_limit,
            mailbox: None,
            images: Vec::new(),
            is_resume: launch.known.worked,
            gives_receipts: false,
            token_limit: TokenLimit::new(launch.settings.max_tokens),
            keeps_messages: run.kind == Kind::Task && context.org().runners() != [Provider::Claude],
        })
    }

    /// Sends the prompt and the inbox, and returns when the session has answered all of it or cannot go on.
    pub async fn listen(&mut self, run: &mut Run) -> Ending {
        let (handle, deadline) = (self.handle, self.deadline);
        tokio::select! {
            biased;
            stop = handle.stopped() => Ending::Stopped(stop),
            () = sleep_until(deadline) => Ending::TimeLimit,
            ending = self.converse(run) => match ending.unwrap_or_else(|ending| ending) {
                Ending::CostLimit if self.is_capped_by_budget => Ending::BudgetSpent,
                ending => ending,
            },
        }
    }

    /// `in_prompt` is the mail that the brief's body has already.
    pub fn for_agent(&mut self, mailbox: String, in_prompt: Vec<String>, images: Vec<Image>) {
        (self.mailbox, self.images) = (Some((mailbox, in_prompt)), images);
    }

    pub fn delivered(&self) -> Vec<String> {
        self.mailbox.iter().flat_map(|(_, delivered)| delivered.clone()).collect()
    }

    /// Ends the session's program, books the run and logs its cost.
    pub async fn close(self, run: &mut Run, ending: &Ending) -> Result<()> {
        let mut progress = self.session.close().await;
        super::denials::advise(&mut progress.denials, run, &self.context.config);
        let booked =
            self.context.store().write(|db| ledger::book(db, run, &progress, ending, self.context.now()));
        shares::give_back(self.context, self.handle, run, self.budget_limit);
        ledger::log_cost(run);
        booked
    }

    async fn converse(&mut self, run: &mut Run) -> Result<Ending, Ending> {
        if let Some((body, query)) = self.opening.take() {
            let recalled = if self.is_resume { None } else { self.recall(run, &query).await };
            self.session.preflight().await?;
            self.open(run, recalled.as_deref(), body)?;
        }
        self.check_tokens(true)?;
        self.pass_on_inbox()?;
        let (mut last_event_at, mut is_empty_result) = (Instant::now(), false);
        loop {
            let silence = if is_empty_result { AFTER_EMPTY_RESULT } else { self.allowed_silence() };
            let event = tokio::select! {
                biased;
                event = self.session.next() => event,
                () = self.handle.mail().notified() => {
                    self.pass_on_inbox()?;
                    continue;
                }
                () = sleep_until(last_event_at + silence) => {
                    if let Some(exempt) = self.handle.exempt_until().filter(|exempt| *exempt > last_event_at) {
                        last_event_at = exempt;
                        continue;
                    }
                    let stalled = || Ending::fault(Fault::Stall, format!("{} was silent for {}.", run.provider.program(), words::duration(silence)));
                    return Ok(self.session.progress().ending.clone().filter(|_| is_empty_result).unwrap_or_else(stalled));
                }
            };
            last_event_at = Instant::now();
            is_empty_result = matches!(event, RunnerEvent::EmptyResult)
                || (is_empty_result && self.session.progress().ending.is_some());
            self.note_first_work(run)?;
            match event {
                RunnerEvent::Receipt(id) => {
                    self.gives_receipts = true;
                    self.confirm(|sent| sent == id)?;
                }
                RunnerEvent::TurnEnded(Ending::Finished) => {
                    let gives_receipts = self.gives_receipts;
                    self.confirm(|_| !gives_receipts)?;
                    self.pass_on_inbox()?;
                    // A message that came during the final answer still needs an answer.
                    if self.unconfirmed.is_empty() {
                        return Ok(Ending::Finished);
                    }
                    self.check_tokens(true)?;
                }
                RunnerEvent::TurnEnded(ending) | RunnerEvent::Exited(ending) => return Ok(ending),
                RunnerEvent::Progress => self.check_tokens(self.session.progress().is_in_tool_call())?,
                RunnerEvent::EmptyResult => {}
            }
        }
    }

    fn check_tokens(&mut self, goes_on: bool) -> Result<(), Ending> {
        if self.token_limit.stops(self.session.progress().tokens, goes_on) {
            Err(Ending::TokenLimit)
        } else {
            Ok(())
        }
    }

    async fn recall(&mut self, run: &mut Run, query: &Query) -> Option<String> {
        let recalled =
            self.context.shared.memory.recall(&self.context.config, self.context.org(), query, &run.id).await;
        if let Some(complaint) = recalled.memory.complaint(&run.org) {
            tracing::warn!("{}: {complaint}", run.label());
        }
        let alert =
            |db: &_| super::attention::alerts::of_memory(db, &run.org, &recalled.memory, self.context.now());
        if let Err(error) = self.context.store().write(alert) {
            tracing::error!("{error:#}");
        }
        run.memory = Some(recalled.memory);
        recalled.block
    }

    fn open(&mut self, run: &mut Run, recalled: Option<&str>, body: String) -> Result<()> {
        let (ids, mut texts) = self.unsent()?;
        let text = match self.is_resume {
            true if texts.is_empty() => CARRY_ON.to_string(),
            true => texts.join("\n\n"),
            false => {
                texts.insert(0, body);
                prompt::assemble(recalled, &texts.join("\n\n"))
            }
        };
        std::fs::write(self.context.folder_of(run).prompt(), secrets::mask(&text))?;
        run.prompted = true;
        self.context.store().write(|db| {
            sessions::update(db, &self.session_id, |session| {
                (session.established, session.provider) = (true, run.provider);
                (session.runner_id, session.transcripts) =
                    (Some(self.session.id()), self.session.transcripts());
            })?;
            runs::save(db, run)
        })?;
        self.send(ids, &text);
        Ok(())
    }

    fn pass_on_inbox(&mut self) -> Result<()> {
        let (ids, texts) = self.unsent()?;
        if !ids.is_empty() {
            self.send(ids, &texts.join("\n\n"));
        }
        Ok(())
    }

    fn unsent(&self) -> Result<(Vec<String>, Vec<String>)> {
        let recipient = self.mailbox.as_ref().map_or(&self.session_id, |(mailbox, _)| mailbox);
        let unread = self.context.store().read(|db| inbox::unread(db, recipient))?;
        let is_sent =
            |id: &String| self.unconfirmed.iter().chain(&self.mailbox).any(|(_, ids)| ids.contains(id));
        Ok(unread
            .into_iter()
            .filter(|message| !is_sent(&message.id))
            .map(|message| (message.id, message.text))
            .unzip())
    }

    fn send(&mut self, ids: Vec<String>, text: &str) {
        let receipt = sessions::new_id();
        self.session.send(&receipt, text, &std::mem::take(&mut self.images));
        self.unconfirmed.push((receipt, ids));
    }

    fn confirm(&mut self, is_confirmed: impl Fn(&str) -> bool) -> Result<()> {
        let read: Vec<_> = self
            .unconfirmed
            .extract_if(.., |(receipt, _)| is_confirmed(receipt))
            .flat_map(|(_, ids)| ids)
            .collect();
        match &mut self.mailbox {
            Some((_, delivered)) => delivered.extend(read),
            None if read.is_empty() => {}
            None => self.context.store().write(|db| {
                if self.keeps_messages {
                    let messages =
                        inbox::unread(db, &self.session_id)?.into_iter().filter(|it| read.contains(&it.id));
                    sessions::update(db, &self.session_id, |session| {
                        session.keep_messages(messages.map(|it| it.text))
                    })?;
                }
                inbox::mark_read(db, &read)
            })?,
        }
        Ok(())
    }

    /// Stored at once, so that the session gets a journal entry even after a power cut.
    fn note_first_work(&self, run: &mut Run) -> Result<()> {
        if run.worked || !self.session.progress().worked {
            return Ok(());
        }
        run.worked = true;
        self.context.store().write(|db| {
            sessions::update(db, &self.session_id, |session| session.worked = true)?;
            runs::save(db, run)
        })
    }

    fn allowed_silence(&self) -> Duration {
        let progress = self.session.progress();
        let in_tool = if progress.is_in_tool_call() { HEARTBEAT_ALLOWANCE } else { Duration::ZERO };
        self.stall_after + in_tool + progress.retry_wait.unwrap_or_default().min(Duration::from_secs(86_400))
    }
}
