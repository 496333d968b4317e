//! What the worker remembers of a session between its runs.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Db, rows};
use crate::services::runner::claude::Totals;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionState {
    /// The CLI may have a conversation under this id, so the next run resumes it.
    pub established: bool,
    pub worked: bool,
    /// What the CLI will count on from.
    pub totals: Totals,
    pub journal: Journal,
    /// Where the CLI keeps its transcripts.
    pub transcripts: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Journal {
    #[default]
    Missing,
    /// Queued by the `journal` tool, as this write of the outbox.
    Queued(i64),
    /// The session wrote it on the board by itself.
    Found,
    Draft,
}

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
