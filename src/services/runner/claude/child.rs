//! A live `claude -p`, with stream-json both ways.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::ending::SESSION_LOST;
use super::event::Event;
use super::hook::ToolsWithHooks;
use super::{billing, saved_cost, stream_file, transcript};
use crate::base::clock::awake;
use crate::base::mcp::{self, Tools};
use crate::base::process::{Exit, socket};
use crate::model::{Ending, Fault, Provider, SessionState};
use crate::services::runner::child::{self, Child, STOP_WAIT};
use crate::services::runner::gate::Gatekeeper;
use crate::services::runner::{Image, Launch, Progress, RunnerEvent, Session};
use crate::store::folder::RunFolder;

/// Covers MCP servers that take their full 30 s to connect.
const PREFLIGHT_LIMIT: Duration = Duration::from_secs(90);

pub struct ClaudeSession {
    child: Child<Event>,
    folder: RunFolder,
    pinned: std::collections::BTreeMap<String, String>,
    /// `None` without a gate.
    hooked: Option<Arc<ToolsWithHooks>>,
    is_in_turn: bool,
    id: String,
    known: SessionState,
    progress: Progress,
}

impl ClaudeSession {
    pub fn start(
        launch: &Launch,
        tools: Arc<dyn Tools>,
        gate: Option<Arc<dyn Gatekeeper>>,
    ) -> Result<ClaudeSession, Ending> {
        let cannot_start = |error: &dyn std::fmt::Display| Ending::fault(Fault::CliStart, error);
        let command = launch.command().map_err(|error| cannot_start(&format!("{error:#}")))?;
        let listener = socket::listen(&launch.folder.socket()).map_err(|error| cannot_start(&error))?;
        let mut child = Child::start(&command.spawn, &launch.folder, stream_file::parse)
            .map_err(|error| cannot_start(&format!("{error}; install Claude Code, or set `claude.bin`")))?;
        let hooked = ToolsWithHooks::new(tools, gate);
        child.run_beside(mcp::serve_socket(listener, hooked.clone()));
        Ok(ClaudeSession {
            child,
            folder: launch.folder.clone(),
            pinned: command.pinned,
            hooked: launch.settings.is_gated().then_some(hooked),
            is_in_turn: false,
            id: launch.session_id.clone(),
            known: SessionState {
                transcripts: Some(transcript::folder(&launch.vars)),
                ..launch.known.clone()
            },
            progress: Progress::default(),
        })
    }

    fn request(&self, subtype: &str) {
        self.child.write(
            json!({"type": "control_request", "request_id": subtype, "request": {"subtype": subtype}}),
        );
    }

    async fn next_event(&mut self) -> Option<Event> {
        let event = self.child.next().await?;
        self.progress.take(&event);
        Some(event)
    }

    async fn ending(&mut self) -> Ending {
        if let Some(ending) = &self.progress.ending {
            return ending.clone();
        }
        let exit = self.child.exit().await;
        ending_without_result(&self.progress, exit, &self.child.stderr_text())
    }
}

#[async_trait]
impl Session for ClaudeSession {
    /// Asks the CLI whom it would bill, and whether it runs the gate's hooks. No request reaches the API.
    async fn preflight(&mut self) -> Result<(), Ending> {
        let mut answers = [
            ("initialize", None),
            ("get_settings", None),
            ("mcp_status", self.hooked.is_none().then_some(Value::Null)),
        ];
        answers.iter().filter(|(_, answer)| answer.is_none()).for_each(|(request, _)| self.request(request));
        let deadline = awake::Instant::now() + PREFLIGHT_LIMIT;
        while answers.iter().any(|(_, answer)| answer.is_none()) {
            match awake::timeout_at(deadline, self.next_event()).await.ok_or(()) {
                Ok(Some(Event::Control { id, answer })) => {
                    answers
                        .iter_mut()
                        .filter(|(request, _)| *request == id)
                        .for_each(|(_, kept)| *kept = Some(answer.clone()));
                }
                Ok(Some(Event::Result(result))) if !result.is_empty_result() => {
                    return Err(self.ending().await);
                }
                Ok(Some(_)) => {}
                Ok(None) => return Err(self.ending().await),
                Err(_) => {
                    return Err(Ending::fault(Fault::CliStart, "Claude Code did not answer at its start"));
                }
            }
        }
        let [initialized, settings, servers] = answers.map(|(_, answer)| answer.unwrap_or_default());
        billing::verify(&initialized, &settings, &self.pinned)
            .map_err(|cause| Ending::Fault(Fault::Billing, cause))?;
        let Some(hooked) = &self.hooked else { return Ok(()) };
        hooked
            .verify(&self.folder.socket(), &settings, &servers)
            .await
            .map_err(|cause| Ending::fault(Fault::CliStart, cause))
    }

    fn send(&mut self, id: &str, text: &str, images: &[Image]) {
        let blocks = images.iter().map(|image| json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}}));
        let text = if images.is_empty() {
            json!(text)
        } else {
            blocks.chain([json!({"type": "text", "text": text})]).collect()
        };
        (self.is_in_turn, self.progress.ending) = (true, None);
        self.child.write(json!({"type": "user", "uuid": id, "client_composed": true, "message": {"role": "user", "content": text}}));
    }

    async fn next(&mut self) -> RunnerEvent {
        match self.next_event().await {
            Some(Event::Receipt { id }) => {
                self.is_in_turn = true;
                RunnerEvent::Receipt(id)
            }
            Some(Event::Result(result)) if result.is_empty_result() => RunnerEvent::EmptyResult,
            Some(Event::Result(_)) => {
                self.is_in_turn = false;
                RunnerEvent::TurnEnded(self.ending().await)
            }
            Some(_) => RunnerEvent::Progress,
            None => RunnerEvent::Exited(self.ending().await),
        }
    }

    /// Asks before it signals: only the interrupt request makes the CLI report its cost under every wrapper.
    async fn close(mut self: Box<Self>) -> Progress {
        if self.is_in_turn && !self.child.has_exited() {
            self.request("interrupt");
            let _ = timeout(STOP_WAIT, async {
                while !matches!(self.next_event().await, None | Some(Event::Result(_))) {}
            })
            .await;
        }
        let signals = [Signal::SIGINT, Signal::SIGTERM];
        let exit = self.child.stop(&signals, |event| self.progress.take(&event)).await;
        self.progress.are_totals_saved = matches!(exit, Some(Exit::Code(code)) if code != 137);
        if !self.progress.are_totals_saved || self.progress.ending.is_none() {
            saved_cost::complete(&mut self.progress, &self.id, &self.known).await;
        }
        self.progress
    }

    fn id(&self) -> String {
        self.id.clone()
    }

    fn transcripts(&self) -> Option<PathBuf> {
        self.known.transcripts.clone()
    }

    fn progress(&self) -> &Progress {
        &self.progress
    }
}

pub(super) fn ending_without_result(progress: &Progress, exit: Option<Exit>, stderr: &str) -> Ending {
    if SESSION_LOST.iter().any(|words| stderr.contains(words)) {
        return Ending::SessionLost;
    }
    child::early_exit(Provider::Claude, progress, exit, stderr)
}
