//! Sends a session's write to the board, and reports the result to the session.

use std::time::Duration;

use anyhow::{Result, bail};

use crate::run::Context;
use crate::work::filing::{self, Delivery};

/// After this the session goes on, and the write follows from the outbox.
const SEND_TIMEOUT: Duration = Duration::from_secs(20);

pub async fn send(context: &Context, lane: String, write: i64) -> Result<String> {
    // Spawned, so that a write is never dropped halfway because the session stopped waiting.
    let sender = context.clone();
    let sending = tokio::spawn(async move { sender.outbox()?.flush_lane(&lane, None).await });
    let _ = tokio::time::timeout(SEND_TIMEOUT, sending).await;
    match context.store().read(|db| filing::delivery(db, write))? {
        Delivery::Refused(cause) => {
            bail!("the board refused it, and the operator will be alerted; do not retry: {cause}")
        }
        Delivery::Queued(_) => Ok("Saved. It reaches the board as soon as that answers.".into()),
        Delivery::Landed | Delivery::Dropped => Ok("Saved.".into()),
    }
}
