//! All that the worker says to a session after its prompt. A message stays until the CLI confirms that it has it.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::store::{Db, rows};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: String,
    /// Ready to send: outside text in it is already fenced.
    pub text: String,
}

/// `recipient` is a session's id.
pub fn push(db: &Db, recipient: &str, text: &str) -> Result<()> {
    let message = Message { id: super::new_id(), text: text.to_string() };
    let values = (&message.id, recipient, rows::doc(&message)?);
    rows::execute(db, "INSERT INTO inbox (id, recipient, doc) VALUES (?, ?, ?)", values).map(drop)
}

/// Oldest first.
pub fn unread(db: &Db, recipient: &str) -> Result<Vec<Message>> {
    rows::all(db, "SELECT doc FROM inbox WHERE recipient = ? ORDER BY seq", [recipient])
}

pub fn mark_read(db: &Db, ids: &[String]) -> Result<()> {
    ids.iter().try_for_each(|id| rows::execute(db, "DELETE FROM inbox WHERE id = ?", [id]).map(drop))
}

pub fn forward(db: &Db, from: &str, to: &str) -> Result<()> {
    rows::execute(db, "UPDATE inbox SET recipient = ? WHERE recipient = ?", [to, from]).map(drop)
}
