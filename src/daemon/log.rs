//! `tracing` events, to the terminal and, in the process that holds the state folder, to `worker.log`.

use std::fmt::Debug;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_appender::rolling::RollingFileAppender;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::base::clock;
use crate::base::process::Vars;
use crate::base::text::{cut, fence, secrets};
use crate::run::ledger::COST_TARGET;

const LEVEL_VARIABLE: &str = "AGENT_WORKER_LOG";
const NAME: &str = "worker.log";
const ROTATE_AT: u64 = 10 << 20;
const KEPT_FILES: u32 = 4;
const LINE_LIMIT: usize = 4000;

static FILE: Mutex<Option<LogFile>> = Mutex::new(None);
static IS_OFF_TERMINAL: AtomicBool = AtomicBool::new(false);

struct LogFile {
    folder: PathBuf,
    appender: RollingFileAppender,
    size: u64,
}

struct Lines;

pub fn to_terminal() {
    let typed = Vars::of_process().get(LEVEL_VARIABLE).map(str::parse::<Level>);
    let level = typed.as_ref().and_then(|level| level.as_ref().ok().copied()).unwrap_or(Level::INFO);
    let targets = Targets::new().with_target("agent_worker", level).with_target(COST_TARGET, Level::INFO);
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Lines).with(targets));
    if let Some(Err(_)) = typed {
        tracing::warn!("{LEVEL_VARIABLE} is not a log level; write error, warn, info, debug or trace");
    }
}

/// For a command whose terminal shows a conversation.
pub fn keep_off_terminal() {
    IS_OFF_TERMINAL.store(true, Ordering::Relaxed);
}

pub fn also_to_file(state_dir: &Path) {
    match LogFile::open(state_dir) {
        Ok(file) => *FILE.lock() = Some(file),
        Err(error) => tracing::warn!("cannot write {}: {error}", state_dir.join(NAME).display()),
    }
}

impl LogFile {
    fn open(folder: &Path) -> anyhow::Result<LogFile> {
        let appender = RollingFileAppender::builder().filename_prefix(NAME).build(folder)?;
        Ok(LogFile { folder: folder.to_path_buf(), appender, size: folder.join(NAME).metadata()?.len() })
    }

    /// By size rather than by day, so that the log's share of the disk has a bound.
    fn append(&mut self, line: &str) {
        if self.size >= ROTATE_AT {
            let path =
                |age: u32| self.folder.join(if age == 0 { NAME.into() } else { format!("{NAME}.{age}") });
            (0..KEPT_FILES).rev().for_each(|age| drop(std::fs::rename(path(age), path(age + 1))));
            match LogFile::open(&self.folder) {
                Ok(fresh) => *self = fresh,
                Err(_) => self.size = 0,
            }
        }
        self.size += line.len() as u64;
        let _ = self.appender.write_all(line.as_bytes());
    }
}

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| message += &format!("{value:?}"));
        let message = fence::printable(&cut::line(&secrets::mask(&message), LINE_LIMIT));
        let line =
            format!("{} {:<5} {message}\n", clock::rfc3339(chrono::Utc::now()), event.metadata().level());
        // A closed terminal must not end the worker.
        let _ = match event.metadata().target() {
            _ if IS_OFF_TERMINAL.load(Ordering::Relaxed) => Ok(()),
            COST_TARGET => writeln!(std::io::stdout(), "{message}"),
            _ => std::io::stderr().write_all(line.as_bytes()),
        };
        FILE.lock().iter_mut().for_each(|file| file.append(&line));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_is_rotated_and_the_oldest_goes() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = LogFile::open(folder.path()).unwrap();
        for number in 0..7 {
            log.size = ROTATE_AT;
            log.append(&number.to_string());
        }
        let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).ok();
        assert_eq!(
            ["worker.log", "worker.log.4", "worker.log.5"].map(read),
            [Some("6".into()), Some("2".into()), None]
        );
    }
}
