//! Submits a person's message to an agent, and waits for the turn to end.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep, timeout};

use crate::config::Config;
use crate::daemon::control::{Command, Reply, STOPPING, Unanswered};
use crate::daemon::{self, Signals};
use crate::model::Run;
use crate::store::holder::is_locked;
use crate::store::{Store, runs};

const CHECK_INTERVAL: Duration = Duration::from_millis(50);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// How long a stopping holder may take to exit, and a cancelled turn to end.
const STOP_TIMEOUT: Duration = Duration::from_secs(20);

/// The holder's reply, or `None` if a signal cancelled the turn, and the run `run_id` as it then is.
pub async fn submit(
    config: &Config,
    command: Command,
    run_id: &str,
    signals: &mut Signals,
) -> Result<(Option<Reply>, Option<Run>)> {
    let store = Store::open(&config.state_dir)?;
    let run = || store.read(|db| runs::get(db, run_id));
    let mut give_up = None;
    loop {
        let leave = async { _ = signals.next().await };
        let Some(reply) = daemon::submit_until(config.clone(), command.clone(), leave).await.transpose()
        else {
            break;
        };
        // A holder that stops drops its queued commands, so the message goes to the next holder.
        let was_dropped = match &reply {
            Ok((reply, _)) => reply.is_stopping || reply.complaints.is_empty(),
            Err(error) => error.is::<Unanswered>(),
        };
        if !was_dropped || run()?.is_some() {
            return Ok((Some(reply?.0), run()?));
        } else if Instant::now() > *give_up.get_or_insert(Instant::now() + STOP_TIMEOUT) {
            bail!("{STOPPING}; say it again when it has ended");
        } else if timeout(RETRY_INTERVAL, signals.next()).await.is_ok() {
            break;
        }
    }
    // Waits for the holder to end the cancelled turn, so that its outcome is known.
    let give_up = Instant::now() + STOP_TIMEOUT;
    while run()?.is_some_and(|run| run.outcome.is_none())
        && is_locked(&config.state_dir)?
        && Instant::now() < give_up
    {
        sleep(CHECK_INTERVAL).await;
    }
    Ok((None, run()?))
}
