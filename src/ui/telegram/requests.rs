//! Sends people what waits for them, takes their answers, and closes the messages of what is decided.

use anyhow::{Result, ensure};

use super::bot::Bot;
use super::health::OUTAGE_SCOPE;
use super::received::Received;
use super::request_text;
use crate::base::clock::Time;
use crate::base::sort;
use crate::daemon::control;
use crate::model::{About, Incoming, Outgoing, Request, RequestKind};
use crate::run::attention::{alerts, plans, questions};
use crate::services::telegram::split;
use crate::store::{Db, people, requests, runs, telegram};

/// Alerts are queued a few at a time, so that an approval never waits behind hundreds of them.
const ALERTS_AT_ONCE: usize = 3;
const GONE: &str = "That request is no longer open.";
const NOT_WHOLE: &str =
    "a part of that request had not reached you yet. Read it to its end, and reply to it again.";
const ALERT: &str = "An alert takes no answer. It clears when its cause is fixed.";

/// `to` is the message that shows request `id`.
pub async fn answer(bot: &Bot, received: &Received, to: &Outgoing, id: i64) -> Result<()> {
    let now = bot.now();
    bot.finish(received, |db| {
        let reply = decide(db, received, to, id, now)?;
        reply.into_iter().try_for_each(|text| telegram::queue(db, received.reply(text), now))
    })?;
    control::wake(&bot.config.state_dir).await;
    Ok(())
}

/// Gives what to reply. A press that decides gets no reply, since its message changes.
fn decide(
    db: &Db,
    Received { update, person, .. }: &Received,
    to: &Outgoing,
    id: i64,
    now: Time,
) -> Result<Option<String>> {
    let Some(request) = requests::get(db, id)?.filter(|request| person.may_see(request.org.as_deref()))
    else {
        return Ok(Some(GONE.into()));
    };
    if let Some(outcome) = request_text::outcome(&request, now) {
        return Ok(Some(format!("{GONE} {outcome}")));
    } else if request.kind == RequestKind::Alert {
        return Ok(Some(ALERT.into()));
    }
    let request = questions::answer_as(db, id, &update.text, Some(&person.name), now)?;
    // The error takes the answer back, with its transaction.
    if request_text::is_approvable(&request) && request.answer().is_some_and(plans::is_approval) {
        ensure!(!request_text::is_too_long_to_approve(&request), request_text::TOO_LONG);
        ensure!(had_arrived_whole(to, update), NOT_WHOLE);
    }
    if request.kind == RequestKind::Question {
        questions::note_on_card(db, &request, now)?;
    }
    let outcome = request_text::outcome(&request, now).unwrap_or_default();
    telegram::close(db, &About::Request { id }, &outcome)?;
    let left_out = if update.image.is_some() { "\nOnly the text was passed on, not the image." } else { "" };
    Ok(update.press.is_none().then(|| format!("{outcome}{left_out}")))
}

/// Only the last part has buttons, and a chat's message ids rise.
fn had_arrived_whole(to: &Outgoing, answer: &Incoming) -> bool {
    let last_part = to.message_ids.get(split::parts(&to.text).len().saturating_sub(1));
    answer.message_id.is_none_or(|answer| last_part.is_some_and(|last| *last < answer))
}

/// Compares the requests with the messages, so it also catches up after a restart or a pairing.
pub async fn announce(bot: &Bot) -> Result<()> {
    let (store, now) = (bot.store(), bot.now());
    if store.read(|db| Ok(decided(db, now)?.is_empty() && untold(db, now)?.is_empty()))? {
        return Ok(());
    }
    store.write(|db| {
        decided(db, now)?.iter().try_for_each(|(about, outcome)| telegram::close(db, about, outcome))?;
        for (chat, request) in untold(db, now)? {
            let asker = runs::get(db, request.run_id.as_deref().unwrap_or_default())?;
            let text = request_text::text(&request, asker.as_ref(), now, bot.config.timezone);
            let (about, buttons) = (About::Request { id: request.id }, request_text::buttons(&request));
            let message = Outgoing { org: request.org, about, buttons, ..Outgoing::new(chat, text) };
            telegram::queue(db, message, now)?;
        }
        Ok(())
    })
}

/// The requests that have ended while their messages are open, each with its outcome.
fn decided(db: &Db, now: Time) -> Result<Vec<(About, String)>> {
    let mut decided = Vec::new();
    for about in telegram::unclosed(db)? {
        let About::Request { id } = about else { continue };
        let request = requests::get(db, id)?;
        let outcome = request.map_or(Some("Closed.".into()), |request| request_text::outcome(&request, now));
        decided.extend(outcome.map(|outcome| (about, outcome)));
    }
    Ok(decided)
}

/// The requests to queue now, each with the chat that lacks it.
fn untold(db: &Db, now: Time) -> Result<Vec<(i64, Request)>> {
    let mut open = requests::open(db)?;
    // That Telegram was down is no news by the time that it can be sent.
    open.retain(|request| {
        alerts::is_due(request, now) && !request.has_expired(now) && request.scope != OUTAGE_SCOPE
    });
    // A live run waits for an approval.
    sort::by_key(&mut open, |request| std::cmp::Reverse(request.kind as u8));
    let mut untold = Vec::new();
    for (chat, person) in people::chats(db)? {
        let mut room = if telegram::is_busy(db, chat)? { 0 } else { ALERTS_AT_ONCE };
        for request in open.iter().filter(|request| person.may_see(request.org.as_deref())) {
            let is_alert = request.kind == RequestKind::Alert;
            if (!is_alert || room > 0) && !telegram::has(db, chat, &About::Request { id: request.id })? {
                room -= usize::from(is_alert);
                untold.push((chat, request.clone()));
            }
        }
    }
    Ok(untold)
}
