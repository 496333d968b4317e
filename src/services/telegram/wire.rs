//! The Bot API's JSON, as far as the worker reads it.

use chrono::DateTime;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::base::clock::Time;
use crate::model::{Incoming, Press, new_id};

#[derive(Deserialize)]
pub(super) struct Answer {
    pub ok: bool,
    #[serde(default)]
    pub result: Value,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub parameters: Parameters,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Parameters {
    pub retry_after: u64,
}

/// Its content is read later, so that one odd update cannot fail its batch.
#[derive(Deserialize)]
pub struct Update {
    pub update_id: i64,
    #[serde(default)]
    message: Value,
    #[serde(default)]
    callback_query: Value,
}

#[derive(Deserialize)]
pub struct User {
    pub id: i64,
    pub is_bot: bool,
    pub username: Option<String>,
}

#[derive(Deserialize)]
struct Chat {
    id: i64,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
pub(super) struct Message {
    pub message_id: i64,
    date: i64,
    chat: Chat,
    from: Option<User>,
    sender_chat: Option<IgnoredAny>,
    forward_origin: Option<IgnoredAny>,
    via_bot: Option<IgnoredAny>,
    reply_to_message: Option<Box<Message>>,
    text: Option<String>,
    caption: Option<String>,
    media_group_id: Option<String>,
    #[serde(default)]
    photo: Vec<PhotoSize>,
    document: Option<Document>,
}

#[derive(Deserialize)]
struct PhotoSize {
    file_id: String,
    width: u32,
    height: u32,
}

#[derive(Deserialize)]
struct Document {
    file_id: String,
    #[serde(default)]
    mime_type: String,
}

#[derive(Deserialize)]
struct CallbackQuery {
    id: String,
    from: User,
    message: Option<Message>,
    data: String,
}

#[derive(Deserialize)]
pub(super) struct File {
    pub file_path: String,
}

impl Update {
    /// `None` unless it is from a human, in their own private chat.
    pub fn incoming(&self, bot: i64, now: Time) -> Option<Incoming> {
        let incoming = match Message::deserialize(&self.message) {
            Ok(message) => message.incoming(bot)?,
            Err(_) => CallbackQuery::deserialize(&self.callback_query).ok()?.incoming(now)?,
        };
        Some(Incoming { id: new_id(), bot, ..incoming })
    }
}

impl Chat {
    fn belongs_to(&self, user: &User) -> bool {
        self.kind == "private" && self.id == user.id
    }
}

impl Message {
    fn incoming(self, bot: i64) -> Option<Incoming> {
        self.from.filter(|from| !from.is_bot && self.chat.belongs_to(from) && self.sender_chat.is_none())?;
        let photo = self.photo.into_iter().max_by_key(|size| u64::from(size.width) * u64::from(size.height));
        let document = self.document.filter(|document| document.mime_type.starts_with("image/"));
        let replied = self.reply_to_message.filter(|to| to.from.as_ref().is_some_and(|from| from.id == bot));
        let image = photo.map(|size| size.file_id).or(document.map(|document| document.file_id));
        // The caption of another kind of file would be acted on without what it speaks of.
        let caption = self.caption.filter(|_| image.is_some());
        Some(Incoming {
            chat: self.chat.id,
            message_id: Some(self.message_id),
            text: self.text.or(caption).unwrap_or_default(),
            image,
            album: self.media_group_id,
            reply_to: replied.map(|to| to.message_id),
            is_forwarded: self.forward_origin.is_some() || self.via_bot.is_some(),
            sent_at: DateTime::from_timestamp(self.date, 0)?,
            ..Incoming::default()
        })
    }
}

impl CallbackQuery {
    fn incoming(self, now: Time) -> Option<Incoming> {
        let is_own = !self.from.is_bot && self.message.is_none_or(|under| under.chat.belongs_to(&self.from));
        let press = Some(Press { query_id: self.id, data: self.data });
        is_own.then(|| Incoming { chat: self.from.id, press, sent_at: now, ..Incoming::default() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(more: Value) -> Option<Incoming> {
        let mut message = json!({"message_id": 3, "date": 60, "chat": {"id": 7, "type": "private"}, "from": {"id": 7, "is_bot": false}});
        message.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        Update::deserialize(json!({"update_id": 1, "message": message}))
            .unwrap()
            .incoming(1, Time::UNIX_EPOCH)
    }

    #[test]
    fn only_a_human_in_their_private_chat_is_read() {
        assert_eq!(read(json!({"text": "hi"})).unwrap().text, "hi");
        for more in [
            json!({"chat": {"id": -5, "type": "group"}}),
            json!({"from": {"id": 7, "is_bot": true}}),
            json!({"from": {"id": 8, "is_bot": false}}),
            json!({"from": null}),
            json!({"sender_chat": {}}),
            json!({"text": 5}),
        ] {
            assert_eq!(read(more.clone()), None, "{more}");
        }
    }

    #[test]
    fn an_image_is_the_largest_size_or_a_file() {
        let size = |id, side| json!({"file_id": id, "width": side, "height": side});
        let photo =
            read(json!({"caption": "see", "photo": [size("a", 9), size("b", 99), size("c", 20)]})).unwrap();
        assert_eq!((&*photo.text, photo.image.as_deref()), ("see", Some("b")));
        let file = |kind| read(json!({"document": {"file_id": "d", "mime_type": kind}})).unwrap().image;
        assert_eq!([file("image/png"), file("text/plain")], [Some("d".into()), None]);
    }
}
