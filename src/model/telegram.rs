//! What a person has sent to the Telegram bot, and what the bot sends.

use serde::{Deserialize, Serialize};

use super::person::Person;
use super::run::new_id;
use crate::base::clock::Time;

/// A private chat has its user's id.
pub fn telegram_address(chat: i64) -> String {
    format!("telegram:{chat}")
}

pub fn telegram_chat(address: &str) -> Option<i64> {
    address.strip_prefix("telegram:")?.parse().ok()
}

/// A message or a button press in a private chat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Incoming {
    /// Stored before it is handled. What it starts takes this id, so a repeat after a crash finds it.
    pub id: String,
    /// The bot that received it. Message ids and file ids mean nothing to another.
    pub bot: i64,
    pub chat: i64,
    /// `None` for a press.
    pub message_id: Option<i64>,
    /// Its text or caption.
    pub text: String,
    /// The file id of a photo, or of an image that was sent as a file.
    pub image: Option<String>,
    /// Shared by the messages of one album.
    pub album: Option<String>,
    /// The id of the bot's message that it replies to.
    pub reply_to: Option<i64>,
    pub press: Option<Press>,
    /// Its words are someone else's.
    pub is_forwarded: bool,
    /// Its handling began before, and did not end.
    pub is_repeat: bool,
    pub sent_at: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Press {
    pub query_id: String,
    pub data: String,
}

/// Decides what a reply to a message means.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum About {
    #[default]
    Nothing,
    Request {
        id: i64,
    },
    Report {
        org: String,
        task: String,
        run: String,
    },
    Draft(Draft),
    Card {
        org: String,
        /// That of its draft.
        key: String,
    },
    Turn {
        agent: String,
        run: String,
    },
}

/// A task that a person has written, and that is not filed yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    /// It is filed once under this.
    pub key: String,
    pub title: String,
    pub body: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Button {
    pub label: String,
    /// A press counts as a reply with this text.
    pub word: String,
}

/// A text for one chat. A long one is sent as several messages, and the last has the buttons.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outgoing {
    /// Random, so that a button from an earlier state folder matches no row.
    pub id: String,
    pub chat: i64,
    /// With `None`, any person may get it.
    pub org: Option<String>,
    pub text: String,
    pub buttons: Vec<Button>,
    pub about: About,
    /// The bot that `reply_to` and `message_ids` belong to.
    pub bot: Option<i64>,
    pub reply_to: Option<i64>,
    /// One for each part that has been sent.
    pub message_ids: Vec<i64>,
    pub queued_at: Time,
}

impl Button {
    pub fn new(label: impl Into<String>, word: impl Into<String>) -> Button {
        Button { label: label.into(), word: word.into() }
    }
}

impl Outgoing {
    pub fn new(chat: i64, text: impl Into<String>) -> Outgoing {
        Outgoing { id: new_id(), chat, text: text.into(), ..Outgoing::default() }
    }

    pub fn is_for(&self, person: &Person) -> bool {
        self.org.as_ref().is_none_or(|org| person.sees(org))
    }

    /// What a press on the button at `index` carries.
    pub fn button_data(&self, index: usize) -> String {
        format!("{}:{index}", self.id)
    }
}

impl Press {
    /// The id of the `Outgoing`, and the button's index.
    pub fn button(&self) -> Option<(&str, usize)> {
        let (id, index) = self.data.split_once(':')?;
        Some((id, index.parse().ok()?))
    }
}
