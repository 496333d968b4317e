//! Handles the stored updates in order. A slow one goes on in the background.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::act;
use super::bot::{Bot, Current};
use super::received::{Later, Received};
use super::route::{self, Intent};
use crate::base::text::cut;
use crate::model::{Incoming, Outgoing};
use crate::store::{people, telegram, telegram_updates};

/// How long an update may hold up the next.
const LONGEST_TURN: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_secs(5);
/// More wait in the store.
const MOST_AT_ONCE: usize = 256;

pub async fn keep_handling(current: Current) {
    let (mut tasks, mut under_way) = (JoinSet::new(), HashMap::new());
    loop {
        let bot = current.borrow().clone();
        let next = bot.store().read(|db| telegram_updates::next(db, &Vec::from_iter(under_way.values())));
        if let Ok(Some(update)) = &next
            && tasks.len() < MOST_AT_ONCE
        {
            let turn = CancellationToken::new();
            under_way.insert(tasks.spawn(handle(bot, update.clone(), turn.clone())).id(), update.id.clone());
            let _ = timeout(LONGEST_TURN, turn.cancelled()).await;
            continue;
        }
        tokio::select! {
            Some(ended) = tasks.join_next_with_id() => {
                under_way.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
            () = bot.activity.arrived.notified() => {}
            () = sleep(RETRY), if next.is_err() => {}
        }
    }
}

async fn handle(bot: Arc<Bot>, update: Incoming, turn: CancellationToken) {
    let is_first = !update.is_repeat;
    let acknowledge = async {
        if let Some(press) = update.press.as_ref().filter(|_| update.bot == bot.client.bot()) {
            // Failing only leaves the button spinning for a while.
            let _ = bot.client.acknowledge(&press.query_id).await;
        }
    };
    let work = async {
        let result = try_to_handle(&bot, update.clone(), turn.clone()).await;
        turn.cancel();
        result
    };
    if let ((), Err(error)) = tokio::join!(acknowledge, work) {
        if is_first && !error.is::<Later>() {
            tracing::warn!("a Telegram message waits: {error:#}");
        }
        sleep(RETRY).await;
    }
}

/// After an error the update is still stored.
async fn try_to_handle(bot: &Bot, update: Incoming, turn: CancellationToken) -> Result<()> {
    let replied = replied(bot, &update).await?;
    // The person may have been removed since it was stored.
    let Some(person) = bot.store().read(|db| people::in_chat(db, update.chat))? else {
        return bot.store().write(|db| telegram_updates::mark_handled(db, &update.id));
    };
    let intent = route::intent(&update, &person, replied.as_ref(), bot.now());
    if !update.is_repeat && !matches!(intent, Intent::Refuse(_)) {
        bot.store().write(|db| telegram_updates::mark_begun(db, &update))?;
    }
    let mut received = Received { update, person, turn };
    if let Intent::Reply { text, .. } = &intent {
        received.update.text.clone_from(text);
    }
    let outcome = AssertUnwindSafe(act::carry_out(bot, &received, intent)).catch_unwind().await;
    match outcome.unwrap_or_else(|_| Err(anyhow!("the worker has a bug; see its log"))) {
        Ok(()) => bot.finish(&received, |_| Ok(())),
        Err(error) if error.is::<Later>() => Err(error),
        Err(error) => {
            bot.answer(&received, format!("That did not work: {}", cut::head(&format!("{error:#}"), 1000)))
        }
    }
}

async fn replied(bot: &Bot, update: &Incoming) -> Result<Option<Outgoing>> {
    if let Some((id, _)) = update.press.as_ref().and_then(|press| press.button()) {
        return bot.store().read(|db| telegram::get(db, update.chat, id));
    }
    let Some(id) = update.reply_to else { return Ok(None) };
    let find = || bot.store().read(|db| telegram::sent_as(db, update.bot, update.chat, id));
    if let Some(found) = find()? {
        return Ok(Some(found));
    }
    // A reply can overtake Telegram's answer to the sending.
    let _sent = bot.activity.sending.lock().await;
    find()
}
