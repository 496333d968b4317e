//! What the scripted model can do with one request.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::codex::Runner;
use super::responses;
use super::scripted_model::{Answer, Request};
use super::wait::wait_until;

pub const JOURNAL_TOOL: &str = "mcp__worker__journal";

#[derive(Clone)]
pub struct Reply {
    kind: Kind,
    headers: Vec<(String, String)>,
    codex_headers: Vec<(String, String)>,
    delay: Duration,
    gate: Option<Gate>,
    pub(super) repeats: bool,
}

#[derive(Clone)]
enum Kind {
    Answer(Answer),
    Error(u16, Value),
    UsageLimit(i64),
    Hang,
    HangMidStream(String),
}

/// Holds back replies until the test opens it, so that the test can act in the middle of a run.
#[derive(Clone, Default)]
pub struct Gate {
    is_open: watch::Sender<bool>,
    arrivals: Arc<AtomicUsize>,
}

impl Gate {
    pub fn new() -> Gate {
        Gate::default()
    }

    pub fn arrivals(&self) -> usize {
        self.arrivals.load(Ordering::SeqCst)
    }

    /// Returns once a session waits at the gate.
    #[track_caller]
    pub fn wait(&self) {
        wait_until("a session reaches the gate", || self.arrivals() > 0);
    }

    pub fn open(&self) {
        self.is_open.send_replace(true);
    }
}

/// Ends the turn with this text.
pub fn say(text: &str) -> Reply {
    Reply::of(Kind::Answer(Answer::text(text)))
}

pub fn tool(name: &str, input: Value) -> Reply {
    Reply::of(Kind::Answer(Answer::tool(name, input)))
}

/// Most commands need `World::allow_bash`.
pub fn bash(command: &str) -> Reply {
    tool("Bash", json!({"command": command}))
}

/// A relative path starts at the session's working directory.
pub fn write(path: &str, content: &str) -> Reply {
    tool("Write", json!({"file_path": path, "content": content}))
}

/// It says that no change was needed, so that a script which writes no file is not flagged for that.
pub fn journal(title: &str, body: &str) -> Reply {
    tool(JOURNAL_TOOL, json!({"title": title, "body": body, "result": "no_change_needed"}))
}

pub fn refusal() -> Reply {
    Reply::of(Kind::Answer(Answer { stop_reason: "refusal", ..Answer::text("I cannot help with that.") }))
}

/// Codex asks again after most, so those need `repeat`: for 25 seconds after a 500, and 3 after a 503.
pub fn api_error(status: u16, message: &str) -> Reply {
    Reply::of(Kind::Error(status, error_body(status, message)))
}

