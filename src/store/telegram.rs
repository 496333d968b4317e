//! The messages that the Telegram bot is to send, and has sent. Any process may queue one.

use anyhow::Result;

use super::{Db, rows};
use crate::base::clock::Time;
use crate::base::text::{cut, secrets};
use crate::model::{About, Outgoing, new_id};

/// In characters. The middle of a longer text is left out.
const LONGEST_TEXT: usize = 40_000;

/// Gives it an id of its own, so one value can be queued for several chats.
pub fn queue(db: &Db, message: Outgoing, now: Time) -> Result<()> {
    let text = cut::head_and_tail(&secrets::mask(&message.text), LONGEST_TEXT);
    let message = Outgoing { id: new_id(), text, queued_at: now, ..message };
    let is_open = !message.buttons.is_empty() || matches!(message.about, About::Request { .. });
    rows::execute(
        db,
        "INSERT INTO telegram_messages (id, chat, about, due, open, queued_at, doc) VALUES (?, ?, ?, 1, ?, ?, ?)",
        (
            &message.id,
            message.chat,
            rows::doc(&message.about)?,
            is_open,
            now.timestamp_millis(),
            rows::doc(&message)?,
        ),
    )
}

/// Whether one was queued, whatever became of it.
pub fn has(db: &Db, chat: i64, about: &About) -> Result<bool> {
    let sql = "SELECT 'true' FROM telegram_messages WHERE about = ? AND chat = ? LIMIT 1";
    Ok(rows::one(db, sql, (rows::doc(about)?, chat))?.unwrap_or(false))
}

/// Those that were sent lose their buttons and gain the note. The others are never sent.
pub fn close(db: &Db, about: &About, note: &str) -> Result<()> {
    let sql = "UPDATE telegram_messages SET open = 0, due = 1, note = ? WHERE open AND about = ?";
    rows::execute(db, sql, (cut::head(&secrets::mask(note), 500), rows::doc(about)?))
}

/// What the messages that can still be closed are about.
pub fn unclosed(db: &Db) -> Result<Vec<About>> {
    rows::all(db, "SELECT DISTINCT about FROM telegram_messages WHERE open", [])
}

pub fn open_in(db: &Db, chat: i64) -> Result<Vec<Outgoing>> {
    rows::all(db, "SELECT doc FROM telegram_messages WHERE open AND chat = ?", [chat])
}

/// For each chat, the oldest message that waits to be sent or edited, with its note if it is closed.
pub fn due(db: &Db) -> Result<Vec<(Outgoing, Option<String>)>> {
    let sql = "SELECT json_array(json(doc), note) FROM telegram_messages
               WHERE seq IN (SELECT min(seq) FROM telegram_messages WHERE due GROUP BY chat) ORDER BY seq";
    rows::all(db, sql, [])
}

/// Whether anything waits to be sent or edited in the chat.
pub fn is_busy(db: &Db, chat: i64) -> Result<bool> {
    let sql = "SELECT 'true' FROM telegram_messages WHERE due AND chat = ? LIMIT 1";
    Ok(rows::one(db, sql, [chat])?.unwrap_or(false))
}

/// Deletes the chat's messages that are not yet sent whole.
pub fn delete_unsent(db: &Db, chat: i64) -> Result<()> {
    rows::execute(db, "DELETE FROM telegram_messages WHERE due AND note IS NULL AND chat = ?", [chat])
}

/// Whoever is paired with the chat later inherits no message and no button.
pub fn delete_chat(db: &Db, chat: i64) -> Result<()> {
    rows::execute(db, "DELETE FROM telegram_messages WHERE chat = ?", [chat])
}

/// Has the sender look again at the chat's open messages. It sends what the present bot has not delivered.
pub fn retry_open(db: &Db, chat: i64) -> Result<()> {
    rows::execute(db, "UPDATE telegram_messages SET due = 1 WHERE open AND chat = ?", [chat])
}

