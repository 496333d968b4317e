//! Locks on folders, which hold between processes and leave no file.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::file_lock;
use crate::model::Workspace;

/// Longer than a check with the default `check_timeout`.
const TIMEOUT: Duration = Duration::from_secs(45 * 60);

pub async fn folder(path: &Path) -> Result<File> {
    let folder = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    // A file system without locks must not stop every task.
    let is_taken = file_lock::take(&folder, TIMEOUT, || {}).await.unwrap_or(true);
    ensure!(is_taken, "another `accept` or `publish` is still at work in {}", path.display());
    Ok(folder)
}

impl Workspace {
    /// Held while it is brought up to date, accepted or published.
    pub async fn lock(&self) -> Result<File> {
        folder(&self.folder).await
    }

    pub fn is_locked(&self) -> bool {
        File::open(&self.folder)
            .is_ok_and(|folder| matches!(folder.try_lock(), Err(TryLockError::WouldBlock)))
    }
}
