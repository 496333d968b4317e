//! Sends the queued messages, each chat's in order, and edits those that have been closed.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep, timeout};

use super::bot::{Bot, Current};
use super::health::{self, Side};
use super::pace::Pace;
use crate::base::clock;
use crate::base::text::secrets;
use crate::model::{About, Outgoing, telegram_address};
use crate::services::telegram::{Failure, split};
use crate::store::{people, telegram};

/// Another process can queue a message too.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// Telegram allows 30 messages a second in all.
const BETWEEN_CALLS: Duration = Duration::from_millis(35);
/// A message that could not be sent for this long is no longer news, unless its request is open.
const LONGEST_DELAY: Duration = Duration::from_secs(3 * 86_400);

pub async fn keep_sending(mut current: Current) {
    let (mut pace, mut failures) = (Pace::default(), 0);
    let mut client = current.borrow().client.clone();
    loop {
        let bot = current.borrow().clone();
        if client != bot.client {
            (client, pace) = (bot.client.clone(), Pace::default());
        }
        match send_due(&bot, &mut pace).await {
            Ok(wait) => {
                failures = 0;
                let _ = timeout(wait, bot.activity.queued.notified()).await;
            }
            Err(error) => {
                let failure = error.downcast().unwrap_or_else(|error| {
                    Failure::Down(format!("the worker cannot use its queue: {error:#}"))
                });
                failures += 1;
                bot.report(Side::Sending, Some(&failure));
                let new_token = current.wait_for(|latest| latest.client != bot.client);
                let _ = timeout(health::retry_wait(&failure, failures), new_token).await;
            }
        }
    }
}

/// Makes one call for each chat that is ready for one, and says how long to wait until the next pass.
/// An error holds up every chat. A call that gets no answer holds up only its own.
async fn send_due(bot: &Bot, pace: &mut Pace) -> Result<Duration> {
    let (mut next, mut failure) = (CHECK_INTERVAL, None);
    let due = bot.store().read(telegram::due)?;
    pace.forget_failures(|chat| due.iter().all(|(message, _)| message.chat != chat));
    for (message, note) in due {
        let (chat, note) = (message.chat, note.as_deref());
        if !is_wanted(bot, &message, note)? {
            bot.store().write(|db| telegram::mark_done(db, &message.id, note))?;
            next = Duration::ZERO;
            continue;
        }
        let wait = pace.wait(chat, Instant::now());
        next = next.min(wait);
        if wait.is_zero() {
            pace.count(chat, Instant::now());
            match advance(bot, message, note).await {
                Ok(()) => pace.forget_failures(|failing| failing == chat),
                Err(error) if matches!(error.downcast_ref(), Some(Failure::Down(_))) => {
                    pace.note_failure(chat, failure.insert(error.downcast::<Failure>()?), Instant::now());
                }
                Err(error) => return Err(error),
            }
            sleep(BETWEEN_CALLS).await;
        }
    }
    if failure.is_some() || !pace.is_any_failing() {
        bot.report(Side::Sending, failure.as_ref());
    }
    Ok(next)
}

/// The person's rights are those of now, and not those of when it was queued.
fn is_wanted(bot: &Bot, message: &Outgoing, note: Option<&str>) -> Result<bool> {
    let person = bot.store().read(|db| people::in_chat(db, message.chat))?;
    let may_see = person.is_some_and(|person| message.is_for(&person));
    let is_current = match note {
        Some(_) => message.bot == Some(bot.client.bot()) && !message.message_ids.is_empty(),
        None => {
            matches!(message.about, About::Request { .. })
                || clock::between(message.queued_at, bot.now()) < LONGEST_DELAY
        }
    };
    Ok(may_see && is_current)
}

/// Sends the next part, or makes the edit. What Telegram refuses for good is given up.
async fn advance(bot: &Bot, mut message: Outgoing, note: Option<&str>) -> Result<()> {
    let _sending = bot.activity.sending.lock().await;
    let result = match note {
        Some(note) => edit(bot, &message, note).await.map(|()| true),
        None => send_part(bot, &mut message).await,
    };
    let is_done = match result {
        Ok(is_done) => is_done,
        Err(failure) if failure.may_pass() => return Err(failure.into()),
        // The person has deleted the message, or it already reads so.
        Err(_) if note.is_some() => true,
        Err(failure) => {
            tracing::warn!("a message to {} is not sent: {failure}", telegram_address(message.chat));
            true
        }
    };
    bot.store().write(|db| {
        telegram::save(db, &message)?;
        if is_done { telegram::mark_done(db, &message.id, note) } else { Ok(()) }
    })
}

/// Says whether it was the last.
async fn send_part(bot: &Bot, message: &mut Outgoing) -> Result<bool, Failure> {
    if message.bot.replace(bot.client.bot()) != message.bot {
        (message.reply_to, message.message_ids) = (None, Vec::new());
    }
    let sent = message.message_ids.len();
    if sent == 0 {
        // The process that queued it may have known fewer secrets.
        message.text = secrets::mask(&message.text);
    }
    let parts = split::parts(&message.text);
    let Some(part) = parts.get(sent) else { return Ok(true) };
    let is_last = sent + 1 == parts.len();
    let buttons = message.buttons.iter().enumerate().filter(|_| is_last);
    let buttons: Vec<_> =
        buttons.map(|(index, button)| (secrets::mask(&button.label), message.button_data(index))).collect();
    let id = bot.client.send(message.chat, part, &buttons, message.reply_to.filter(|_| sent == 0)).await?;
    message.message_ids.push(id);
    Ok(is_last)
}

async fn edit(bot: &Bot, message: &Outgoing, note: &str) -> Result<(), Failure> {
    let Some((id, part)) = message.message_ids.iter().zip(split::parts(&message.text)).next_back() else {
        return Ok(());
    };
    let noted = format!("{}\n\n{}", part.trim_end(), secrets::mask(note));
    bot.client.edit(message.chat, *id, if split::fits(&noted) { &noted } else { part }).await
}
