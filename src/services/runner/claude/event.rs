//! The CLI's stream, reduced to what the worker acts on. Unknown events and fields are ignored.

use serde_json::Value;

use crate::base::text::json;
use crate::base::text::json::items;
use crate::model::{Denial, Totals};
use crate::services::runner::{Limits, call};

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Init {
        model: Option<String>,
        unconnected_servers: Vec<String>,
    },
    /// An answer of the model's. `nested` is a subagent's.
    Answer {
        text: String,
        calls: Vec<ToolCall>,
        nested: bool,
        /// Each block of one answer is an event of its own, with the same id and input.
        id: String,
        /// Without what was read from the cache.
        input_tokens: u64,
    },
    /// The CLI's own message about a failed request.
    ApiError {
        kind: String,
        is_usage_limit: bool,
    },
    /// The next piece of the text that the model is writing, which may be empty. `None` starts a new text.
    Partial(Option<String>),
    ToolResults(Vec<ToolResult>),
    Retry {
        delay_ms: u64,
    },
    Limits(Limits),
    /// The CLI has taken this message of ours into the conversation.
    Receipt {
        id: String,
    },
    Control {
        id: String,
        answer: Value,
    },
    Result(Box<TurnResult>),
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub input: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    pub id: String,
    pub text: String,
    pub is_error: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TurnResult {
    pub is_error: bool,
    pub terminal_reason: String,
    pub subtype: String,
    pub stop_reason: String,
    pub api_status: Option<u64>,
    pub api_error: String,
    /// The final answer, or what went wrong.
    pub text: String,
    pub errors: String,
    pub turns: u64,
    /// The events of its answers are sent before this is known.
    pub output_tokens: u64,
    pub totals: Option<Totals>,
    pub denials: Vec<Denial>,
}

pub(super) fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_string()
}

/// Content is a string, or a list of blocks.
pub(super) fn content_text(content: &Value) -> String {
    let blocks = items(content).filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n")
}

impl Event {
    /// A line holds one event, or with some settings an array of all of them.
    pub fn parse(line: &[u8]) -> Vec<Event> {
        match json::parse(line).map(|(value, _)| value) {
            Ok(Value::Array(events)) => events.iter().map(Event::of).collect(),
            Ok(event) => vec![Event::of(&event)],
            Err(_) => Vec::new(),
        }
    }

    pub(super) fn of(event: &Value) -> Event {
        let content = &event["message"]["content"];
        let blocks = |kind: &'static str| items(content).filter(move |block| block["type"] == kind);
        match (event["type"].as_str().unwrap_or_default(), event["subtype"].as_str()) {
            ("system", Some("init")) => Event::Init {
                model: event["model"].as_str().map(String::from),
                unconnected_servers: items(&event["mcp_servers"])
                    .filter(|server| server["status"] != "connected" && server["status"] != "pending")
                    .map(|server| text_of(&server["name"]))
                    .collect(),
            },
            ("system", Some("api_retry")) => {
                Event::Retry { delay_ms: event["retry_delay_ms"].as_f64().unwrap_or(0.0) as u64 }
            }
            ("assistant", _) if event["error"].is_string() || event["message"]["model"] == "<synthetic>" => {
                Event::ApiError {
                    kind: text_of(&event["error"]),
                    is_usage_limit: event["api_error"] == "usage_limit_reached",
                }
            }
            ("assistant", _) => Event::Answer {
                text: content_text(content),
                calls: blocks("tool_use").map(ToolCall::of).collect(),
                nested: event["parent_tool_use_id"].is_string(),
                id: text_of(&event["message"]["id"]),
                input_tokens: ["input_tokens", "cache_creation_input_tokens"]
                    .iter()
                    .filter_map(|key| event["message"]["usage"][key].as_u64())
                    .fold(0, u64::saturating_add),
            },
            ("user", _) if event["isReplay"] == true => Event::Receipt { id: text_of(&event["uuid"]) },
            ("user", _) => Event::ToolResults(blocks("tool_result").map(ToolResult::of).collect()),
            ("command_lifecycle", _) if event["state"] == "started" => {
                Event::Receipt { id: text_of(&event["command_uuid"]) }
            }
            ("stream_event", _) if event["parent_tool_use_id"].is_string() => {
                Event::Partial(Some(String::new()))
            }
            ("stream_event", _) if event["event"]["type"] == "content_block_start" => Event::Partial(None),
            ("stream_event", _) => Event::Partial(Some(text_of(&event["event"]["delta"]["text"]))),
            ("rate_limit_event", _) => Event::Limits(Limits::of(&event["rate_limit_info"])),
            ("control_response", _) => Event::Control {
                id: text_of(&event["response"]["request_id"]),
                answer: event["response"]["response"].clone(),
            },
            ("result", _) => Event::Result(Box::new(TurnResult::of(event))),
            _ => Event::Other,
        }
    }
}

impl ToolCall {
    fn of(block: &Value) -> ToolCall {
        ToolCall { id: text_of(&block["id"]), name: text_of(&block["name"]), input: block["input"].clone() }
    }

    /// From a hook's event, which has no id.
    pub(super) fn named_in(event: &Value) -> ToolCall {
        ToolCall { id: String::new(), name: text_of(&event["tool_name"]), input: event["tool_input"].clone() }
    }

    /// The file that it reads or edits.
    pub(super) fn file(&self) -> Option<&str> {
        self.input["file_path"].as_str().or(self.input["notebook_path"].as_str())
    }

    /// The tool and what it was aimed at, on one line.
    pub fn summary(&self) -> String {
        call::summary(&self.name, &self.input)
    }
}

impl ToolResult {
    fn of(block: &Value) -> ToolResult {
        ToolResult {
            id: text_of(&block["tool_use_id"]),
            text: content_text(&block["content"]),
            is_error: block["is_error"] == true,
        }
    }
}

impl TurnResult {
    fn of(event: &Value) -> TurnResult {
        let errors = || items(&event["errors"]).filter_map(Value::as_str).collect::<Vec<_>>().join("; ");
        let denial = |denied: &Value| Denial::of(&text_of(&denied["tool_name"]), &denied["tool_input"]);
        TurnResult {
            is_error: event["is_error"] == true,
            terminal_reason: text_of(&event["terminal_reason"]),
            subtype: text_of(&event["subtype"]),
            stop_reason: text_of(&event["stop_reason"]),
            api_status: event["api_error_status"].as_u64(),
            api_error: text_of(&event["api_error"]),
            text: event["result"].as_str().map_or_else(errors, String::from),
            errors: errors(),
            turns: event["num_turns"].as_u64().unwrap_or(0),
            output_tokens: event["usage"]["output_tokens"].as_u64().unwrap_or(0),
            totals: Totals::of(event),
            denials: items(&event["permission_denials"]).map(denial).collect(),
        }
    }

    /// A success in which the model was never asked. On a resume the real result can follow it.
    pub fn is_empty_result(&self) -> bool {
        !self.is_error && self.turns == 0 && self.terminal_reason.is_empty() && self.text.is_empty()
    }
}
