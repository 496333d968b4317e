//! The outbox's rows. A write is queued in the same transaction as the decision that caused it.

use anyhow::Result;

use super::{Db, entries, facts, rows};
use crate::base::clock::Time;
use crate::base::sort;
use crate::base::text::secrets;
use crate::config::schema::Stage;
use crate::model::{Address, Item, Write, WriteResult};

pub fn push(db: &Db, address: &Address, mut write: Write, now: Time) -> Result<i64> {
    let texts = match &mut write {
        Write::Move { .. } => Vec::new(),
        Write::Facts(facts) => facts.iter_mut().map(|(_, value)| value).collect(),
        Write::Note { note, plain, .. } => vec![&mut note.text, plain],
        Write::Feedback { text, .. } => vec![text],
        Write::Entry { entry, .. } => vec![&mut entry.title, &mut entry.body],
        Write::Proposal(proposal) => vec![&mut proposal.title, &mut proposal.body],
    };
    texts.into_iter().for_each(|text| *text = secrets::mask(text));
    rows::execute(
        db,
        "INSERT INTO outbox (org, lane, doc) VALUES (?, ?, '')",
        (&address.org, &address.lane),
    )?;
    let item = Item {
        id: db.last_insert_rowid(),
        address: address.clone(),
        write,
        queued_at: now,
        result: None,
        failures: 0,
        not_before: now,
        forbidden_until: None,
        unsure_since: None,
        is_unanswered: false,
        text_refused: false,
        error: None,
    };
    save(db, &item)?;
    Ok(item.id)
}

pub fn save(db: &Db, item: &Item) -> Result<()> {
    if let (Some(WriteResult::SetAside), Some(since), Write::Entry { entry, .. }) =
        (item.result, item.unsure_since, &item.write)
    {
        facts::set(db, &entries::unsure_fact(&item.address.org, &entry.token), &since)?;
    }
    let values = (item.result.map(WriteResult::name), rows::doc(item)?, item.id);
    rows::execute(db, "UPDATE outbox SET fate = ?, doc = ? WHERE id = ?", values)
}

/// Treats the write as one that may have been saved at `since`.
pub fn mark_unsure(db: &Db, id: i64, since: Time) -> Result<()> {
    item(db, id)?.map_or(Ok(()), |item| save(db, &Item { unsure_since: Some(since), ..item }))
}

pub fn item(db: &Db, id: i64) -> Result<Option<Item>> {
    rows::one(db, "SELECT doc FROM outbox WHERE id = ?", [id])
}

pub fn pending(db: &Db, org: &str) -> Result<Vec<Item>> {
    oldest_first(db, "fate IS NULL AND org = ?", [org])
}

fn oldest_first(db: &Db, condition: &str, params: impl rusqlite::Params) -> Result<Vec<Item>> {
    let mut items: Vec<Item> = rows::all(db, &format!("SELECT doc FROM outbox WHERE {condition}"), params)?;
    sort::by_key(&mut items, |item| item.id);
    Ok(items)
}

pub fn has_pending_move(db: &Db, org: &str, lane: &str) -> Result<bool> {
    let items = oldest_first(db, "fate IS NULL AND org = ? AND lane = ?", [org, lane])?;
    Ok(items.iter().any(|item| matches!(item.write, Write::Move { .. })))
}

/// Sent or not, oldest first. `gc` deletes the old ones that are sent.
pub fn of_lane(db: &Db, org: &str, lane: &str) -> Result<Vec<Item>> {
    oldest_first(db, "org = ? AND lane = ?", [org, lane])
}

pub fn next_in_lane(db: &Db, org: &str, lane: &str) -> Result<Option<Item>> {
    rows::one(
        db,
        "SELECT doc FROM outbox WHERE fate IS NULL AND org = ? AND lane = ? ORDER BY id LIMIT 1",
        [org, lane],
    )
}

/// Those that wait for a person, oldest first. A refused claim does not: the worker claims anew by itself.
pub fn set_aside(db: &Db) -> Result<Vec<Item>> {
    oldest_first(db, "fate = 'set_aside'", []).map(for_a_person)
}

pub fn set_aside_in(db: &Db, org: &str) -> Result<Vec<Item>> {
    oldest_first(db, "fate = 'set_aside' AND org = ?", [org]).map(for_a_person)
}

fn for_a_person(mut items: Vec<Item>) -> Vec<Item> {
    items.retain(|item| !matches!(item.write, Write::Move { to: Stage::InProgress, .. }));
    items
}

/// Of every org, oldest first.
pub fn pending_or_set_aside(db: &Db) -> Result<Vec<Item>> {
    let mut items = set_aside(db)?;
    items.extend(oldest_first(db, "fate IS NULL", [])?);
    sort::by_key(&mut items, |item| item.id);
    Ok(items)
}

/// Makes a write that was set aside pending again, with its full text.
pub fn retry(db: &Db, item: Item, now: Time) -> Result<()> {
    save(db, &Item { result: None, failures: 0, not_before: now, text_refused: false, error: None, ..item })
}

pub fn give_up(db: &Db, item: Item) -> Result<()> {
    save(db, &Item { result: Some(WriteResult::Dropped), ..item })
}

/// Drops the set-aside writes that `landed` has replaced, so that a retry cannot overwrite it.
pub fn give_up_outdated(db: &Db, landed: &Item) -> Result<()> {
    let condition = "fate = 'set_aside' AND org = ? AND lane = ? AND id < ?";
    oldest_first(db, condition, (&landed.address.org, &landed.address.lane, landed.id))?
        .into_iter()
        .filter(|item| landed.write.replaces(&item.write))
        .try_for_each(|item| give_up(db, item))
}

/// Ends every back-off, as a start does. `Retry-After` still holds.
pub fn hurry(db: &Db, now: Time) -> Result<()> {
    for item in oldest_first(db, "fate IS NULL", [])? {
        save(db, &Item { not_before: now, failures: 0, ..item })?;
    }
    Ok(())
}

/// Keeps the writes of claimed tasks, since a claim may still ask what became of them.
pub fn delete_sent(db: &Db, before: Time) -> Result<()> {
    let sql = "DELETE FROM outbox WHERE fate IN ('landed', 'dropped') AND unixepoch(doc ->> 'queued_at', 'subsec') * 1000 < ?
        AND (org, lane) NOT IN (SELECT org, id FROM tasks WHERE claimed)";
    rows::execute(db, sql, [before.timestamp_millis()])
}
