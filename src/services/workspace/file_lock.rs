//! Waits for the lock on a file or folder. It holds between processes, and ends when the file is closed.

use std::fs::{File, TryLockError};
use std::io;
use std::time::Duration;

use tokio::time::Instant;

const BETWEEN_TRIES: Duration = Duration::from_millis(50);

/// False if another still has it after `limit`. `on_wait` is called after each try that will be repeated.
pub async fn take(file: &File, limit: Duration, on_wait: impl Fn()) -> io::Result<bool> {
    let give_up = Instant::now() + limit;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if Instant::now() >= give_up => return Ok(false),
            Err(TryLockError::WouldBlock) => on_wait(),
        }
        tokio::time::sleep(BETWEEN_TRIES).await;
    }
}
