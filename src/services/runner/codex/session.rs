//! A live `codex app-server` with one thread.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::ending;
use super::launch::{self, Setup};
use super::message::{self, Message};
use super::powers::Powers;
use super::requests::{self, Answered};
use super::tracker::Tracker;
use crate::base::mcp::{self, Tools};
use crate::base::process::socket;
use crate::base::text::secrets;
use crate::model::{Ending, Fault, Provider};
use crate::services::runner::child::{self, Child, STOP_WAIT};
use crate::services::runner::gate::Gatekeeper;
use crate::services::runner::{Image, Launch, Progress, RunnerEvent, Session};

/// The CLI is silent while it waits for the worker's answer, and that is no stall.
const HEARTBEAT: Duration = Duration::from_secs(30);

/// A message for the model that has no receipt yet.
struct Outgoing {
    receipt: String,
    input: Vec<Value>,
    /// It was given to the turn that is under way.
    is_offered: bool,
}

pub struct CodexSession {
    pub(super) child: Child<Message>,
    pub(super) tracker: Tracker,
    powers: Arc<Powers>,
    /// Taken by `preflight`.
    setup: Option<Setup>,
    transcripts: PathBuf,
    last_request: u64,
    /// The request that started the turn, until that turn ends.
    turn_request: Option<u64>,
    is_interrupted: bool,
    outgoing: VecDeque<Outgoing>,
    answers: JoinSet<Answered>,
}

impl CodexSession {
    pub fn start(
        launch: &Launch,
        tools: Arc<dyn Tools>,
        gate: Option<Arc<dyn Gatekeeper>>,
    ) -> anyhow::Result<CodexSession> {
        let codex = &launch.config.codex;
        let advise = |error| anyhow::anyhow!("{error}; install Codex, or set `codex.bin`");
        let command = launch::command(launch)?;
        command.program().map_err(advise)?;
        let listener = socket::listen(&launch.folder.socket())?;
        let powers = Arc::new(Powers::new(launch, tools, gate, &codex.home, codex.network)?);
        let setup = Setup::new(launch, &powers)?;
        let mut child =
            Child::start(&powers.confine(command)?, &launch.folder, message::parse).map_err(advise)?;
        child.run_beside(mcp::serve_socket(listener, powers.tools()));
        Ok(CodexSession {
            child,
            tracker: Tracker::new(&launch.known.totals, launch.settings.max_turns.into()),
            powers,
            setup: Some(setup),
            transcripts: codex.home.join("sessions"),
            last_request: 0,
            turn_request: None,
            is_interrupted: false,
            outgoing: VecDeque::new(),
            answers: JoinSet::new(),
        })
    }

