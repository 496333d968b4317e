//! A live `claude -p`, with stream-json both ways.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use nix::sys::signal::Signal;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep_until, timeout};

use super::ending::SESSION_LOST;
use super::event::Event;
use super::hook::ToolsWithHooks;
use super::stream_file::{ParsedLine, StreamFile};
use super::{billing, saved_cost, transcript};
use crate::base::blocking;
use crate::base::clock::awake;
use crate::base::mcp::{self, Tools};
use crate::base::process::socket::{self, Line, Lines};
use crate::base::process::{Exit, Group};
use crate::base::text::cut::{self, HeadAndTail};
use crate::base::text::{secrets, words};
use crate::model::{Ending, Fault, SessionState};
use crate::services::runner::gate::Gatekeeper;
use crate::services::runner::{Image, Launch, Progress, RunnerEvent, Session};
use crate::store::folder::RunFolder;

const LINE_LIMIT: usize = 16 << 20;
const STDERR_LIMIT: usize = 256 << 10;
/// Covers MCP servers that take their full 30 s to connect.
const PREFLIGHT_LIMIT: Duration = Duration::from_secs(90);
/// How long each way to stop the CLI gets: the interrupt request, the end of its input, and each signal.
const STOP_WAIT: Duration = Duration::from_secs(3);
/// A descendant can hold the pipes open after the CLI has gone.
const DRAIN: Duration = Duration::from_millis(300);