fn error_body(status: u16, message: &str) -> Value {
    let kind = match status {
        400 => "invalid_request_error",
        401 => "authentication_error",
        403 => "permission_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        _ => "api_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": message}})
}

/// The five-hour limit of a subscription, until `resets_at` in seconds since 1970.
pub fn usage_limit(resets_at: i64) -> Reply {
    Reply::of(Kind::UsageLimit(resets_at)).utilization("5h", 1.0, resets_at)
}

/// Never answers.
pub fn hang() -> Reply {
    Reply::of(Kind::Hang)
}

/// Starts an answer and never ends it.
pub fn hang_mid_stream() -> Reply {
    hang_after("")
}

/// The same, after these words.
pub fn hang_after(words: &str) -> Reply {
    Reply::of(Kind::HangMidStream(words.into()))
}

impl Reply {
    fn of(kind: Kind) -> Reply {
        Reply {
            kind,
            headers: Vec::new(),
            codex_headers: Vec::new(),
            delay: Duration::ZERO,
            gate: None,
            repeats: false,
        }
    }

    fn answer(&mut self) -> &mut Answer {
        let Kind::Answer(answer) = &mut self.kind else { panic!("only text and tool calls are answers") };
        answer
    }

    /// Both in one message.
    pub fn and(mut self, mut next: Reply) -> Reply {
        self.answer().blocks.append(&mut next.answer().blocks);
        self.answer().stop_reason = next.answer().stop_reason;
        self
    }

    /// The default is 1000 in and 100 out, which costs $0.003.
    pub fn usage(mut self, input: u64, output: u64, cache_read: u64) -> Reply {
        self.answer().usage =
            json!({"input_tokens": input, "output_tokens": output, "cache_read_input_tokens": cache_read});
        self
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Reply {
        self.headers.push((name.to_string(), value.to_string()));
        self
    }

    /// Reports how much of the `5h` or the `7d` window is used, from 0 to 1.
    pub fn utilization(mut self, window: &str, used: f64, resets_at: i64) -> Reply {
        let (slot, minutes) = if window == "5h" { ("primary", 300) } else { ("secondary", 10_080) };
        let percent = (used * 100.0).round() as i64;
        for (name, value) in [("used-percent", percent), ("window-minutes", minutes), ("reset-at", resets_at)]
        {
            self.codex_headers.push((format!("x-codex-{slot}-{name}"), value.to_string()));
        }
        let status = if used >= 1.0 { "rejected" } else { "allowed" };
        let name = |rest: &str| format!("anthropic-ratelimit-unified-{rest}");
        self.header(&name("status"), status)
            .header(&name("reset"), resets_at)
            .header(&name("representative-claim"), if window == "5h" { "five_hour" } else { "seven_day" })
            .header(&name("overage-status"), "rejected")
            .header(&name(&format!("{window}-utilization")), used)
            .header(&name(&format!("{window}-reset")), resets_at)
            .header(&name(&format!("{window}-status")), status)
    }

    /// Reports to Codex that the account has bought credits. They are being spent once a window is full.
    pub fn credits(mut self, balance: u32) -> Reply {
        for (name, value) in
            [("has-credits", "true"), ("unlimited", "false"), ("balance", &balance.to_string())]
        {
            self.codex_headers.push((format!("x-codex-credits-{name}"), value.into()));
        }
        self
    }

    pub fn after(self, delay: Duration) -> Reply {
        Reply { delay, ..self }
    }

    pub fn held_by(self, gate: &Gate) -> Reply {
        Reply { gate: Some(gate.clone()), ..self }
    }

    /// Is never used up, so the steps behind it are never reached.
    pub fn repeat(self) -> Reply {
        Reply { repeats: true, ..self }
    }

    pub(super) async fn send(self, request: Request) -> Response {
        if let Some(gate) = &self.gate {
            gate.arrivals.fetch_add(1, Ordering::SeqCst);
            gate.is_open.subscribe().wait_for(|is_open| *is_open).await.unwrap();
        }
        tokio::time::sleep(self.delay).await;
        let is_codex = request.runner() == Runner::Codex;
        let error = |status, body| (StatusCode::from_u16(status).unwrap(), Json(body)).into_response();
        let mut response = match self.kind {
            Kind::Answer(answer) if is_codex => responses::answer_for(&answer).response(),
            Kind::Answer(answer) => answer.respond_to(&request),
            Kind::Error(status, body) => error(status, body),
            Kind::UsageLimit(resets_at) if is_codex => {
                error(429, json!({"error": {"type": "usage_limit_reached", "resets_at": resets_at}}))
            }
            Kind::UsageLimit(_) => error(429, error_body(429, "usage limit reached")),
            Kind::HangMidStream(words) if request.body["stream"] == true => {
                let answer = Answer::text(&words);
                let events =
                    if is_codex { responses::answer_for(&answer).events() } else { answer.events(&request) };
                let start = Ok::<_, Infallible>(events[..if words.is_empty() { 1 } else { 3 }].concat());
                let body = Body::from_stream(stream::iter([start]).chain(stream::pending()));
                ([("content-type", "text/event-stream")], body).into_response()
            }
            Kind::Hang | Kind::HangMidStream(_) => pending().await,
        };
        for (name, value) in
            self.headers.into_iter().chain(self.codex_headers.into_iter().filter(|_| is_codex))
        {
            response.headers_mut().insert(HeaderName::try_from(name).unwrap(), value.parse().unwrap());
        }
        response
    }
}
