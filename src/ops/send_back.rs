//! `send-back`. It queues its writes in the caller's process, and the holder sends them to the board.

use anyhow::{Result, bail};

use super::steering::refuse_sessions;
use crate::config::Config;
use crate::daemon::control::{self, Command};
use crate::daemon::{self, Settings};
use crate::model::Run;
use crate::store::Store;
use crate::work::task::send_back::{Feedback, SentBack};

/// Comments as a person on the card of the run's task, and sets it to Ready. Returns what to tell that person.
pub async fn send_back(
    config: &Config,
    run: &Run,
    text: &str,
    fresh: bool,
    author: Option<&str>,
) -> Result<String> {
    refuse_sessions("send-back")?;
    super::tasks::require_task(run)?;
    let settings = Settings::new(config.clone(), Store::open(&config.state_dir)?);
    let context = settings.context(&run.org)?;
    let mut sent = SentBack::queue(context, run, Feedback { text, fresh, author }).await?;
    let mut sending = send(config, run).await;
    if sending.is_ok() && sent.release_unless_answered(context)? {
        sending = send(config, run).await;
    }
    control::wake(&config.state_dir).await;
    sent.describe(context, sending.err())
}

async fn send(config: &Config, run: &Run) -> Result<()> {
    let command = Command::Send { org: run.org.clone(), task: run.subject.clone() };
    let (reply, _) = daemon::submit(config.clone(), command).await?;
    if reply.code != daemon::Code::Fine {
        bail!("{}", reply.complaints.join("; "));
    }
    Ok(())
}
