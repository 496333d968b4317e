//! Fuzz targets for what Telegram sends, and for what is sent to it.

use serde::Deserialize;
use serde_json::Value;

use super::split;
use super::wire::Update;
use crate::base::clock::Time;

pub fn update(bytes: &[u8]) {
    let Ok(json) = serde_json::from_slice::<Value>(bytes) else { return };
    let Ok(update) = Update::deserialize(&json) else { return };
    let Some(incoming) = update.incoming(1, Time::UNIX_EPOCH) else { return };
    let (from, chat) = match incoming.press {
        Some(_) => (&json["callback_query"]["from"], &json["callback_query"]["message"]["chat"]),
        None => (&json["message"]["from"], &json["message"]["chat"]),
    };
    assert!(from["is_bot"] != true, "a bot was read");
    assert!(chat["type"].as_str().is_none_or(|kind| kind == "private"), "a group was read");
    for id in [&from["id"], &chat["id"]] {
        assert!(id.is_null() || *id == incoming.chat, "it counts as another person's");
    }
}

pub fn split(bytes: &[u8]) {
    let piece = String::from_utf8_lossy(bytes);
    let text = piece.repeat(2 * split::LONGEST_MESSAGE / piece.chars().count().max(1) + 1);
    let parts = split::parts(&text);
    for part in &parts {
        assert!(part.encode_utf16().count() <= split::LONGEST_MESSAGE && !part.trim().is_empty());
    }
    let shown = |text: &str| text.split_whitespace().collect::<String>();
    assert!(shown(&parts.concat()) == shown(&text), "text was lost");
}
