//! A live `claude -p`, with stream-json both ways.

use std::collections::VecDeque;
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use super::event::Event;
use super::hook::{Gatekeeper, Hooked};
use super::stream_file::StreamFile;
use super::{Launch, Record, billing};
use crate::base::mcp::{self, Tools};
use crate::base::process::socket::{self, Line, Lines};
use crate::base::process::{Exit, Group};
use crate::base::text::cut::{self, HeadAndTail};
use crate::base::text::{secrets, words};
use crate::model::{Ending, Fault};
use crate::store::folder::RunFolder;

const LINE_LIMIT: usize = 16 << 20;
const STDERR_LIMIT: usize = 256 << 10;
/// Covers MCP servers that take their full 30 s to connect.
const PREFLIGHT_LIMIT: Duration = Duration::from_secs(90);
/// For each polite way to stop: the interrupt request, the end of its input, and each signal.
const PATIENCE: Duration = Duration::from_secs(3);
/// A descendant can hold the pipes open after the CLI has gone.
const DRAIN: Duration = Duration::from_millis(300);

pub struct Session {
    group: Group,
    exit: Option<(Exit, Instant)>,
    stdin: Option<mpsc::UnboundedSender<Value>>,
    stdout: Lines<BufReader<ChildStdout>>,
    stderr: Arc<Mutex<HeadAndTail>>,
    unread: VecDeque<Event>,
    stream: StreamFile,
    folder: RunFolder,
    pinned: std::collections::BTreeMap<String, String>,
    /// `None` without an approval gate.
    hooked: Option<Arc<Hooked>>,
    is_in_turn: bool,
    /// Ended when the session is dropped.
    helpers: JoinSet<()>,
    pub record: Record,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

pub enum Heard {
    /// The message with this id is now part of the conversation.
    Receipt(String),
    Progress,
    /// A result in which the model was not asked; the real one may follow.
    Hollow,
    TurnEnded(Ending),
    Exited(Ending),
}

impl Session {
    pub fn start(
        launch: &Launch,
        tools: Arc<dyn Tools>,
        keeper: Option<Arc<dyn Gatekeeper>>,
    ) -> Result<Session, Ending> {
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
        let hooked = Hooked::new(tools, keeper);
        helpers.spawn(mcp::serve_socket(listener, hooked.clone()));
        Ok(Session {
            group,
            exit: None,
            stdin: Some(sender),
            stdout: Lines::new(BufReader::new(stdout), LINE_LIMIT),
            stderr: kept,
            unread: VecDeque::new(),
            stream: StreamFile::create(&launch.folder.events()),
            folder: launch.folder.clone(),
            pinned: command.pinned,
            hooked: launch.settings.approval.is_on().then_some(hooked),
            is_in_turn: false,
            helpers,
            record: Record::default(),
        })
    }

    /// Asks the CLI whom it would bill, and whether it runs the gate's hooks. No request reaches the API.
    pub async fn preflight(&mut self) -> Result<(), Ending> {
        let mut answers = [
            ("initialize", None),
            ("get_settings", None),
            ("mcp_status", self.hooked.is_none().then_some(Value::Null)),
        ];
        answers.iter().filter(|(_, answer)| answer.is_none()).for_each(|(request, _)| self.request(request));
        let deadline = Instant::now() + PREFLIGHT_LIMIT;
        while answers.iter().any(|(_, answer)| answer.is_none()) {
            match tokio::time::timeout_at(deadline, self.next_event()).await {
                Ok(Some(Event::Control { id, answer })) => {
                    answers
                        .iter_mut()
                        .filter(|(request, _)| *request == id)
                        .for_each(|(_, slot)| *slot = Some(answer.clone()));
                }
                Ok(Some(Event::Result(result))) if !result.is_hollow() => return Err(self.ending().await),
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
        hooked.verify(&settings, &servers).await.map_err(|cause| Ending::fault(Fault::CliStart, cause))
    }

    /// `id` is a UUID, which comes back as a receipt. The text is never read as a command or an `@path`.
    pub fn say(&mut self, id: &str, text: &str, images: &[Image]) {
        let blocks = images.iter().map(|image| json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}}));
        let text = if images.is_empty() {
            json!(text)
        } else {
            blocks.chain([json!({"type": "text", "text": text})]).collect()
        };
        (self.is_in_turn, self.record.ending) = (true, None);
        self.send(json!({"type": "user", "uuid": id, "client_composed": true, "message": {"role": "user", "content": text}}));
    }

