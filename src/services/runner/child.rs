//! A runner's live CLI, which reads and writes one JSON message a line.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::Signal;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep_until, timeout};

use super::Progress;
use super::stream_file::{Stored, StreamFile};
use crate::base::blocking;
use crate::base::process::socket::{Line, Lines};
use crate::base::process::{Exit, Group, Spawn};
use crate::base::text::cut::{self, HeadAndTail};
use crate::base::text::{secrets, words};
use crate::model::{Ending, Fault, Provider};
use crate::store::folder::RunFolder;

const LINE_LIMIT: usize = 16 << 20;
const STDERR_LIMIT: usize = 256 << 10;
/// How long each way to stop the CLI gets: the interrupt request, the end of its input, and each signal.
pub const STOP_WAIT: Duration = Duration::from_secs(3);
/// A descendant can hold the pipes open after the CLI has gone.
const DRAIN: Duration = Duration::from_millis(300);

pub struct ParsedLine<E> {
    pub events: Vec<E>,
    pub stored: Stored,
}

pub struct Child<E> {
    group: Group,
    exit: Option<(Exit, Instant)>,
    stdin: Option<mpsc::UnboundedSender<Value>>,
    stdout: Lines<BufReader<ChildStdout>>,
    stderr: Arc<Mutex<HeadAndTail>>,
    stderr_file: PathBuf,
    parse: fn(&[u8]) -> ParsedLine<E>,
    /// The line being parsed. It is kept here so that a cancelled wait does not lose it.
    parsing: Option<JoinHandle<ParsedLine<E>>>,
    unread: VecDeque<E>,
    stream: StreamFile,
    /// Ended when the child is dropped.
    helpers: JoinSet<()>,
}

impl<E: Send + 'static> Child<E> {
    pub fn start(spawn: &Spawn, folder: &RunFolder, parse: fn(&[u8]) -> ParsedLine<E>) -> io::Result<Self> {
        let mut group = spawn.start(Stdio::piped(), Stdio::piped(), Stdio::piped())?;
        let child = &mut group.child;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("the program has no pipes"));
        };
        let (sender, messages) = mpsc::unbounded_channel();
        let kept = Arc::new(Mutex::new(HeadAndTail::new(STDERR_LIMIT)));
        let mut helpers = JoinSet::new();
        helpers.spawn(feed(stdin, messages));
        helpers.spawn(collect(stderr, kept.clone()));
        Ok(Child {
            group,
            exit: None,
            stdin: Some(sender),
            stdout: Lines::new(BufReader::new(stdout), LINE_LIMIT),
            stderr: kept,
            stderr_file: folder.stderr(),
            parse,
            parsing: None,
            unread: VecDeque::new(),
            stream: StreamFile::create(&folder.events()),
            helpers,
        })
    }

    /// Runs a task until the child is stopped.
    pub fn run_beside(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.helpers.spawn(task);
    }

    /// Ignores a failure, because an exit is detected on the CLI's output.
    pub fn write(&self, message: Value) {
        let _ = self.stdin.as_ref().map(|stdin| stdin.send(message));
    }

    /// `None` when its output has ended. Safe to cancel.
    pub async fn next(&mut self) -> Option<E> {
        loop {
            if let Some(event) = self.unread.pop_front() {
                return Some(event);
            }
            if let Some(parsing) = &mut self.parsing {
                let parsed = parsing.await;
                self.parsing = None;
                parsed.into_iter().for_each(|line| self.take_line(line));
                continue;
            }
            let (drained, parse) = (self.exit.map(|(_, at)| at + DRAIN), self.parse);
            tokio::select! {
                biased;
                line = self.stdout.next() => match line? {
                    Line::Whole(line) if line.len() < blocking::LARGE => self.take_line(parse(&line)),
                    Line::Whole(line) => self.parsing = Some(spawn_blocking(move || parse(&line))),
                    Line::TooLong(length) => {
                        self.stream.note(&format!("a line of {} was skipped", words::bytes(length)));
                        // It still shows that the CLI is alive, as a message of no known kind does.
                        self.unread.extend(parse(b"{}").events);
                    }
                },
                status = self.group.child.wait(), if drained.is_none() => {
                    self.exit = Some((status.map_or(Exit::Signal(0), Exit::from), Instant::now()));
                }
                () = sleep_until(drained.unwrap_or_else(Instant::now)), if drained.is_some() => return None,
            }
        }
    }

    fn take_line(&mut self, line: ParsedLine<E>) {
        self.stream.keep(&line.stored);
        self.unread.extend(line.events);
    }

    pub fn has_exited(&self) -> bool {
        self.exit.is_some()
    }

    /// For a CLI whose output has ended. `None` if it lives on.
    pub async fn exit(&mut self) -> Option<Exit> {
        let status = timeout(STOP_WAIT, self.group.child.wait()).await.ok().and_then(Result::ok);
        // Gives the rest of its error output time to arrive.
        tokio::time::sleep(Duration::from_millis(20)).await;
        status.map(Exit::from)
    }

    pub fn stderr_text(&self) -> String {
        secrets::mask(&self.stderr.lock().text())
    }

    /// Ends its input, then tries each signal, then kills it. `take` gets its last events.
    pub async fn stop(&mut self, signals: &[Signal], mut take: impl FnMut(E)) -> Option<Exit> {
        self.stdin = None;
        let mut steps = vec![None];
        steps.extend(signals.iter().copied().chain([Signal::SIGKILL]).map(Some));
        for signal in steps {
            signal.into_iter().for_each(|signal| self.group.signal(signal));
            let leave = async {
                while let Some(event) = self.next().await {
                    take(event);
                }
                self.group.child.wait().await
            };
            if let Ok(status) = timeout(STOP_WAIT, leave).await {
                self.exit = status.ok().map(|status| (status.into(), Instant::now()));
                break;
            }
        }
        self.helpers.abort_all();
        if let Err(error) = std::fs::write(&self.stderr_file, self.stderr_text()) {
            tracing::warn!("cannot write {}: {error}", self.stderr_file.display());
        }
        self.exit.map(|(exit, _)| exit)
    }
}

/// The ending of a CLI that left without a result.
pub fn early_exit(runner: Provider, progress: &Progress, exit: Option<Exit>, stderr: &str) -> Ending {
    let kind = if progress.model.is_some() || progress.worked { Fault::CliCrash } else { Fault::CliStart };
    let how = exit.map_or("closed its output".into(), |exit| exit.to_string());
    let said = cut::last_line(stderr).map(|line| format!(": {line}"));
    Ending::fault(kind, format!("{} {how} without a result{}", runner.program(), said.unwrap_or_default()))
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
