//! The Bot API's methods. Where Telegram would accept what the worker must never send, they refuse it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::state::{Message, State};

/// The error is a status and a description.
pub type Answer = Result<Value, (u16, String)>;

const LARGEST_FILE: usize = 20 << 20;

fn require(holds: bool, otherwise: &str) -> Result<(), (u16, String)> {
    if holds { Ok(()) } else { Err((400, format!("Bad Request: {otherwise}"))) }
}

pub async fn get_updates(state: &Mutex<State>, body: &Value) -> Answer {
    require(body["allowed_updates"] == json!(["message", "callback_query"]), "allowed_updates persists")?;
    let offset = body["offset"].as_i64().unwrap_or(0);
    require(offset >= 0, "a negative offset discards the backlog")?;
    let until = Instant::now() + Duration::from_secs(body["timeout"].as_u64().unwrap_or(0).min(50));
    let (own, token) = {
        let mut state = state.lock();
        state.polls += 1;
        (state.polls, state.token.clone())
    };
    loop {
        {
            let mut state = state.lock();
            if state.token != token {
                return Err((401, "Unauthorized".into()));
            } else if state.polls != own {
                let cause = "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running";
                return Err((409, cause.into()));
            }
            state.updates.retain(|update| update["update_id"].as_i64().unwrap() >= offset);
            if !state.updates.is_empty() || Instant::now() >= until || state.faults.contains_key("getUpdates")
            {
                state.waiting = None;
                return Ok(state.updates.iter().take(100).cloned().collect());
            }
            state.waiting = Some(own);
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub fn call(state: &mut State, method: &str, body: &Value) -> Answer {
    match method {
        "getMe" => Ok(state.bot()),
        "sendMessage" => {
            let mut message = read_message(state, body)?;
            message.id = state.next_message_id(message.chat);
            state.sent.push(message.clone());
            Ok(state.render(&message))
        }
        "editMessageText" => {
            let new = read_message(state, body)?;
            let old = state.sent.iter_mut().find(|old| old.chat == new.chat && body["message_id"] == old.id);
            let old = old.ok_or((400, "Bad Request: message to edit not found".to_string()))?;
            require((&old.text, &old.buttons) != (&new.text, &new.buttons), "message is not modified")?;
            (old.text, old.buttons) = (new.text, new.buttons);
            let edited = old.clone();
            Ok(state.render(&edited))
        }
        "answerCallbackQuery" => {
            require(body["text"].as_str().unwrap_or_default().chars().count() <= 200, "MESSAGE_TOO_LONG")?;
            let id = body["callback_query_id"].as_str().unwrap_or_default();
            require(state.spinning.remove(id), "query is too old and response timeout expired")?;
            Ok(json!(true))
        }
        "getFile" => {
            let id = body["file_id"].as_str().unwrap_or_default();
            require(state.files.contains_key(id), "invalid file_id")?;
            require(state.files[id].len() <= LARGEST_FILE, "file is too big")?;
            Ok(
                json!({"file_id": id, "file_size": state.files[id].len(), "file_path": format!("photos/{id}")}),
            )
        }
        _ => Err((404, "Not Found".into())),
    }
}

fn read_message(state: &State, body: &Value) -> Result<Message, (u16, String)> {
    let (chat, text) = (body["chat_id"].as_i64().unwrap_or(0), body["text"].as_str().unwrap_or_default());
    if !state.reachable.contains(&chat) {
        return Err((403, "Forbidden: bot was blocked by the user".into()));
    }
    require(!text.trim().is_empty(), "message text is empty")?;
    require(text.encode_utf16().count() <= 4096, "message is too long")?;
    require(body["parse_mode"].is_null() && body["entities"].is_null(), "markup can hide a link's target")?;
    require(body["link_preview_options"]["is_disabled"] == true, "a preview fetches the link")?;
    let reply = &body["reply_parameters"];
    require(
        reply.is_null() || reply["allow_sending_without_reply"] == true,
        "message to be replied not found",
    )?;
    let mut buttons = Vec::new();
    let rows = body["reply_markup"]["inline_keyboard"].as_array();
    for key in rows.into_iter().flatten().flat_map(|row| row.as_array().unwrap()) {
        let [label, data] = ["text", "callback_data"].map(|name| key[name].as_str().unwrap_or_default());
        require(!label.is_empty() && (1..=64).contains(&data.len()), "BUTTON_DATA_INVALID")?;
        buttons.push((label.into(), data.into()));
    }
    Ok(Message { id: 0, chat, text: text.trim().into(), buttons, reply_to: reply["message_id"].as_i64() })
}
