//! Becomes the holder of the state folder, or reaches the one that is.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::control::{self, Command, Reply};
use super::lock::Lock;
use super::{Frontend, serve};
use crate::config::Config;
use crate::store::folder::StateFolder;

/// How long a holder may take between taking the lock and listening.
const HOLDER_TIMEOUT: Duration = Duration::from_secs(10);
/// Other commands take the lock for a moment, to see whether it is free.
const LOCK_TRIES: u32 = 10;
const BETWEEN_TRIES: Duration = Duration::from_millis(50);

/// Runs the daemon until it is stopped.
pub async fn run(config: Config, frontends: Vec<Box<dyn Frontend>>) -> Result<()> {
    for _ in 0..LOCK_TRIES {
        if let Some(lock) = Lock::try_take(&config.state_dir)? {
            return serve::serve(config, lock, None, frontends).await;
        }
        tokio::time::sleep(BETWEEN_TRIES).await;
    }
    let pid =
        StateFolder(&config.state_dir).recorded_pid().map_or(String::new(), |pid| format!(" (pid {pid})"));
    bail!("another worker{pid} is already running on {}; stop it first", config.state_dir.display())
}

/// Sends the command to the holder of the state folder, or becomes the holder for as long as it takes.
/// The flag says that it ran in this process, whose log is the caller's terminal.
pub async fn submit(config: Config, command: Command) -> Result<(Reply, bool)> {
    submit_until(config, command, std::future::pending()).await?.context("no answer came")
}

/// `None` if `leave` came first, which cancels a chat's turn. A holder in this process has ended by then.
pub async fn submit_until(
    config: Config,
    command: Command,
    leave: impl Future<Output = ()>,
) -> Result<Option<(Reply, bool)>> {
    let mut leave = std::pin::pin!(leave);
    let give_up = Instant::now() + HOLDER_TIMEOUT;
    loop {
        if let Some(lock) = Lock::try_take(&config.state_dir)? {
            let (sender, reply) = oneshot::channel();
            let (served, reply) = tokio::join!(
                serve::serve(config, lock, Some((command, sender)), Vec::new()),
                unless(leave, reply)
            );
            served?;
            return Ok(reply.transpose()?.map(|reply| (reply, true)));
        }
        let Some(reply) = unless(&mut leave, control::ask(&config.state_dir, &command)).await else {
            return Ok(None);
        };
        if let Some(reply) = reply {
            return Ok(Some((reply?, false)));
        }
        if Instant::now() > give_up {
            let pid =
                StateFolder(&config.state_dir).recorded_pid().map_or(String::new(), |pid| format!(" {pid}"));
            bail!("process{pid} holds {} and does not answer", config.state_dir.display());
        }
        tokio::time::sleep(BETWEEN_TRIES).await;
    }
}

async fn unless<T>(leave: impl Future<Output = ()>, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = leave => None,
        value = work => Some(value),
    }
}