/// Records the parts that have been sent.
pub fn save(db: &Db, message: &Outgoing) -> Result<()> {
    rows::execute(db, "UPDATE telegram_messages SET doc = ? WHERE id = ?", (rows::doc(message)?, &message.id))
}

/// `note` is what `due` gave. A message that was closed since then stays due, for its edit.
pub fn mark_done(db: &Db, id: &str, note: Option<&str>) -> Result<()> {
    rows::execute(db, "UPDATE telegram_messages SET due = 0 WHERE id = ? AND note IS ?", (id, note))
}

pub fn get(db: &Db, chat: i64, id: &str) -> Result<Option<Outgoing>> {
    rows::one(db, "SELECT doc FROM telegram_messages WHERE id = ? AND chat = ?", (id, chat))
}

/// The one that has this message among its parts.
pub fn sent_as(db: &Db, bot: i64, chat: i64, message_id: i64) -> Result<Option<Outgoing>> {
    let sql = "SELECT doc FROM telegram_messages WHERE chat = ? AND doc ->> 'bot' = ?
               AND ? IN (SELECT value FROM json_each(doc, '$.message_ids')) ORDER BY seq DESC LIMIT 1";
    rows::one(db, sql, (chat, bot, message_id))
}

/// A message about a request stays for as long as the request is open.
pub fn delete_old(db: &Db, before: Time) -> Result<()> {
    let sql = "DELETE FROM telegram_messages WHERE queued_at < ? AND NOT EXISTS
               (SELECT 1 FROM requests WHERE requests.id = about ->> '$.request.id' AND requests.open)";
    rows::execute(db, sql, [before.timestamp_millis()])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::Clock;
    use crate::model::Request;
    use crate::store::{Store, requests};

    fn check(test: impl FnOnce(&Db, Time) -> Result<()>) {
        Store::in_memory().unwrap().write(|db| test(db, Clock::fake().now())).unwrap();
    }

    #[test]
    fn a_message_that_is_closed_while_it_is_sent_is_then_edited() {
        check(|db, now| {
            let about = About::Request { id: 1 };
            queue(db, Outgoing { about: about.clone(), ..Outgoing::new(7, "May I?") }, now)?;
            let (message, _) = due(db)?.remove(0);
            close(db, &about, "Denied.")?;
            mark_done(db, &message.id, None)?;
            assert_eq!(due(db)?, [(message.clone(), Some("Denied.".into()))]);
            mark_done(db, &message.id, Some("Denied."))?;
            close(db, &about, "Again.")?;
            assert_eq!((due(db)?, unclosed(db)?), (vec![], vec![]));
            Ok(())
        });
    }

    #[test]
    fn a_message_id_belongs_to_one_bot_and_one_chat() {
        check(|db, now| {
            queue(db, Outgoing { bot: Some(1), message_ids: vec![4, 5], ..Outgoing::new(7, "a") }, now)?;
            let found = [(1, 7, 4), (1, 7, 5), (2, 7, 5), (1, 8, 5), (1, 7, 6)]
                .map(|(bot, chat, id)| sent_as(db, bot, chat, id).unwrap().is_some());
            assert_eq!(found, [true, true, false, false, false]);
            Ok(())
        });
    }

    #[test]
    fn old_messages_go_unless_their_request_is_open() {
        check(|db, now| {
            let id = requests::insert(db, Request::default())?.id;
            let abouts = [About::Request { id }, About::Request { id: id + 1 }, About::Nothing];
            for about in abouts.clone() {
                queue(db, Outgoing { about, ..Outgoing::new(7, "a") }, now)?;
            }
            delete_old(db, now)?;
            assert!(has(db, 7, &About::Nothing)?);
            delete_old(db, now + chrono::TimeDelta::seconds(1))?;
            assert_eq!(abouts.map(|about| has(db, 7, &about).unwrap()), [true, false, false]);
            Ok(())
        });
    }
}
