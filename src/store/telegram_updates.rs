//! What people have sent to the Telegram bot and is not yet handled, and how far it has been fetched.

use std::time::Duration;

use anyhow::Result;

use super::{Db, facts, rows};
use crate::base::clock::{self, Time};
use crate::model::Incoming;

/// Telegram keeps an update for a day, and after a quiet week may go on from a lower id.
const OFFSET_LIFE: Duration = Duration::from_secs(3 * 86_400);

fn offset_name(bot: i64) -> String {
    format!("telegram_offset:{bot}")
}

/// The offset that Telegram may not have been told yet.
pub fn offset(db: &Db, bot: i64, now: Time) -> Result<Option<i64>> {
    let stored: Option<(i64, Time)> = facts::get(db, &offset_name(bot))?;
    Ok(stored.filter(|(_, at)| clock::between(*at, now) < OFFSET_LIFE).map(|(offset, _)| offset))
}

pub fn set_offset(db: &Db, bot: i64, offset: Option<i64>, now: Time) -> Result<()> {
    match offset {
        Some(offset) => facts::set(db, &offset_name(bot), &(offset, now)),
        None => facts::clear(db, &offset_name(bot)),
    }
}

pub fn insert(db: &Db, update: &Incoming) -> Result<()> {
    let values = (&update.id, update.sent_at.timestamp_millis(), rows::doc(update)?);
    rows::execute(db, "INSERT INTO telegram_updates (id, sent_at, doc) VALUES (?, ?, ?)", values)
}

/// The oldest that is not among `except`.
pub fn next(db: &Db, except: &[&String]) -> Result<Option<Incoming>> {
    let sql = "SELECT doc FROM telegram_updates WHERE id NOT IN (SELECT value FROM json_each(?))
               ORDER BY seq LIMIT 1";
    rows::one(db, sql, [rows::doc(&except)?])
}

pub fn is_stored(db: &Db, id: &str) -> Result<bool> {
    Ok(rows::one(db, "SELECT 'true' FROM telegram_updates WHERE id = ?", [id])?.unwrap_or(false))
}

/// From now on it reads as a repeat.
pub fn mark_begun(db: &Db, update: &Incoming) -> Result<()> {
    let doc = rows::doc(&Incoming { is_repeat: true, ..update.clone() })?;
    rows::execute(db, "UPDATE telegram_updates SET doc = ? WHERE id = ?", (doc, &update.id))
}

pub fn mark_handled(db: &Db, id: &str) -> Result<()> {
    rows::execute(db, "DELETE FROM telegram_updates WHERE id = ?", [id])
}

pub fn delete_chat(db: &Db, chat: i64) -> Result<()> {
    rows::execute(db, "DELETE FROM telegram_updates WHERE doc ->> 'chat' = ?", [chat])
}

pub fn delete_old(db: &Db, before: Time) -> Result<()> {
    rows::execute(db, "DELETE FROM telegram_updates WHERE sent_at < ?", [before.timestamp_millis()])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::Clock;
    use crate::store::Store;

    #[test]
    fn an_offset_belongs_to_one_bot_and_does_not_outlast_a_quiet_week() {
        let (store, now) = (Store::in_memory().unwrap(), Clock::fake().now());
        store.write(|db| set_offset(db, 1, Some(900), now)).unwrap();
        let after =
            |bot, days| store.read(|db| offset(db, bot, now + chrono::TimeDelta::days(days))).unwrap();
        assert_eq!([after(1, 1), after(2, 1), after(1, 7)], [Some(900), None, None]);
    }
}
