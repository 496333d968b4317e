//! Keeps work on large inputs off the event loop's thread.

/// In bytes. Less than this takes about as long as the change of threads.
pub const LARGE: usize = 64 << 10;

pub async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// `size` is that of the input, in bytes.
pub async fn if_large<T: Send + 'static>(size: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if size < LARGE { work() } else { run(work).await }
}