    /// Safe to cancel.
    pub async fn hear(&mut self) -> Heard {
        match self.next_event().await {
            Some(Event::Receipt { id }) => {
                self.is_in_turn = true;
                Heard::Receipt(id)
            }
            Some(Event::Result(result)) if result.is_hollow() => Heard::Hollow,
            Some(Event::Result(_)) => {
                self.is_in_turn = false;
                Heard::TurnEnded(self.ending().await)
            }
            Some(_) => Heard::Progress,
            None => Heard::Exited(self.ending().await),
        }
    }

    /// Asks before it signals: only the interrupt request makes the CLI report its cost under every wrapper.
    /// The flag says that the CLI saved its totals, so that a resume will count on from them.
    pub async fn close(mut self) -> (Record, bool) {
        if self.is_in_turn && self.exit.is_none() {
            self.request("interrupt");
            let _ = timeout(PATIENCE, async {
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
            if let Ok(status) = timeout(PATIENCE, leave).await {
                self.exit = status.ok().map(|status| (status.into(), Instant::now()));
                break;
            }
        }
        self.helpers.abort_all();
        if let Err(error) = std::fs::write(self.folder.stderr(), self.stderr_text()) {
            tracing::warn!("cannot write {}: {error}", self.folder.stderr().display());
        }
        let saved_totals = matches!(self.exit, Some((Exit::Code(code), _)) if code != 137);
        (self.record, saved_totals)
    }

    fn request(&self, subtype: &str) {
        self.send(json!({"type": "control_request", "request_id": subtype, "request": {"subtype": subtype}}));
    }

    /// A CLI that has gone shows on its output.
    fn send(&self, message: Value) {
        let _ = self.stdin.as_ref().map(|stdin| stdin.send(message));
    }

    async fn next_event(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.unread.pop_front() {
                self.record.take(&event);
                return Some(event);
            }
            let drained = self.exit.map(|(_, at)| at + DRAIN);
            tokio::select! {
                biased;
                line = self.stdout.next() => match line? {
                    Line::Whole(line) => {
                        let events = Event::parse(&line);
                        self.stream.keep(&line, &events);
                        self.unread.extend(events);
                    }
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

    async fn ending(&mut self) -> Ending {
        if let Some(ending) = &self.record.ending {
            return ending.clone();
        }
        let exit = timeout(PATIENCE, self.group.child.wait()).await.ok().and_then(Result::ok).map(Exit::from);
        // Lets the last of its error output in.
        tokio::time::sleep(Duration::from_millis(20)).await;
        ending_without_result(&self.record, exit, &self.stderr_text())
    }

    fn stderr_text(&self) -> String {
        secrets::mask(&self.stderr.lock().unwrap_or_else(PoisonError::into_inner).text())
    }
}

pub(super) fn ending_without_result(record: &Record, exit: Option<Exit>, stderr: &str) -> Ending {
    if stderr.contains("No conversation found") || stderr.contains("Failed to resume") {
        return Ending::SessionLost;
    }
    let kind = if record.model.is_some() || record.worked { Fault::CliCrash } else { Fault::CliStart };
    let how = exit.map_or("closed its output".into(), |exit| exit.to_string());
    let said = stderr
        .lines()
        .rfind(|line| !line.trim().is_empty())
        .map(|line| format!(": {}", cut::line(line, 300)));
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
        kept.lock().unwrap_or_else(PoisonError::into_inner).push(&chunk[..length]);
    }
}
