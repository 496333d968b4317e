//! A stand-in for the Messages API, so that the real Claude Code can run with no account.
//!
//! The tests include this file by its path, so it imports nothing from the crate.

use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing};
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    #[allow(dead_code, reason = "the tests check which credentials arrive")]
    pub headers: HeaderMap,
    pub body: Value,
}

/// One message of the model's.
#[derive(Clone, Debug)]
pub struct Answer {
    /// Content blocks, as the API spells them.
    pub blocks: Vec<Value>,
    pub stop_reason: &'static str,
    pub usage: Value,
}

/// `respond` may take as long as it likes, and may return any HTTP response.
pub fn routes<F, R>(respond: F) -> Router
where
    F: Fn(Request) -> R + Clone + Send + Sync + 'static,
    R: Future<Output = Response> + Send + 'static,
{
    let handler = move |headers: HeaderMap, Json(body): Json<Value>| respond(Request { headers, body });
    Router::new().route("/v1/messages", routing::post(handler))
}

impl Request {
    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().map_or(&[], Vec::as_slice)
    }

    /// How many answers the model has given in this conversation.
    pub fn turn(&self) -> usize {
        self.messages().iter().filter(|message| message["role"] == "assistant").count()
    }

    /// The text of every message, tool results included.
    pub fn conversation(&self) -> String {
        self.messages().iter().map(text_of).collect::<Vec<_>>().join("\n")
    }
}

/// The text in a message, a block or a list of either.
pub fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks.iter().map(text_of).collect::<Vec<_>>().join("\n"),
        Value::Object(block) => block.get("text").or(block.get("content")).map(text_of).unwrap_or_default(),
        _ => String::new(),
    }
}

impl Answer {
    pub fn text(text: &str) -> Answer {
        Answer::of(json!({"type": "text", "text": text}), "end_turn")
    }

    pub fn tool(name: &str, input: Value) -> Answer {
        Answer::of(json!({"type": "tool_use", "name": name, "input": input}), "tool_use")
    }

    fn of(block: Value, stop_reason: &'static str) -> Answer {
        Answer {
            blocks: vec![block],
            stop_reason,
            usage: json!({"input_tokens": 1000, "output_tokens": 100}),
        }
    }

    /// Streamed or whole, as the request asks.
    pub fn respond_to(&self, request: &Request) -> Response {
        if request.body["stream"] == true {
            ([(header::CONTENT_TYPE, "text/event-stream")], self.events(request).concat()).into_response()
        } else {
            Json(self.message(request)).into_response()
        }
    }

    /// The answer as server-sent events.
    pub fn events(&self, request: &Request) -> Vec<String> {
        let mut message = self.message(request);
        let blocks = std::mem::replace(&mut message["content"], json!([]));
        message["stop_reason"] = Value::Null;
        message["usage"]["output_tokens"] = json!(1);

        let mut events = vec![("message_start", json!({"message": message}))];
        for (index, mut block) in blocks.as_array().into_iter().flatten().cloned().enumerate() {
            let delta = if block["type"] == "tool_use" {
                let input = std::mem::replace(&mut block["input"], json!({}));
                json!({"type": "input_json_delta", "partial_json": input.to_string()})
            } else {
                json!({"type": "text_delta", "text": std::mem::replace(&mut block["text"], json!(""))})
            };
            events.push(("content_block_start", json!({"index": index, "content_block": block})));
            events.push(("content_block_delta", json!({"index": index, "delta": delta})));
            events.push(("content_block_stop", json!({"index": index})));
        }
        let ending = json!({"stop_reason": self.stop_reason, "stop_sequence": null});
        events.push(("message_delta", json!({"delta": ending, "usage": self.usage})));
        events.push(("message_stop", json!({})));

        let frame = |(kind, mut data): (&str, Value)| {
            data["type"] = json!(kind);
            format!("event: {kind}\ndata: {data}\n\n")
        };
        events.into_iter().map(frame).collect()
    }

    fn message(&self, request: &Request) -> Value {
        let id = |prefix| json!(format!("{prefix}_{}", uuid::Uuid::new_v4().simple()));
        let mut blocks = self.blocks.clone();
        for call in blocks.iter_mut().filter(|block| block["type"] == "tool_use") {
            call["id"] = id("toolu");
        }
        json!({
            "id": id("msg"), "type": "message", "role": "assistant", "model": request.body["model"],
            "content": blocks, "stop_reason": self.stop_reason, "stop_sequence": null, "usage": self.usage,
        })
    }
}
