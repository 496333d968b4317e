//! Claude Code's events as steps of a conversation.

use std::time::Duration;

use serde_json::Value;

use super::event::{Event, content_text};
use crate::base::text::words;
use crate::services::runner::said::{Kind, Said};

pub fn steps(event: &Value) -> Vec<Said> {
    let content = || content_text(&event["message"]["content"]);
    let mut all = match Event::of(event) {
        Event::Answer { text, calls, .. } => std::iter::once(Said::new(Kind::Words, &text))
            .chain(calls.iter().map(|call| Said::call(&call.id, &call.summary(), &call.input)))
            .collect(),
        Event::ToolResults(results) => {
            results.iter().map(|result| Said::result(&result.id, &result.text, result.is_error)).collect()
        }
        Event::Receipt { .. } => vec![Said::new(Kind::Prompt, &content())],
        Event::ApiError { .. } => vec![Said { is_retry: true, ..Said::fault(&content()) }],
        Event::Retry { delay_ms } => vec![Said::retry(&format!(
            "The request failed; the next try is in {}.",
            words::duration(Duration::from_millis(delay_ms))
        ))],
        Event::Limits(limits) if limits.rejected => vec![Said::note("A usage limit was reached.")],
        Event::Result(result) if result.is_error => {
            vec![Said::fault(&format!("The turn ended early: {}", result.text))]
        }
        _ if event["subtype"] == "compact_boundary" => vec![Said::note("The conversation was compacted.")],
        _ => Vec::new(),
    };
    all.iter_mut().for_each(|said| said.nested = event["parent_tool_use_id"].is_string());
    all
}

pub fn ends_turn(event: &Value) -> bool {
    matches!(Event::of(event), Event::Result(_))
}
