//! `send-back`. It queues its writes in the caller's process, and the holder sends them to the board.

use anyhow::Result;

use super::commands;
use super::steering::refuse_sessions;
use crate::config::Config;
use crate::daemon::{Settings, control};
use crate::model::{Run, Write, new_id};
use crate::store::{Db, Store, outbox};
use crate::work::task::send_back::{Feedback, SentBack};

/// Comments as a person on the card of the run's task, and sets it to Ready. Returns what to tell that person.
pub async fn send_back(
    config: &Config,
    run: &Run,
    text: &str,
    fresh: bool,
    author: Option<&str>,
) -> Result<String> {
    with_feedback(config, run, Feedback { text, fresh, author, marker: &new_id() }).await
}

/// Whether feedback with this marker is queued or sent, for a caller that may repeat itself after a crash.
pub fn is_given(db: &Db, run: &Run, marker: &str) -> Result<bool> {
    let writes = outbox::of_lane(db, &run.org, &run.subject)?;
    Ok(writes.iter().any(|item| matches!(&item.write, Write::Feedback { marker: own, .. } if own == marker)))
}

pub async fn with_feedback(config: &Config, run: &Run, feedback: Feedback<'_>) -> Result<String> {
    refuse_sessions("send-back")?;
    super::tasks::require_task(run)?;
    let settings = Settings::new(config.clone(), Store::open(&config.state_dir)?);
    let context = settings.context(&run.org)?;
    let mut sent = SentBack::queue(context, run, feedback).await?;
    let mut sending = commands::send_writes(config, run).await;
    if sending.is_ok() && sent.release_unless_answered(context)? {
        sending = commands::send_writes(config, run).await;
    }
    control::wake(&config.state_dir).await;
    sent.describe(context, sending.err())
}
