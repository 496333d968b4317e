//! Fetches updates, and stores each batch together with the offset that confirms it.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep, sleep_until};

use super::bot::{Bot, Current};
use super::health::{self, Side};
use super::{pairing, route};
use crate::model::Incoming;
use crate::services::telegram::Failure;
use crate::services::telegram::wire::Update;
use crate::store::{Db, people, telegram, telegram_updates};

/// The most that Telegram allows.
const LONG_POLL: Duration = Duration::from_secs(50);
/// Bounds the requests and writes that a flood, or a server that never waits, can cause.
const BETWEEN_POLLS: Duration = Duration::from_millis(100);

pub async fn keep_polling(current: Current) {
    let mut changes = current.clone();
    loop {
        let client = changes.borrow_and_update().client.clone();
        tokio::select! {
            biased;
            changed = changes.wait_for(|bot| bot.client != client) => if changed.is_err() { return },
            () = poll_one_bot(&current) => {}
        }
    }
}

async fn poll_one_bot(current: &Current) {
    // The first call after a start or a failure does not wait, so that an alert clears at once.
    let (mut failures, mut wait) = (0, Duration::ZERO);
    loop {
        let (bot, started) = (current.borrow().clone(), Instant::now());
        match poll(&bot, current, wait).await {
            Ok(()) => {
                bot.report(Side::Receiving, None);
                // A call that does not wait also succeeds beside another poller, which proves nothing.
                failures = if wait.is_zero() { failures } else { 0 };
                wait = LONG_POLL;
                sleep_until(started + BETWEEN_POLLS).await;
            }
            Err(error) => {
                let failure = error.downcast().unwrap_or_else(|error| {
                    Failure::Down(format!("the worker cannot store what it sent: {error:#}"))
                });
                bot.report(Side::Receiving, Some(&failure));
                (failures, wait) = (failures + 1, Duration::ZERO);
                sleep(health::retry_wait(&failure, failures)).await;
            }
        }
    }
}

/// An offset is sent only until Telegram has taken it. Kept longer, it would discard the lower ids that
/// can follow a quiet week.
async fn poll(bot: &Bot, current: &Current, wait: Duration) -> Result<()> {
    let id = bot.client.bot();
    let offset = bot.store().read(|db| telegram_updates::offset(db, id, bot.now()))?;
    let updates = bot.client.updates(offset, if offset.is_some() { Duration::ZERO } else { wait }).await?;
    let next = updates.last().map(|last| last.update_id.saturating_add(1));
    if offset.is_none() && next.is_none() {
        return Ok(());
    }
    // The settings may have changed during the wait.
    let latest = current.borrow().clone();
    let read = |update: &Update| update.incoming(id, bot.now());
    bot.store().write(|db| {
        updates.iter().filter_map(read).try_for_each(|update| admit(db, &latest, &update))?;
        telegram_updates::set_offset(db, id, next, bot.now())
    })?;
    bot.activity.arrived.notify_one();
    bot.activity.queued.notify_one();
    Ok(())
}

/// A pairing code is never stored, and nothing of a stranger's is.
fn admit(db: &Db, bot: &Bot, update: &Incoming) -> Result<()> {
    match route::command(&update.text) {
        Some((name, code)) if name == "start" && !code.is_empty() && !update.is_forwarded => {
            pairing::start(db, &bot.config, update, code, bot.now())
        }
        _ if people::in_chat(db, update.chat)?.is_none() => Ok(()),
        _ if update.is_forwarded => {
            telegram_updates::insert(db, &Incoming { text: String::new(), image: None, ..update.clone() })
        }
        // The app sends this when a person unblocks the bot, or opens a new bot's chat.
        Some((name, _)) if name == "start" => {
            telegram::retry_open(db, update.chat).and_then(|()| telegram_updates::insert(db, update))
        }
        _ => telegram_updates::insert(db, update),
    }
}
