//! The clock that dates files. It moves in ticks, so two writes within one tick get the same time.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

/// Seconds and nanoseconds.
pub type FileTime = (i64, i64);

/// The coarsest file systems count in steps of two seconds.
const LONGEST_TICK: Duration = Duration::from_millis(2100);

pub fn changed(file: &Metadata) -> FileTime {
    (file.ctime(), file.ctime_nsec())
}

pub fn modified(file: &Metadata) -> FileTime {
    (file.mtime(), file.mtime_nsec())
}

/// Blocks until the next tick. Earlier changes on `folder`'s file system are older than the result, and later ones are not.
pub fn next_tick(folder: &Path) -> io::Result<FileTime> {
    let probe = tempfile::tempfile_in(folder)?;
    let (before, started) = (changed(&probe.metadata()?), Instant::now());
    loop {
        probe.set_modified(SystemTime::now())?;
        let now = changed(&probe.metadata()?);
        if now > before || started.elapsed() > LONGEST_TICK {
            return Ok(now);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
