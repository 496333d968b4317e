//! The stand-in's HTTP side, its faults, and what a test asks of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Path, State as Shared};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::methods::{self, Answer};
use super::state::{Fault, State};
use crate::support::loopback::LoopbackServer;
use crate::support::{World, wait_until};

/// It lacks a real token's shape, so only the worker's own knowledge of it can mask it.
const TOKEN: &str = "4200001:made-up-bot-token-for-tests";

#[derive(Clone)]
pub struct Telegram {
    pub(super) state: Arc<Mutex<State>>,
    server: Arc<LoopbackServer>,
}

impl World {
    /// Starts the stand-in, and gives the worker its address and token.
    pub fn use_telegram(&mut self) -> Telegram {
        let telegram = Telegram::start();
        self.set_env("TELEGRAM_BOT_TOKEN", TOKEN).configure(&telegram.config());
        telegram
    }
}

impl Telegram {
    pub fn start() -> Telegram {
        let state = Arc::new(Mutex::new(State::new(TOKEN)));
        let routes = Router::new()
            .route("/{bot}/{method}", post(call))
            .route("/file/{bot}/photos/{id}", get(download));
        let server = Arc::new(LoopbackServer::start(routes.with_state(state.clone())).unwrap());
        Telegram { state, server }
    }

    pub fn url(&self) -> &str {
        self.server.url()
    }

    pub fn config(&self) -> String {
        json!({"telegram": {"base_url": self.url()}}).to_string()
    }

    pub fn token(&self) -> String {
        self.state.lock().token.clone()
    }

    /// From now on it is a new bot, whose ids start again.
    pub fn become_bot(&self, token: &str) {
        *self.state.lock() = State::new(token);
    }

    /// `download` is the method of a file's address.
    pub fn fail(&self, method: &str, fault: Fault) {
        self.state.lock().faults.insert(method.into(), fault);
    }

    pub fn recover(&self) {
        self.state.lock().faults.clear();
    }

    /// As after a quiet week.
    pub fn restart_ids_at(&self, id: i64) {
        self.state.lock().last_update = id - 1;
    }

    /// Ends the poll that is being held, as another program's would.
    pub fn poll_from_elsewhere(&self) {
        self.wait_until_read();
        self.state.lock().polls += 1;
    }

    /// Until the worker has confirmed every update, and waits for more.
    #[track_caller]
    pub fn wait_until_read(&self) {
        wait_until("the bot has read everything", || {
            let state = self.state.lock();
            state.updates.is_empty() && state.waiting == Some(state.polls)
        });
    }

    /// The status of each call of this method, or 0 if it has no answer.
    pub fn calls(&self, method: &str) -> Vec<u16> {
        self.state.lock().calls.iter().filter(|(own, _)| own == method).map(|(_, status)| *status).collect()
    }

    #[track_caller]
    pub fn wait_for_calls(&self, method: &str, status: u16, count: usize) {
        wait_until(&format!("{count} calls of {method} get {status}"), || {
            self.calls(method).into_iter().filter(|own| *own == status).count() >= count
        });
    }

    /// How many pressed buttons still show a spinner.
    pub fn spinning(&self) -> usize {
        self.state.lock().spinning.len()
    }
}

async fn call(
    Shared(state): Shared<Arc<Mutex<State>>>,
    Path((bot, method)): Path<(String, String)>,
    Json(body): Json<Value>,
) -> Response {
    let (index, refusal) = {
        let mut state = state.lock();
        state.calls.push((method.clone(), 0));
        (state.calls.len() - 1, refusal(&mut state, &bot, &method, &body))
    };
    let response = match refusal {
        Some(refusal) => refusal,
        None if method == "getUpdates" => respond(methods::get_updates(&state, &body).await),
        None => respond(methods::call(&mut state.lock(), &method, &body)),
    };
    state.lock().calls.get_mut(index).into_iter().for_each(|call| call.1 = response.status().as_u16());
    response
}

async fn download(
    Shared(state): Shared<Arc<Mutex<State>>>,
    Path((bot, id)): Path<(String, String)>,
) -> Response {
    let mut state = state.lock();
    let response = refusal(&mut state, &bot, "download", &Value::Null)
        .unwrap_or_else(|| state.files.get(&id).cloned().ok_or(StatusCode::NOT_FOUND).into_response());
    state.calls.push(("download".into(), response.status().as_u16()));
    response
}

fn refusal(state: &mut State, bot: &str, method: &str, body: &Value) -> Option<Response> {
    let refuse = |status, description: &str| Some(respond(Err((status, description.into()))));
    if bot.strip_prefix("bot") != Some(&state.token) {
        return refuse(401, "Unauthorized");
    }
    let left = state.limited_until.and_then(|until| until.checked_duration_since(Instant::now()));
    if let Some(left) = left.filter(|_| method == "sendMessage") {
        return Some(too_many(left.as_secs() + 1));
    }
    match state.faults.get(method)?.clone() {
        Fault::DownWithOffset if body["offset"].is_null() => None,
        Fault::DownWith(part) if !body.to_string().contains(part) => None,
        Fault::Down | Fault::DownWithOffset | Fault::DownWith(_) => Some(
            (StatusCode::BAD_GATEWAY, format!("<html>No route to /{bot}/{method}</html>")).into_response(),
        ),
        Fault::Unauthorized => refuse(401, "Unauthorized"),
        Fault::Webhook => refuse(409, "Conflict: can't use getUpdates method while webhook is active"),
        Fault::Redirect(to) => Some(Redirect::temporary(&format!("{to}/{bot}/{method}")).into_response()),
        Fault::RateLimit(seconds) => {
            state.faults.remove(method);
            state.limited_until = Some(Instant::now() + Duration::from_secs(seconds));
            Some(too_many(seconds))
        }
    }
}

fn too_many(seconds: u64) -> Response {
    let body = json!({"ok": false, "error_code": 429, "description": "Too Many Requests", "parameters": {"retry_after": seconds}});
    (StatusCode::TOO_MANY_REQUESTS, Json(body)).into_response()
}

fn respond(answer: Answer) -> Response {
    match answer {
        Ok(result) => Json(json!({"ok": true, "result": result})).into_response(),
        Err((status, description)) => {
            let body = json!({"ok": false, "error_code": status, "description": description});
            (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
        }
    }
}
