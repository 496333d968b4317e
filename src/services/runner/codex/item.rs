//! The items of a conversation that are tool calls, under the names that the worker uses for every runner.

use serde_json::{Value, json};

use super::message::text_of;
use crate::base::text::json::items;
use crate::services::runner::call;

pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub input: Value,
}

impl ToolCall {
    /// `None` for an item that is no call.
    pub fn of(item: &Value) -> Option<ToolCall> {
        let mcp = |server: &str| format!("mcp__{server}__{}", text_of(&item["tool"]));
        let (name, input) = match text_of(&item["type"]) {
            "commandExecution" => ("Bash".into(), json!({"command": script(text_of(&item["command"]))})),
            "fileChange" => {
                let each = |key: &str| items(&item["changes"]).map(|change| text_of(&change[key])).collect();
                let (paths, diffs): (Vec<_>, Vec<_>) = (each("path"), each("diff"));
                ("Edit".into(), json!({"file_path": paths.join(", "), "diff": diffs.join("\n")}))
            }
            "mcpToolCall" => (mcp(text_of(&item["server"])), item["arguments"].clone()),
            "dynamicToolCall" => (mcp("worker"), item["arguments"].clone()),
            "webSearch" => ("WebSearch".into(), json!({"query": item["query"]})),
            "imageView" => ("Read".into(), json!({"file_path": item["path"]})),
            _ => return None,
        };
        Some(ToolCall { id: text_of(&item["id"]).into(), name, input })
    }

    pub fn summary(&self) -> String {
        call::summary(&self.name, &self.input)
    }
}

/// What the model typed, without the shell that the CLI puts around it.
fn script(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([_, flag, script]) if flag == "-c" || flag == "-lc" => script.clone(),
        _ => command.into(),
    }
}

/// The texts among a list of content blocks.
pub fn content_text(blocks: &Value) -> String {
    items(blocks).filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}

/// What a completed call gave back.
pub fn output(item: &Value) -> String {
    let texts = [
        text_of(&item["aggregatedOutput"]).into(),
        content_text(&item["result"]["content"]),
        content_text(&item["contentItems"]),
        text_of(&item["error"]["message"]).into(),
        if item["status"] == "declined" { "The call was refused.".into() } else { String::new() },
    ];
    texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default()
}

pub fn has_failed(item: &Value) -> bool {
    matches!(text_of(&item["status"]), "failed" | "declined") || item["success"] == false
}