pub struct ClaudeSession {
    group: Group,
    exit: Option<(Exit, Instant)>,
    stdin: Option<mpsc::UnboundedSender<Value>>,
    stdout: Lines<BufReader<ChildStdout>>,
    stderr: Arc<Mutex<HeadAndTail>>,
    unread: VecDeque<Event>,
    /// The line being parsed. It is kept here so that a cancelled wait does not lose it.
    parsing: Option<JoinHandle<ParsedLine>>,
    stream: StreamFile,
    folder: RunFolder,
    pinned: std::collections::BTreeMap<String, String>,
    /// `None` without a gate.
    hooked: Option<Arc<ToolsWithHooks>>,
    is_in_turn: bool,
    /// Ended when the session is dropped.
    helpers: JoinSet<()>,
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
        let started = command.spawn.start(Stdio::piped(), Stdio::piped(), Stdio::piped());
        let mut group = started
            .map_err(|error| cannot_start(&format!("{error}; install Claude Code, or set `claude.bin`")))?;
        let child = &mut group.child;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(cannot_start(&"Claude Code has no pipes"));
        };
        let (sender, messages) = mpsc::unbounded_channel();
        let kept = Arc::new(Mutex::new(HeadAndTail::new(STDERR_LIMIT)));
        let mut helpers = JoinSet::new();
        helpers.spawn(feed(stdin, messages));
        helpers.spawn(collect(stderr, kept.clone()));
        let hooked = ToolsWithHooks::new(tools, gate);
        helpers.spawn(mcp::serve_socket(listener, hooked.clone()));
        Ok(ClaudeSession {
            group,
            exit: None,
            stdin: Some(sender),
            stdout: Lines::new(BufReader::new(stdout), LINE_LIMIT),
            stderr: kept,
            unread: VecDeque::new(),
            parsing: None,
            stream: StreamFile::create(&launch.folder.events()),
            folder: launch.folder.clone(),
            pinned: command.pinned,
            hooked: launch.settings.is_gated().then_some(hooked),
            is_in_turn: false,
            helpers,
            id: launch.session_id.clone(),
            known: SessionState {
                transcripts: Some(transcript::folder(&launch.vars)),
                ..launch.known.clone()
            },
            progress: Progress::default(),
        })
    }

    fn request(&self, subtype: &str) {
        self.write(
            json!({"type": "control_request", "request_id": subtype, "request": {"subtype": subtype}}),
        );
    }

    /// Ignores a failure, because an exit is detected on the CLI's output.
    fn write(&self, message: Value) {
        let _ = self.stdin.as_ref().map(|stdin| stdin.send(message));
    }

    async fn next_event(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.unread.pop_front() {
                self.progress.take(&event);
                return Some(event);
            }
            if let Some(parsing) = &mut self.parsing {
                let parsed = parsing.await;
                self.parsing = None;
                parsed.into_iter().for_each(|line| self.take_line(line));
                continue;
            }
            let drained = self.exit.map(|(_, at)| at + DRAIN);
            tokio::select! {
                biased;
                line = self.stdout.next() => match line? {
                    Line::Whole(line) if line.len() < blocking::LARGE => self.take_line(ParsedLine::of(&line)),
                    Line::Whole(line) => self.parsing = Some(spawn_blocking(move || ParsedLine::of(&line))),
                    Line::TooLong(length) => {
                        self.stream.note(&format!("a line of {} was skipped", words::bytes(length)));
                        self.unread.push_back(Event::Other);
                    }
                },
                status = self.group.child.wait(), if drained.is_none() => {
                    self.exit = Some((status.map_or(Exit::Signal(0), Exit::from), Instant::now()));
                }
                () = sleep_until(drained.unwrap_or_else(Instant::now)), if drained.is_some() => return None,
            }
        }
    }

    fn take_line(&mut self, line: ParsedLine) {
        self.stream.keep(&line);
        self.unread.extend(line.events);
    }

    async fn ending(&mut self) -> Ending {
        if let Some(ending) = &self.progress.ending {
            return ending.clone();
        }
        let exit =
            timeout(STOP_WAIT, self.group.child.wait()).await.ok().and_then(Result::ok).map(Exit::from);
        // Gives the rest of its error output time to arrive.
        tokio::time::sleep(Duration::from_millis(20)).await;
        ending_without_result(&self.progress, exit, &self.stderr_text())
    }

    fn stderr_text(&self) -> String {
        secrets::mask(&self.stderr.lock().text())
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
                        .for_each(|(_, slot)| *slot = Some(answer.clone()));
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
        self.write(json!({"type": "user", "uuid": id, "client_composed": true, "message": {"role": "user", "content": text}}));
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
        if self.is_in_turn && self.exit.is_none() {
            self.request("interrupt");
            let _ = timeout(STOP_WAIT, async {
                while !matches!(self.next_event().await, None | Some(Event::Result(_))) {}
            })
            .await;
        }
        self.stdin = None;
        for signal in [None, Some(Signal::SIGINT), Some(Signal::SIGTERM), Some(Signal::SIGKILL)] {
            signal.into_iter().for_each(|signal| self.group.signal(signal));
            let leave = async {
                while self.next_event().await.is_some() {}
                self.group.child.wait().await
            };
            if let Ok(status) = timeout(STOP_WAIT, leave).await {
                self.exit = status.ok().map(|status| (status.into(), Instant::now()));
                break;
            }
        }
        self.helpers.abort_all();
        if let Err(error) = std::fs::write(self.folder.stderr(), self.stderr_text()) {
            tracing::warn!("cannot write {}: {error}", self.folder.stderr().display());
        }
        self.progress.are_totals_saved = matches!(self.exit, Some((Exit::Code(code), _)) if code != 137);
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
    let kind = if progress.model.is_some() || progress.worked { Fault::CliCrash } else { Fault::CliStart };
    let how = exit.map_or("closed its output".into(), |exit| exit.to_string());
    let said = cut::last_line(stderr).map(|line| format!(": {line}"));
    Ending::fault(kind, format!("Claude Code {how} without a result{}", said.unwrap_or_default()))
}

async fn feed(mut stdin: ChildStdin, mut messages: mpsc::UnboundedReceiver<Value>) {
    while let Some(message) = messages.recv().await {
        if stdin.write_all(format!("{message}\n").as_bytes()).await.is_err() {
            return;
        }
    }
}

async fn collect(mut stderr: ChildStderr, kept: Arc<Mutex<HeadAndTail>>) {
    let mut chunk = vec![0; 8192];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        kept.lock().push(&chunk[..length]);
    }
}
