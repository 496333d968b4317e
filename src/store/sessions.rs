//! The table of sessions.

use anyhow::Result;

use super::{Db, rows};
use crate::model::SessionState;

pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

pub fn get(db: &Db, id: &str) -> Result<SessionState> {
    Ok(rows::one(db, "SELECT doc FROM sessions WHERE id = ?", [id])?.unwrap_or_default())
}

pub fn update<T>(db: &Db, id: &str, change: impl FnOnce(&mut SessionState) -> T) -> Result<T> {
    let mut session = get(db, id)?;
    let value = change(&mut session);
    rows::execute(db, "INSERT OR REPLACE INTO sessions VALUES (?, ?)", (id, rows::doc(&session)?))?;
    Ok(value)
}
