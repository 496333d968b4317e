//! `send-back`. It queues its writes in the caller's process, and the holder sends them to the board.

use anyhow::Result;

use super::commands;
use super::steering::refuse_sessions;
use crate::config::Config;
use crate::daemon::{Settings, control};
use crate::model::{Run, Write, new_id};
use crate::run::Context;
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
    refuse_sessions("send-back")?;
    super::tasks::require_task(run)?;
    let settings = Settings::new(config.clone(), Store::open(&config.state_dir)?);
    let feedback = Feedback { text, fresh, author, marker: &new_id() };
    queue_and_send(settings.context(&run.org)?, run, feedback, || commands::send_writes(config, run)).await
}

/// For a caller inside the daemon.
pub async fn in_daemon(context: &Context, run: &Run, feedback: Feedback<'_>) -> Result<String> {
    queue_and_send(context, run, feedback, || commands::send_writes_in_daemon(&context.config, run)).await
}

/// Whether feedback with this marker is queued or sent, for a caller that may repeat itself after a crash.
pub fn is_given(db: &Db, run: &Run, marker: &str) -> Result<bool> {
    let writes = outbox::of_lane(db, &run.org, &run.subject)?;
    Ok(writes.iter().any(|item| matches!(&item.write, Write::Feedback { marker: own, .. } if own == marker)))
}

async fn queue_and_send<F: Future<Output = Result<()>>>(
    context: &Context,
    run: &Run,
    feedback: Feedback<'_>,
    send: impl Fn() -> F,
) -> Result<String> {
    let mut sent = SentBack::queue(context, run, feedback).await?;
    let mut sending = send().await;
    if sending.is_ok() && sent.release_unless_answered(context)? {
        sending = send().await;
    }
    control::wake(&context.config.state_dir).await;
    sent.describe(context, sending.err())
}
