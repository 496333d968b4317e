//! The messages of `codex app-server`: JSON-RPC without the `jsonrpc` key. Unknown ones are ignored.

use serde_json::{Value, json};

use crate::base::text::{json, secrets};
use crate::services::runner::child::ParsedLine;
use crate::services::runner::stream_file::Stored;

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    /// To a request of the worker's. The error is the CLI's message.
    Reply {
        id: u64,
        outcome: Result<Value, String>,
    },
    /// The CLI waits for the worker's reply.
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
}

pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Message {
    pub fn parse(line: &[u8]) -> Option<Message> {
        let Value::Object(mut fields) = json::parse(line).ok()?.0 else { return None };
        let mut take = |key: &str| fields.remove(key).unwrap_or_default();
        Some(match (take("method"), take("id")) {
            (Value::String(method), Value::Null) => Message::Notification { method, params: take("params") },
            (Value::String(method), id) => Message::Request { id, method, params: take("params") },
            (_, id) => Message::Reply {
                id: id.as_u64()?,
                outcome: match take("error") {
                    Value::Null => Ok(take("result")),
                    error => Err(text_of(&error["message"]).into()),
                },
            },
        })
    }

    /// Only what `replay` and the log read. Other replies hold the account and the configuration.
    fn stored(&self, line: &[u8]) -> Stored {
        let masked = || secrets::mask_json(&String::from_utf8_lossy(line));
        match self {
            Message::Reply { id, outcome: Ok(result) } if result["thread"].is_object() => {
                let kept = json!({"thread": {"id": result["thread"]["id"]}, "model": result["model"]});
                Stored::Result(secrets::mask_json(&json!({"id": id, "result": kept}).to_string()))
            }
            Message::Notification { method, params } => match method.as_str() {
                "item/agentMessage/delta" => Stored::Piece(text_of(&params["delta"]).into()),
                "item/started" if params["item"]["type"] == "agentMessage" => Stored::NewText,
                "item/started" if params["item"]["type"] == "userMessage" => Stored::Nothing,
                "item/started" | "item/completed" | "error" | "warning" => Stored::Line(masked()),
                "mcpServer/startupStatus/updated" | "account/rateLimits/updated" => Stored::Line(masked()),
                "turn/started" | "turn/completed" | "thread/tokenUsage/updated" => Stored::Result(masked()),
                _ => Stored::Nothing,
            },
            Message::Reply { .. } | Message::Request { .. } => Stored::Nothing,
        }
    }
}

pub fn parse(line: &[u8]) -> ParsedLine<Message> {
    let message = Message::parse(line);
    let stored = message.as_ref().map_or(Stored::Nothing, |message| message.stored(line));
    ParsedLine { events: Vec::from_iter(message), stored }
}
