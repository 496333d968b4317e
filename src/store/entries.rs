//! Where each journal entry and proposal is on the board, once that is known.

use anyhow::Result;

use super::{Db, facts, rows};
use crate::base::clock::Time;
use crate::model::EntryLink;

/// Where a session's entry is, once it is known to be on the board.
pub fn get(db: &Db, org: &str, token: &str) -> Result<Option<EntryLink>> {
    rows::one(db, "SELECT doc FROM entries WHERE org = ? AND token = ?", [org, token])
}

pub fn has_page(db: &Db, org: &str, id: &str) -> Result<bool> {
    let sql = "SELECT doc FROM entries WHERE org = ? AND doc ->> 'id' = ? LIMIT 1";
    Ok(rows::one::<EntryLink>(db, sql, [org, id])?.is_some())
}

pub fn forget(db: &Db, org: &str, token: &str) -> Result<()> {
    rows::execute(db, "DELETE FROM entries WHERE org = ? AND token = ?", [org, token])
}

pub fn save(db: &Db, org: &str, token: &str, link: &EntryLink) -> Result<()> {
    facts::clear(db, &unsure_fact(org, token))?;
    rows::execute(db, "INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", (org, token, rows::doc(link)?))
}

/// When an entry may have been saved by a write that was then set aside.
pub fn unsure_since(db: &Db, org: &str, token: &str) -> Result<Option<Time>> {
    facts::get(db, &unsure_fact(org, token))
}

pub(super) fn unsure_fact(org: &str, token: &str) -> String {
    format!("doubt/{org}/{token}")
}
