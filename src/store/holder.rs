//! Whether a process holds the state folder. The lock says so; the store only says who it is.

use std::fs::{File, TryLockError};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::folder::StateFolder;
use super::{Db, facts};
use crate::base::clock::Time;

const FACT: &str = "holder";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Down,
    /// The daemon.
    Running,
    /// A command such as `once`, which ends when its work is done.
    Command,
    /// It holds the lock and does not answer. Only a caller that has sent it a command can know this.
    Silent,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Holder {
    pub state: State,
    pub pid: Option<u32>,
    pub since: Option<Time>,
}

pub fn announce(db: &Db, is_daemon: bool, now: Time) -> Result<()> {
    let state = if is_daemon { State::Running } else { State::Command };
    facts::set(db, FACT, &Holder { state, pid: Some(std::process::id()), since: Some(now) })
}

pub fn is_locked(state_dir: &Path) -> Result<bool> {
    let path = StateFolder(state_dir).lock();
    match File::open(&path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(false),
        file => {
            let file = file.with_context(|| format!("cannot read {}", path.display()))?;
            Ok(matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
        }
    }
}

pub fn find(db: &Db, state_dir: &Path) -> Result<Holder> {
    if !is_locked(state_dir)? {
        return Ok(Holder::default());
    }
    let pid = StateFolder(state_dir).recorded_pid();
    let announced = facts::get::<Holder>(db, FACT)?.filter(|holder| pid.is_none() || holder.pid == pid);
    Ok(announced.unwrap_or(Holder { state: State::Command, pid, since: None }))
}
