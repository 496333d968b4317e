//! One process at a time holds the state folder. The kernel lets go of the lock however that process ends.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::text::file;
use crate::store::folder::StateFolder;

pub struct Lock {
    state_dir: PathBuf,
    _file: File,
}

impl Lock {
    /// `None` when another process has it.
    pub fn try_take(state_dir: &Path) -> Result<Option<Lock>> {
        let folder = StateFolder(state_dir);
        let take = || {
            file::create_private_dir(state_dir)?;
            let file = File::options().create(true).append(true).open(folder.lock())?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Ok(None),
                locked => locked?,
            }
            fs::set_permissions(state_dir, fs::Permissions::from_mode(0o700))?;
            let _ = fs::remove_file(folder.live_runs());
            // A full disk must not keep the worker from recovering its runs.
            if let Err(error) = fs::write(folder.pidfile(), format!("{}\n", std::process::id())) {
                tracing::warn!("cannot write {}: {error}", folder.pidfile().display());
            }
            std::io::Result::Ok(Some(Lock { state_dir: state_dir.to_path_buf(), _file: file }))
        };
        take().with_context(|| format!("cannot use the state folder {}", state_dir.display()))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let folder = StateFolder(&self.state_dir);
        [folder.control_socket(), folder.pidfile(), folder.live_runs()]
            .into_iter()
            .for_each(|file| drop(fs::remove_file(file)));
    }
}
