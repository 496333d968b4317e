//! Codex's messages as steps of a conversation.

use serde_json::Value;

use super::item::{self, ToolCall};
use super::message::text_of;
use crate::services::runner::said::{Kind, Said};

pub fn steps(event: &Value) -> Vec<Said> {
    let params = &event["params"];
    let step = match text_of(&event["method"]) {
        "item/started" => {
            ToolCall::of(&params["item"]).map(|call| Said::call(&call.id, &call.summary(), &call.input))
        }
        "item/completed" => completed(&params["item"]),
        "error" if params["willRetry"] == true => {
            Some(Said::retry(&format!("The request failed. {}", text_of(&params["error"]["message"]))))
        }
        "turn/completed" if params["turn"]["status"] != "completed" => {
            let cause = params["turn"]["error"]["message"].as_str().unwrap_or("it was interrupted");
            Some(Said::fault(&format!("The turn ended early: {cause}")))
        }
        _ => None,
    };
    Vec::from_iter(step)
}

pub fn ends_turn(event: &Value) -> bool {
    event["method"] == "turn/completed"
}

fn completed(item: &Value) -> Option<Said> {
    match text_of(&item["type"]) {
        "userMessage" => Some(Said::new(Kind::Prompt, &item::content_text(&item["content"]))),
        "agentMessage" => Some(Said::new(Kind::Words, text_of(&item["text"]))),
        "contextCompaction" => Some(Said::note("The conversation was compacted.")),
        _ => {
            ToolCall::of(item).map(|call| Said::result(&call.id, &item::output(item), item::has_failed(item)))
        }
    }
}
