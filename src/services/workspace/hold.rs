//! A person's hold on a workspace. It is a lock on a file, so it ends with the process that has it.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::file_lock;
use super::record::OWN_FOLDER;
use crate::base::text::file;
use crate::model::{Task, Workspace};

/// `is_open` takes the lock for a moment.
const LOCK_WAIT: Duration = Duration::from_millis(500);

impl Workspace {
    /// The worker leaves the task alone until the file is dropped.
    pub async fn hold(&self) -> Result<File> {
        let path = self.hold_file();
        let held = file::create_private_dir(&self.folder.join(OWN_FOLDER))
            .and_then(|()| File::options().create(true).append(true).open(&path))
            .with_context(|| format!("cannot write {}", path.display()))?;
        let is_taken = file_lock::take(&held, LOCK_WAIT, || {}).await;
        let is_taken = is_taken.with_context(|| format!("cannot lock {}", path.display()))?;
        ensure!(is_taken, "it is open in another terminal; `--path` prints its folder");
        Ok(held)
    }

    fn hold_file(&self) -> PathBuf {
        self.folder.join(OWN_FOLDER).join("open.lock")
    }
}

impl Task {
    /// Whether a person is at work on it, through `open`.
    pub fn is_open(&self) -> bool {
        let held = self.workspace.as_ref().and_then(|workspace| File::open(workspace.hold_file()).ok());
        held.is_some_and(|held| matches!(held.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
