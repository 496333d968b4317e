//! What Telegram knows of one bot.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

/// One that the bot has sent, as it now reads.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub id: i64,
    pub chat: i64,
    pub text: String,
    /// Each as its label and its data.
    pub buttons: Vec<(String, String)>,
    pub reply_to: Option<i64>,
}

#[derive(Clone, Debug)]
pub enum Fault {
    /// A proxy's page, with 502.
    Down,
    /// Down only for a call with an offset, so Telegram never learns what has been fetched.
    DownWithOffset,
    /// Down only for a call whose JSON holds this.
    DownWith(&'static str),
    Unauthorized,
    Webhook,
    /// 429 for one call, and for any other that comes within these seconds.
    RateLimit(u64),
    Redirect(String),
}

#[derive(Default)]
pub struct State {
    pub token: String,
    /// Those that no offset has confirmed.
    pub updates: Vec<Value>,
    pub last_update: i64,
    /// Counts the calls of `getUpdates`. Each ends the one before.
    pub polls: u64,
    /// The poll that is being held.
    pub waiting: Option<u64>,
    pub sent: Vec<Message>,
    pub last_message: HashMap<i64, i64>,
    /// The chats that have written to the bot, and have not blocked it since.
    pub reachable: HashSet<i64>,
    /// The presses that have not been answered.
    pub spinning: HashSet<String>,
    /// By file id.
    pub files: HashMap<String, Vec<u8>>,
    /// By method.
    pub faults: BTreeMap<String, Fault>,
    pub limited_until: Option<std::time::Instant>,
    /// Each as its method and its answer's status, which is 0 until it has one.
    pub calls: Vec<(String, u16)>,
}

impl State {
    pub fn new(token: &str) -> State {
        State { token: token.into(), last_update: 7000, ..State::default() }
    }

    pub fn bot(&self) -> Value {
        let id: i64 = self.token.split(':').next().unwrap().parse().unwrap();
        json!({"id": id, "is_bot": true, "first_name": "Worker", "username": "worker_test_bot"})
    }

    pub fn next_message_id(&mut self, chat: i64) -> i64 {
        let last = self.last_message.entry(chat).or_default();
        *last += 1;
        *last
    }

    pub fn push(&mut self, kind: &str, content: Value) {
        self.last_update += 1;
        self.updates.push(json!({"update_id": self.last_update, kind: content}));
    }

    pub fn render(&self, message: &Message) -> Value {
        json!({
            "message_id": message.id, "from": self.bot(), "chat": {"id": message.chat, "type": "private"},
            "date": chrono::Utc::now().timestamp(), "text": message.text,
        })
    }
}
