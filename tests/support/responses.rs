//! Translates between Codex's Responses API and the Messages API, in which scripts and assertions are written.

use serde_json::{Value, json};

use super::codex_model;
use super::scripted_model::{Answer, Request, text_of};

/// Adds `system` and `messages` to the body, and keeps the rest as it came.
pub fn as_messages(request: &codex_model::Request) -> Request {
    let (mut system, mut messages) = (Vec::new(), Vec::<Value>::new());
    for item in request.items() {
        let (role, blocks) = match (item["type"].as_str(), item["role"].as_str()) {
            (Some("message"), Some("developer")) => {
                system.push(item["content"].clone());
                continue;
            }
            (Some("message"), Some(role)) => (role, item["content"].as_array().unwrap().clone()),
            (Some("function_call"), _) => {
                ("assistant", vec![json!({"type": "tool_use", "name": item["name"]})])
            }
            (Some("function_call_output"), _) => {
                ("user", vec![json!({"type": "tool_result", "content": without_preamble(&item["output"])})])
            }
            _ => continue,
        };
        match messages.last_mut().filter(|last| last["role"] == role) {
            Some(last) => last["content"].as_array_mut().unwrap().extend(blocks),
            None => messages.push(json!({"role": role, "content": blocks})),
        }
    }
    let mut body = request.body.clone();
    (body["system"], body["messages"]) = (system.into(), messages.into());
    Request { headers: request.headers.clone(), body }
}

/// Codex puts the time taken before a result.
fn without_preamble(output: &Value) -> String {
    let text = text_of(output);
    match text.split_once("Output:\n") {
        Some((preamble, rest)) if preamble.contains("Wall time") => rest.trim_end().into(),
        _ => text,
    }
}

/// `Bash`, `Read`, `Write` and MCP tools become Codex's. Any other name is called as it is.
pub fn answer_for(answer: &Answer) -> codex_model::Answer {
    use codex_model::Answer;
    let translate = |block: &Value| {
        let (input, field) = (&block["input"], |name: &str| block["input"][name].as_str().unwrap());
        match block["name"].as_str() {
            None => Answer::text(block["text"].as_str().unwrap()),
            Some("Bash") => Answer::command(field("command")),
            Some("Read") => Answer::command(&format!("cat '{}'", field("file_path"))),
            Some("Write") => Answer::write(field("file_path"), field("content")),
            Some(name) => match name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")) {
                Some(("worker", name)) => Answer::function(name, input),
                Some((server, name)) => {
                    let mut answer = Answer::function(name, input);
                    answer.items[0]["namespace"] = format!("mcp__{server}").into();
                    answer
                }
                None => Answer::function(name, input),
            },
        }
    };
    let [input, output, cached] = ["input_tokens", "output_tokens", "cache_read_input_tokens"]
        .map(|name| answer.usage[name].as_u64().unwrap_or(0));
    let usage = json!({
        "input_tokens": input + cached, "input_tokens_details": {"cached_tokens": cached},
        "output_tokens": output, "total_tokens": input + cached + output,
    });
    Answer { items: answer.blocks.iter().flat_map(|block| translate(block).items).collect(), usage }
}
