//! Whether the host's git is new enough.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;

use crate::base::process::{Spawn, Vars, find_program};
use crate::base::text::{cut, words};

/// Older versions ignore `GIT_CONFIG_COUNT`, and so the git guard.
pub const OLDEST: [u32; 2] = [2, 31];

/// A program's path, inode and time of change.
type Stamp = (PathBuf, u64, i64, i64);

/// Why no task may run with this git. A program that has passed is not started again until it changes.
pub async fn fault(vars: &Vars) -> Option<String> {
    static PASSED: Mutex<Option<Stamp>> = Mutex::new(None);
    let program = find_program("git", Path::new("/"), vars)?;
    let file = program.metadata().ok()?;
    let stamp = Some((program, file.ino(), file.ctime(), file.ctime_nsec()));
    if *PASSED.lock() == stamp {
        return None;
    }
    // A git that does not answer fails the task's first call, which says more.
    let git = Spawn::new(&["git", "--version"], Path::new("/"), vars);
    let said = git.output(Duration::from_secs(20), 4096).await.ok()?.stdout;
    if words::version(&said)?[..] >= OLDEST[..] {
        *PASSED.lock() = stamp;
        return None;
    }
    let ([major, minor], said) = (OLDEST, cut::line(&said, 80));
    Some(format!(
        "`{said}` is too old to keep a session from committing; install git {major}.{minor} or newer"
    ))
}
