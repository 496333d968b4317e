//! Runs a command under a process of its own, which keeps the command's output and result even if the worker dies.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{Output, Spawn, Vars};
use crate::base::text::{file, words};

/// The most bytes that a supervised command reads or passes on.
pub const DATA_LIMIT: u64 = 16 << 20;
/// Of each stream, in the result.
const KEPT: usize = 16 << 10;

/// How the command ended, or why it did not start or could not go on.
pub type CommandResult = Result<Output, String>;

#[derive(clap::Args)]
pub struct Supervisor {
    /// The command's standard input
    #[arg(long)]
    pub input: PathBuf,
    /// Gets its standard output, byte for byte
    #[arg(long)]
    pub output: Option<PathBuf>,
    /// Written once it has ended, unless the supervisor was told to stop
    #[arg(long)]
    pub result: PathBuf,
    #[arg(long)]
    pub timeout_ms: u64,
    #[arg(last = true)]
    pub argv: Vec<String>,
}

impl Supervisor {
    /// The supervisor's own command. It repeats the command's output on its own two streams.
    pub fn spawn(&self, cwd: &Path, vars: &Vars) -> Spawn {
        let mut argv = vec!["agent-worker".into(), "supervise".into()];
        argv.push(format!("--input={}", self.input.display()));
        argv.extend(self.output.iter().map(|output| format!("--output={}", output.display())));
        argv.push(format!("--result={}", self.result.display()));
        argv.extend([format!("--timeout-ms={}", self.timeout_ms), "--".into()]);
        Spawn::new(&[&argv[..], &self.argv].concat(), cwd, vars)
    }

    /// The body of the supervisor's process.
    pub async fn run(&self) -> io::Result<()> {
        let mut terminate = signal(SignalKind::terminate())?;
        let stop = terminate.recv().map(drop).shared();
        let result = self.watch(stop.clone()).await.map_err(|error| error.to_string());
        // A command that exits on SIGTERM has not finished its work, whatever its code.
        tokio::task::yield_now().await;
        if stop.now_or_never().is_some() {
            return Ok(());
        }
        file::write_atomic(&self.result, &serde_json::to_vec(&result)?)
    }

    async fn watch(&self, stop: impl Future<Output = ()>) -> io::Result<Output> {
        let input = file::read_bytes(&self.input, DATA_LIMIT)?;
        let copy = self.output.as_ref().map(File::create).transpose()?;
        let (copy, failed) =
            (Mutex::new(Copy { file: copy, size: 0, error: None }), CancellationToken::new());
        // Nobody reads the two streams once the worker is gone, which must not disturb the command.
        let watch = |stream: usize, bytes: &[u8]| {
            if stream == 1 {
                return drop(io::stderr().write_all(bytes));
            }
            let _ = io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
            let mut copy = copy.lock();
            if let Err(error) = copy.push(bytes) {
                copy.error.get_or_insert(error);
                failed.cancel();
            }
        };
        let stop = async {
            tokio::select! {
                () = stop => {}
                () = failed.cancelled() => {}
            }
        };
        let spawn = Spawn::new(&self.argv, &own_folder()?, &Vars::of_process());
        let limit = Duration::from_millis(self.timeout_ms);
        let output = spawn.output_watched(Some(&input), &watch, stop, limit, KEPT).await?;
        copy.into_inner().finish().map(|()| output)
    }
}

/// As the worker named it, with its symlinks.
fn own_folder() -> io::Result<PathBuf> {
    std::env::var_os("PWD").map_or_else(std::env::current_dir, |folder| Ok(folder.into()))
}

/// `None` if the command was cut off.
pub fn read_result(result: &Path) -> Option<CommandResult> {
    serde_json::from_slice(&file::read_bytes(result, DATA_LIMIT).ok()?).ok()
}

struct Copy {
    file: Option<File>,
    size: u64,
    error: Option<io::Error>,
}

impl Copy {
    fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        self.size += bytes.len() as u64;
        if self.size > DATA_LIMIT {
            let limit = words::bytes(DATA_LIMIT);
            return Err(io::Error::other(format!("it is longer than {limit}; print a file's name instead")));
        }
        file.write_all(bytes)
    }

    fn finish(self) -> io::Result<()> {
        let stored = self.error.map_or_else(|| self.file.iter().try_for_each(File::sync_all), Err);
        stored.map_err(|error| io::Error::other(format!("Its output cannot be passed on: {error}")))
    }
}
