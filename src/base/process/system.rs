//! The machine's real processes, through whichever interface it has.

use std::io;
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{ProcessTable, is_portable, linux, lsof, portable};
use crate::base::blocking;

pub struct SystemProcesses;

impl ProcessTable for SystemProcesses {
    fn of_run(&self, run_id: &str) -> io::Result<Vec<Pid>> {
        let listed = if is_portable() { portable::of_run(run_id) } else { linux::of_run(run_id) };
        listed.map_err(|error| io::Error::other(format!("cannot list the processes: {error}")))
    }

    fn signal(&self, pid: Pid, signal: Signal) {
        let _ = kill(pid, signal);
    }
}

/// The id and name of another process that works in `folder`, or has a file there open or mapped.
/// Only root sees those of other users.
pub async fn user_of(folder: &Path) -> io::Result<Option<(i32, String)>> {
    let Ok(folder) = folder.canonicalize() else { return Ok(None) };
    let found = match is_portable() {
        true => lsof::find_user(&folder).await,
        false => blocking::run(move || linux::find_user(&folder)).await,
    };
    found.map_err(|error| io::Error::other(format!("cannot tell whether a process works there: {error}")))
}
