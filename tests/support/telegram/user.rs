//! Someone with the Telegram app. What sends a message gives that message's id.

use serde_json::{Value, json};

use super::{Message, Telegram};
use crate::support::{World, wait_for, wait_until};

#[derive(Clone)]
pub struct User {
    pub id: i64,
    telegram: Telegram,
}

impl Telegram {
    pub fn user(&self, id: i64) -> User {
        User { id, telegram: self.clone() }
    }
}

impl World {
    /// Pairs through `people pair` and `/start`, so the daemon must run. No orgs means all of them.
    #[track_caller]
    pub fn pair(&self, user: &User, name: &str, orgs: &[&str]) {
        let mut args = vec!["people", "pair", name, "--json"];
        args.extend(orgs.iter().flat_map(|org| ["--org", org]));
        let (printed, before) = (self.run(&args).exits(0).json(), user.messages().len());
        user.say(&format!("/start {}", printed["code"].as_str().unwrap()));
        wait_for("the bot welcomes them", || user.messages().get(before).cloned());
    }
}

impl User {
    fn account(&self) -> Value {
        json!({"id": self.id, "is_bot": false, "first_name": "Test"})
    }

    /// A message with these fields added or replaced.
    pub fn send(&self, fields: Value) -> i64 {
        let mut state = self.telegram.state.lock();
        let chat = fields["chat"]["id"].as_i64().unwrap_or(self.id);
        let id = state.next_message_id(chat);
        let mut message = json!({
            "message_id": id, "from": self.account(), "chat": {"id": chat, "type": "private"},
            "date": chrono::Utc::now().timestamp(),
        });
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        state.reachable.insert(chat);
        state.push("message", message);
        id
    }

    pub fn say(&self, text: &str) -> i64 {
        self.send(json!({"text": text}))
    }

    pub fn reply(&self, to: &Message, text: &str) -> i64 {
        let original = self.telegram.state.lock().render(to);
        self.send(json!({"text": text, "reply_to_message": original}))
    }

    pub fn forward(&self, text: &str) -> i64 {
        self.send(json!({"text": text, "forward_origin": {"type": "hidden_user", "date": 1, "sender_user_name": "X"}}))
    }

    /// It has two sizes, and `bytes` are those of the larger.
    pub fn send_photo(&self, bytes: impl AsRef<[u8]>, caption: &str) -> i64 {
        let mut fields = json!({"photo": [self.upload(b"thumbnail", 90), self.upload(bytes.as_ref(), 1280)]});
        if !caption.is_empty() {
            fields["caption"] = caption.into();
        }
        self.send(fields)
    }

    /// One size of a photo, for `send`.
    pub fn upload(&self, bytes: &[u8], side: u32) -> Value {
        let mut state = self.telegram.state.lock();
        let id = format!("file-{}", state.files.len());
        state.files.insert(id.clone(), bytes.into());
        json!({"file_id": id, "file_unique_id": id, "width": side, "height": side, "file_size": bytes.len()})
    }

    #[track_caller]
    pub fn press(&self, under: &Message, label: &str) {
        let button = under.buttons.iter().find(|(own, _)| own == label);
        self.press_data(under, &button.unwrap_or_else(|| panic!("no button `{label}` in {under:?}")).1);
    }

    /// A client can send any data.
    pub fn press_data(&self, under: &Message, data: &str) {
        let mut state = self.telegram.state.lock();
        let id = format!("query-{}", state.last_update);
        let query = json!({"id": id, "from": self.account(), "message": state.render(under), "chat_instance": "1", "data": data});
        state.spinning.insert(id);
        state.push("callback_query", query);
    }

    /// Until they write again.
    pub fn block(&self) {
        self.telegram.state.lock().reachable.remove(&self.id);
    }

    /// What the bot has sent them, oldest first.
    pub fn messages(&self) -> Vec<Message> {
        self.telegram.state.lock().sent.iter().filter(|message| message.chat == self.id).cloned().collect()
    }

    /// The newest message that holds this text.
    #[track_caller]
    pub fn wait_for(&self, part: &str) -> Message {
        wait_for(&format!("the bot says `{part}`"), || {
            self.messages().into_iter().rfind(|message| message.text.contains(part))
        })
    }

    /// Says this, and gives the bot's reply.
    #[track_caller]
    pub fn ask(&self, text: &str) -> Message {
        self.wait_for_reply(self.say(text))
    }

    /// Replies to a message, and gives the text of the bot's reply.
    #[track_caller]
    pub fn answer(&self, to: &Message, text: &str) -> String {
        self.wait_for_reply(self.reply(to, text)).text
    }

    #[track_caller]
    pub fn wait_until_closed(&self, message: &Message, note: &str) {
        wait_until(&format!("the message has no buttons and says `{note}`"), || {
            let is_closed = |now: &Message| now.buttons.is_empty() && now.text.ends_with(note);
            self.messages().iter().any(|now| now.id == message.id && is_closed(now))
        });
    }

    #[track_caller]
    pub fn wait_for_reply(&self, to: i64) -> Message {
        wait_for("the bot replies", || {
            self.messages().into_iter().find(|message| message.reply_to == Some(to))
        })
    }
}
