//! All that the worker says to a session after its prompt. A message stays until the CLI confirms that it has it.

use anyhow::Result;

use super::{Db, rows};
use crate::model::InboxMessage;

/// An agent's, which outlasts its sessions.
pub fn mailbox(agent: &str) -> String {
    format!("agent:{agent}")
}

/// The agents that have unread mail, the one with the oldest first.
pub fn agents_with_mail(db: &Db) -> Result<Vec<String>> {
    let sql = "SELECT json_quote(substr(recipient, 7)) FROM inbox WHERE recipient > 'agent:' AND recipient < 'agent;'
               GROUP BY recipient ORDER BY min(seq)";
    rows::all(db, sql, [])
}

/// `recipient` is a session's id or a mailbox.
pub fn push(db: &Db, recipient: &str, text: &str) -> Result<()> {
    push_mail(db, recipient, text, 0)
}

pub fn push_mail(db: &Db, recipient: &str, text: &str, hops: u32) -> Result<()> {
    let message = InboxMessage { id: crate::model::new_id(), text: text.to_string(), hops };
    let values = (&message.id, recipient, rows::doc(&message)?);
    rows::execute(db, "INSERT INTO inbox (id, recipient, doc) VALUES (?, ?, ?)", values)
}

/// Oldest first.
pub fn unread(db: &Db, recipient: &str) -> Result<Vec<InboxMessage>> {
    rows::all(db, "SELECT doc FROM inbox WHERE recipient = ? ORDER BY seq", [recipient])
}

pub fn mark_read(db: &Db, ids: &[String]) -> Result<()> {
    ids.iter().try_for_each(|id| rows::execute(db, "DELETE FROM inbox WHERE id = ?", [id]))
}

pub fn forward(db: &Db, from: &str, to: &str) -> Result<()> {
    rows::execute(db, "UPDATE inbox SET recipient = ? WHERE recipient = ?", [to, from])
}
