//! A stand-in for the Responses API, so that the real Codex can run with no account.
//!
//! The tests include this file by its path, so it imports nothing from the crate.

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing};
use serde_json::{Value, json};

/// What follows the server's address in its base URL.
pub const BASE_PATH: &str = "/v1";
/// In Codex's home.
pub const SETTINGS_FILE: &str = "config.toml";

#[derive(Clone, Debug)]
pub struct Request {
    #[allow(dead_code, reason = "the tests check which credentials arrive")]
    pub headers: HeaderMap,
    pub body: Value,
}

/// One response of the model's.
#[derive(Clone, Debug)]
pub struct Answer {
    /// Output items, as the API spells them.
    pub items: Vec<Value>,
    pub usage: Value,
}

/// `respond` may take as long as it likes, and may return any HTTP response.
pub fn routes<F, R>(respond: F) -> Router
where
    F: Fn(Request) -> R + Clone + Send + Sync + 'static,
    R: Future<Output = Response> + Send + 'static,
{
    let handler = move |headers: HeaderMap, Json(body): Json<Value>| respond(Request { headers, body });
    // Codex tries a WebSocket first, and turns to HTTP at once on this status.
    let methods = routing::post(handler).get(async || StatusCode::UPGRADE_REQUIRED);
    Router::new().route(&format!("{BASE_PATH}/responses"), methods)
}

/// Settings under which Codex asks nobody but the server at `url`.
pub fn offline_settings(url: &str) -> String {
    format!(
        "openai_base_url = \"{url}{BASE_PATH}\"\nchatgpt_base_url = \"{url}/backend-api\"\n\
         analytics.enabled = false\nfeatures.apps = false\nfeatures.plugins = false\n\
         features.enable_request_compression = false\n"
    )
}

impl Request {
    pub fn items(&self) -> &[Value] {
        self.body["input"].as_array().map_or(&[], Vec::as_slice)
    }

    /// How many tools the model has called in this conversation.
    pub fn calls(&self) -> usize {
        self.items().iter().filter(|item| item["type"] == "function_call").count()
    }
}

impl Answer {
    pub fn text(text: &str) -> Answer {
        let content = json!([{"type": "output_text", "text": text}]);
        Answer::of(json!({"type": "message", "role": "assistant", "content": content}))
    }

    pub fn function(name: &str, input: &Value) -> Answer {
        Answer::of(json!({"type": "function_call", "name": name, "arguments": input.to_string()}))
    }

    /// Waits as long as Codex allows before the command goes to the background.
    pub fn command(command: &str) -> Answer {
        Answer::function("exec_command", &json!({"cmd": command, "yield_time_ms": 30_000}))
    }

    /// Codex takes this command for a file change, whichever model it runs.
    pub fn write(path: &str, content: &str) -> Answer {
        let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
        let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch");
        Answer::command(&format!("apply_patch <<'PATCH'\n{patch}\nPATCH"))
    }

    fn of(item: Value) -> Answer {
        let usage = json!({"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100});
        Answer { items: vec![item], usage }
    }

    pub fn response(&self) -> Response {
        ([(header::CONTENT_TYPE, "text/event-stream")], self.events().concat()).into_response()
    }

    /// The answer as server-sent events.
    pub fn events(&self) -> Vec<String> {
        let id = |prefix| json!(format!("{prefix}_{}", uuid::Uuid::new_v4().simple()));
        let response_id = id("resp");
        let mut events = vec![("created", json!({"response": {"id": response_id}}))];
        for (index, mut item) in self.items.iter().cloned().enumerate() {
            let text = item["content"][0]["text"].clone();
            item["id"] = id(if text.is_null() { "fc" } else { "msg" });
            let mut opening = item.clone();
            if text.is_null() {
                item["call_id"] = id("call");
                opening["call_id"] = item["call_id"].clone();
            } else {
                opening["content"] = json!([]);
            }
            events.push(("output_item.added", json!({"output_index": index, "item": opening})));
            if !text.is_null() {
                events.push(("output_text.delta", json!({"item_id": item["id"], "delta": text})));
            }
            events.push(("output_item.done", json!({"output_index": index, "item": item})));
        }
        events.push(("completed", json!({"response": {"id": response_id, "usage": self.usage}})));

        let frame = |(kind, mut data): (&str, Value)| {
            data["type"] = json!(format!("response.{kind}"));
            format!("event: response.{kind}\ndata: {data}\n\n")
        };
        events.into_iter().map(frame).collect()
    }
}
