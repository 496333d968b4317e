//! Keeps work on large inputs off the event loop's thread.

use tokio::sync::oneshot;
use tokio::task::JoinError;

/// In bytes. Less than this takes about as long as the change of threads.
pub const LARGE: usize = 64 << 10;

pub async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match try_run(work).await.map_err(JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Fails if `work` panics. The work is boxed, since each type of task adds 3 KiB to the binary.
pub async fn try_run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, JoinError> {
    let (sender, value) = oneshot::channel();
    let task: Box<dyn FnOnce() + Send> = Box::new(move || drop(sender.send(work())));
    tokio::task::spawn_blocking(task).await?;
    match value.await {
        Ok(value) => Ok(value),
        Err(_) => std::future::pending().await,
    }
}

/// `size` is that of the input, in bytes.
pub async fn if_large<T: Send + 'static>(size: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if size < LARGE { work() } else { run(work).await }
}