    pub(super) fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_request += 1;
        self.child.write(json!({"id": self.last_request, "method": method, "params": params}));
        self.last_request
    }

    /// `None` if the CLI has gone.
    pub(super) async fn reply_to(&mut self, request: u64) -> Option<Result<Value, String>> {
        loop {
            let message = self.child.next().await?;
            self.tracker.take(&message);
            match message {
                Message::Reply { id, outcome } if id == request => return Some(outcome),
                Message::Request { id, method, params } => {
                    let answer = requests::answer(self.powers.clone(), id, method, params).await;
                    self.reply(answer);
                }
                _ => {}
            }
        }
    }

    pub(super) async fn ending_at_exit(&mut self) -> Ending {
        let exit = self.child.exit().await;
        child::early_exit(Provider::Codex, &self.tracker.progress, exit, &self.child.stderr_text())
    }

    fn take(&mut self, message: Message) -> Option<RunnerEvent> {
        let mut event = self.tracker.take(&message);
        match message {
            Message::Notification { method, params } => self.powers.observe(&method, &params),
            Message::Request { id, method, params } if !self.is_interrupted => {
                self.answers.spawn(requests::answer(self.powers.clone(), id, method, params));
            }
            Message::Reply { id, outcome: Err(cause) } if Some(id) == self.turn_request => {
                event = Some(RunnerEvent::TurnEnded(ending::of_refusal("turn/start", &cause)));
            }
            Message::Request { .. } | Message::Reply { .. } => {}
        }
        match &event {
            Some(RunnerEvent::Receipt(receipt)) => {
                self.outgoing.retain(|message| message.receipt != *receipt)
            }
            Some(RunnerEvent::TurnEnded(ending)) => self.end_turn(ending),
            _ if self.tracker.is_at_turn_limit => self.interrupt(),
            _ => self.deliver(),
        }
        event
    }

    fn end_turn(&mut self, ending: &Ending) {
        (self.turn_request, self.is_interrupted) = (None, false);
        self.answers.abort_all();
        self.outgoing.retain(|_| *ending == Ending::Finished);
        self.outgoing.iter_mut().for_each(|message| message.is_offered = false);
        self.deliver();
    }

    /// Starts a turn, or steers the one under way. That waits for a tool call, since it would discard an answer.
    fn deliver(&mut self) {
        let is_idle = self.turn_request.is_none();
        if self.is_interrupted || !(is_idle || self.tracker.progress.is_in_tool_call()) {
            return;
        }
        while let Some(message) = self.outgoing.iter_mut().find(|message| !message.is_offered) {
            message.is_offered = true;
            let mut params = json!({"clientUserMessageId": message.receipt, "input": message.input});
            if is_idle {
                params["threadId"] = self.id().into();
                self.tracker.progress.ending = None;
                self.turn_request = Some(self.request("turn/start", params));
                return;
            }
            self.steer(params);
        }
    }

    /// The CLI refuses this if the turn has just ended. A message then has no receipt, and starts the next turn.
    fn steer(&mut self, mut params: Value) {
        (params["threadId"], params["expectedTurnId"]) = (self.id().into(), self.tracker.turn.clone().into());
        self.request("turn/steer", params);
    }

    fn interrupt(&mut self) {
        if self.tracker.turn.is_some() && !std::mem::replace(&mut self.is_interrupted, true) {
            self.request("turn/interrupt", json!({"threadId": self.id(), "turnId": self.tracker.turn}));
        }
    }

    fn reply(&mut self, answer: Answered) {
        for denial in answer.denial.into_iter().chain(self.powers.take_denials()) {
            self.tracker.progress.note_denial(denial);
        }
        if let Some(reason) = answer.reason {
            self.steer(json!({"input": [{"type": "text", "text": secrets::mask(&reason)}]}));
        }
        self.child.write(answer.reply);
    }
}

#[async_trait]
impl Session for CodexSession {
    async fn preflight(&mut self) -> Result<(), Ending> {
        match self.setup.take() {
            Some(setup) => self.prepare(setup).await,
            None => Ok(()),
        }
    }

    fn id(&self) -> String {
        self.tracker.thread.clone().unwrap_or_default()
    }

    fn transcripts(&self) -> Option<PathBuf> {
        Some(self.transcripts.clone())
    }

    fn send(&mut self, receipt: &str, text: &str, images: &[Image]) {
        let images = images
            .iter()
            .map(|image| json!({"type": "image", "url": format!("data:{};base64,{}", image.media_type, image.base64)}));
        let input = images.chain([json!({"type": "text", "text": text})]).collect();
        self.outgoing.push_back(Outgoing { receipt: receipt.into(), input, is_offered: false });
        self.deliver();
    }

    async fn next(&mut self) -> RunnerEvent {
        loop {
            let is_answering = !self.answers.is_empty();
            tokio::select! {
                Some(answer) = self.answers.join_next() => match answer {
                    Ok(answer) => {
                        self.reply(answer);
                        return RunnerEvent::Progress;
                    }
                    Err(error) if error.is_cancelled() => {}
                    Err(error) => return RunnerEvent::Exited(Ending::fault(Fault::Worker, error)),
                },
                message = self.child.next() => match message.map(|message| self.take(message)) {
                    Some(Some(event)) => return event,
                    Some(None) => {}
                    None => return RunnerEvent::Exited(self.ending_at_exit().await),
                },
                () = sleep(HEARTBEAT), if is_answering => return RunnerEvent::Progress,
            }
        }
    }

    fn progress(&self) -> &Progress {
        &self.tracker.progress
    }

    /// Only an interrupt makes the CLI count the last answer. SIGINT would leave its commands running.
    async fn close(mut self: Box<Self>) -> Progress {
        self.answers.abort_all();
        self.outgoing.clear();
        if !self.child.has_exited() {
            self.interrupt();
            let _ = timeout(STOP_WAIT, async {
                while self.tracker.turn.is_some()
                    && let Some(message) = self.child.next().await
                {
                    self.tracker.take(&message);
                }
            })
            .await;
        }
        self.child.stop(&[Signal::SIGTERM], |message| drop(self.tracker.take(&message))).await;
        self.powers.take_denials().into_iter().for_each(|denial| self.tracker.progress.note_denial(denial));
        self.tracker.progress
    }
}
