//! The HTTP side: the key, uploads, faults and the record of requests.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::super::listeners;
use super::execute::{Stop, execute};
use super::workspace::{Workspace, new_id};

pub const KEY: &str = "lin_api_made_up_for_tests";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// A 400 with the code `RATELIMITED`, and a quota that starts anew in this many seconds.
    RateLimited(i64),
    /// An error of this type, with 200.
    Error(&'static str),
    /// An HTML 502; nothing is saved.
    BadGateway,
    SavedThen503,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Exchange {
    pub query: String,
    pub variables: Value,
    /// Null if it was refused.
    pub data: Value,
}

impl Exchange {
    /// Such as `query Issues`.
    pub fn name(&self) -> &str {
        self.query.split('(').next().unwrap()
    }
}

pub(super) struct Inner {
    pub workspace: Workspace,
    /// Another origin, to which an upload is redirected.
    storage_url: String,
    uploads: HashMap<String, Vec<u8>>,
    /// Each meets the next request that holds its text.
    faults: Vec<(String, Fault)>,
    lost_answers: usize,
    exchanges: Vec<Exchange>,
    violations: Vec<String>,
}

pub struct Linear {
    url: String,
    inner: Arc<Mutex<Inner>>,
    _stop: oneshot::Sender<()>,
}

impl Linear {
    pub fn start() -> Linear {
        let ((api, url), (storage, storage_url)) = (listeners::bind(), listeners::bind());
        let inner = Arc::new(Mutex::new(Inner {
            workspace: Workspace::new(),
            storage_url,
            uploads: HashMap::new(),
            faults: Vec::new(),
            lost_answers: 0,
            exchanges: Vec::new(),
            violations: Vec::new(),
        }));
        let app = axum::Router::new().fallback(serve).with_state(inner.clone());
        let stop = listeners::serve(vec![api, storage], app);
        Linear { url, inner, _stop: stop }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Returns its address.
    pub fn upload(&self, content: &[u8]) -> String {
        let id = new_id();
        self.lock().uploads.insert(id.clone(), content.into());
        format!("{}/uploads/{id}", self.url)
    }

    /// For the next request that holds `text`. `SavedThen503` waits for a mutation.
    pub fn fail_once(&self, text: &str, fault: Fault) {
        self.lock().faults.push((text.into(), fault));
    }

    pub fn answers_lost(&self) -> usize {
        self.lock().lost_answers
    }

    pub fn exchanges(&self) -> Vec<Exchange> {
        self.lock().exchanges.clone()
    }
}

impl Drop for Linear {
    fn drop(&mut self) {
        let violations = self.lock().violations.join("\n");
        if std::thread::panicking() {
            eprintln!("{violations}");
        } else {
            assert!(violations.is_empty(), "Linear would not have taken this:\n{violations}");
        }
    }
}

fn error(status: StatusCode, kind: &str, message: &str) -> Response {
    let errors = json!([{"message": message, "extensions": {"type": kind}}]);
    (status, axum::Json(json!({"errors": errors, "data": null}))).into_response()
}

async fn serve(
    State(inner): State<Arc<Mutex<Inner>>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut inner = inner.lock().unwrap_or_else(PoisonError::into_inner);
    let key = headers.get("authorization").map(|value| value.to_str().unwrap());
    let is_json = headers.get("content-type").is_some_and(|kind| kind == "application/json");
    match (uri.path().rsplit_once('/').unwrap(), key) {
        (("/storage", id), None) => {
            inner.uploads.get(id).cloned().ok_or(StatusCode::NOT_FOUND).into_response()
        }
        (("/storage", _), Some(_)) => inner.violation("the key went to another host"),
        (_, Some(key)) if key.starts_with("Bearer lin_api") => inner.violation("a key takes no Bearer"),
        _ if key != Some(KEY) => {
            error(StatusCode::UNAUTHORIZED, "authentication error", "Authentication required")
        }
        (("/uploads", id), _) => {
            (StatusCode::FOUND, [("location", format!("{}/storage/{id}", inner.storage_url))]).into_response()
        }
        (("", "graphql"), _) if is_json => inner.answer(&body),
        _ => inner.violation(&format!("there is no {uri}")),
    }
}

impl Inner {
    fn violation(&mut self, text: &str) -> Response {
        self.violations.push(text.into());
        error(StatusCode::BAD_REQUEST, "graphql error", text)
    }

    fn answer(&mut self, body: &[u8]) -> Response {
        let request: Value = serde_json::from_slice(body).unwrap();
        let (query, variables) = (request["query"].as_str().unwrap(), &request["variables"]);
        self.exchanges.push(Exchange {
            query: query.into(),
            variables: variables.clone(),
            data: Value::Null,
        });
        let applies = |(text, fault): &(String, Fault)| {
            request.to_string().contains(text)
                && (*fault != Fault::SavedThen503 || query.starts_with("mutation"))
        };
        let fault = self.faults.iter().position(applies).map(|at| self.faults.remove(at).1);
        match fault {
            Some(Fault::RateLimited(seconds)) => {
                let reset = (chrono::Utc::now().timestamp_millis() + seconds * 1000).to_string();
                let headers =
                    [("x-ratelimit-requests-remaining", "0"), ("x-ratelimit-requests-reset", &reset)];
                let errors =
                    json!([{"message": "Rate limit exceeded", "extensions": {"code": "RATELIMITED"}}]);
                return (StatusCode::BAD_REQUEST, headers, axum::Json(json!({"errors": errors})))
                    .into_response();
            }
            Some(Fault::Error(kind)) => return error(StatusCode::OK, kind, kind),
            Some(Fault::BadGateway) => {
                return (StatusCode::BAD_GATEWAY, "<html>Bad gateway</html>").into_response();
            }
            Some(Fault::SavedThen503) | None => {}
        }
        match execute(&mut self.workspace, query, variables) {
            Ok(_) if fault.is_some() => {
                self.lost_answers += 1;
                StatusCode::SERVICE_UNAVAILABLE.into_response()
            }
            Ok(data) => {
                self.exchanges.last_mut().unwrap().data = data.clone();
                axum::Json(json!({"data": data})).into_response()
            }
            Err(Stop::Error(kind, message)) => error(StatusCode::OK, kind, &message),
            Err(Stop::Violation(text)) => self.violation(&format!("{text}: {query}")),
        }
    }
}
