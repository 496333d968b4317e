//! Runs a command to its end, within a time limit and with bounded output.

use std::fs::File;
use std::future::pending;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use std::{fmt, io};

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::Spawn;
use crate::base::clock::awake::{Instant, sleep_until};
use crate::base::text::cut::{self, HeadAndTail};
use crate::base::text::words;

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
/// A descendant can hold the pipes open long after the command has ended.
const DRAIN: Duration = Duration::from_millis(250);

/// Gets each piece of standard output with 0, and of standard error with 1.
type Watch<'a> = &'a (dyn Fn(usize, &[u8]) + Sync);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut(Duration),
    /// The caller ended it.
    Stopped,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Output {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
    /// Both streams, in the order of their arrival.
    pub both: String,
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Exit {
        status.code().map_or_else(|| Exit::Signal(status.signal().unwrap_or(0)), Exit::Code)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Exit::Code(code) => write!(f, "exited with code {code}"),
            Exit::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Exit::Stopped => f.write_str("was stopped"),
            Exit::TimedOut(limit) => write!(f, "timed out after {}", words::duration(*limit)),
        }
    }
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0)
    }

    /// How it ended and its last line of output, on one line.
    pub fn failure(&self) -> String {
        let last = cut::last_line(&self.stderr).or_else(|| cut::last_line(&self.stdout));
        last.map_or(self.exit.to_string(), |line| format!("{}: {line}", self.exit))
    }
}

impl Spawn {
    /// Keeps the first and last `keep / 2` bytes of each stream. An error means that it did not start.
    pub async fn output(&self, limit: Duration, keep: usize) -> io::Result<Output> {
        self.output_until(pending::<()>(), limit, keep).await
    }

    /// When `stop` resolves, the command is ended as at its time limit, and its output so far is returned.
    pub async fn output_until(&self, stop: impl Future, limit: Duration, keep: usize) -> io::Result<Output> {
        self.output_fed(None, stop, limit, keep).await
    }

    /// As `output_until`, with `input` on standard input.
    pub async fn output_fed(
        &self,
        input: Option<&[u8]>,
        stop: impl Future,
        limit: Duration,
        keep: usize,
    ) -> io::Result<Output> {
        self.output_watched(input, &|_, _| {}, stop, limit, keep).await
    }

    /// As `output_fed`, and `watch` sees the output as it arrives.
    pub(super) async fn output_watched(
        &self,
        input: Option<&[u8]>,
        watch: Watch<'_>,
        stop: impl Future,
        limit: Duration,
        keep: usize,
    ) -> io::Result<Output> {
        self.capture(input, Stdio::piped(), watch, stop, limit, keep).await
    }

    pub async fn output_with_input(&self, input: &[u8], limit: Duration, keep: usize) -> io::Result<Output> {
        self.capture(Some(input), Stdio::piped(), &|_, _| {}, pending::<()>(), limit, keep).await
    }

    /// Standard output goes to `file`, whole and byte for byte.
    pub async fn output_into(&self, file: File, limit: Duration, keep: usize) -> io::Result<Output> {
        self.capture(None, file.into(), &|_, _| {}, pending::<()>(), limit, keep).await
    }

    async fn capture(
        &self,
        input: Option<&[u8]>,
        stdout: Stdio,
        watch: Watch<'_>,
        stop: impl Future,
        limit: Duration,
        keep: usize,
    ) -> io::Result<Output> {
        let stdin = if input.is_some() { Stdio::piped() } else { Stdio::null() };
        let mut group = self.start(stdin, stdout, Stdio::piped())?;
        let (stdin, mut stdout, mut stderr) =
            (group.child.stdin.take(), group.child.stdout.take(), group.child.stderr.take());
        let feed = async {
            if let (Some(mut stdin), Some(input)) = (stdin, input) {
                // A command need not read its input.
                let _ = stdin.write_all(input).await;
            }
            pending::<()>().await;
        };
        let stop = async { drop(stop.await) };
        tokio::pin!(feed, stop);

        let [mut out, mut err, mut both] = [(); 3].map(|()| HeadAndTail::new(keep));
        let mut deadline = Instant::now() + limit;
        let (mut exit, mut cut_short) = (None, None);
        while exit.is_none() || stdout.is_some() || stderr.is_some() {
            let is_running = exit.is_none() && cut_short.is_none();
            tokio::select! {
                () = &mut feed => {}
                bytes = next_chunk(&mut stdout) => {
                    watch(0, &bytes);
                    [&mut out, &mut both].into_iter().for_each(|kept| kept.push(&bytes));
                }
                bytes = next_chunk(&mut stderr) => {
                    watch(1, &bytes);
                    [&mut err, &mut both].into_iter().for_each(|kept| kept.push(&bytes));
                }
                status = group.child.wait(), if exit.is_none() => {
                    exit = Some(Exit::from(status?));
                    deadline = Instant::now() + DRAIN;
                }
                () = &mut stop, if is_running => cut_short = Some(Exit::Stopped),
                () = sleep_until(deadline) => match is_running {
                    true => cut_short = Some(Exit::TimedOut(limit)),
                    false => break,
                },
            }
            if is_running && cut_short.is_some() {
                group.signal(Signal::SIGTERM);
                deadline = Instant::now() + GRACE;
            }
        }
        Ok(Output {
            exit: cut_short.or(exit).unwrap_or(Exit::TimedOut(limit)),
            stdout: out.text(),
            stderr: err.text(),
            both: both.text(),
        })
    }
}

/// Sets `pipe` to `None` at end of file. Never resolves if it is `None`.
async fn next_chunk(pipe: &mut Option<impl AsyncRead + Unpin>) -> Vec<u8> {
    let Some(reader) = pipe else { return std::future::pending().await };
    let mut chunk = Vec::with_capacity(16 * 1024);
    if !matches!(reader.read_buf(&mut chunk).await, Ok(1..)) {
        *pipe = None;
    }
    chunk
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::process::Vars;

    const LONG: Duration = Duration::from_secs(60);

    fn shell(script: &str) -> Spawn {
        Spawn::new(&["sh", "-c", script], "/".as_ref(), &Vars::default())
    }

    #[tokio::test]
    async fn output_is_capped_and_the_failure_is_one_line() {
        let output = shell("cat; seq 100000; echo broke >&2; exit 3")
            .output_with_input(b"in\n", LONG, 100)
            .await
            .unwrap();
        assert!(
            output.stdout.starts_with("in\n1\n")
                && output.stdout.ends_with("100000\n")
                && output.stdout.len() < 200
        );
        assert_eq!(output.failure(), "exited with code 3: broke");
    }

    #[tokio::test]
    async fn a_flood_still_times_out() {
        let limit = Duration::from_millis(100);
        assert_eq!(shell("yes").output(limit, 100).await.unwrap().exit, Exit::TimedOut(limit));
    }

    #[tokio::test]
    async fn a_missing_program_is_named() {
        let spawn = Spawn::new(&["no-such-program"], "/".as_ref(), &Vars::default());
        assert!(spawn.output(LONG, 100).await.unwrap_err().to_string().contains("`no-such-program`"));
    }
}
