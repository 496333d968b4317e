//! A chat's messages to agents that have no answer yet, in the order of their arrival.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::Incoming;
use crate::store::{Db, facts, telegram_updates};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    /// That of its first update.
    pub id: String,
    /// Fixed at its arrival, so that a later `/agent` does not redirect it.
    pub agent: String,
    pub text: String,
    /// File ids.
    pub images: Vec<String>,
    /// Set while more of its album may join it.
    pub album: Option<String>,
    /// The person has been told that it waits.
    pub is_wait_told: bool,
}

impl Message {
    pub fn new(update: &Incoming, agent: &str) -> Message {
        let mut message = Message {
            id: update.id.clone(),
            agent: agent.into(),
            album: update.album.clone(),
            ..Message::default()
        };
        message.add(update);
        message
    }

    pub fn add(&mut self, update: &Incoming) {
        self.text = format!("{}\n\n{}", self.text, update.text.trim()).trim().into();
        self.images.extend(update.image.clone());
    }
}

fn fact(chat: i64) -> String {
    format!("telegram_waiting:{chat}")
}

/// A message counts for as long as its update is not handled.
pub fn all(db: &Db, chat: i64) -> Result<Vec<Message>> {
    let mut waiting = Vec::new();
    for message in facts::get::<Vec<Message>>(db, &fact(chat))?.unwrap_or_default() {
        if telegram_updates::is_stored(db, &message.id)? {
            waiting.push(message);
        }
    }
    Ok(waiting)
}

/// Replaces the message with its id, or else adds it at the end.
pub fn save(db: &Db, chat: i64, message: &Message) -> Result<()> {
    let mut waiting = all(db, chat)?;
    match waiting.iter_mut().find(|other| other.id == message.id) {
        Some(earlier) => earlier.clone_from(message),
        None => waiting.push(message.clone()),
    }
    facts::set(db, &fact(chat), &waiting)
}

/// Deletes the text of those that are handled.
pub fn prune(db: &Db, chat: i64) -> Result<()> {
    facts::set(db, &fact(chat), &all(db, chat)?)
}
