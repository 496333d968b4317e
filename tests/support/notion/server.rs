//! The HTTP side: its own thread, the switches and the request log.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::faults::{Fault, Faults, Request, Rule};
use super::refusal::{Answer, Refusal, require};
use super::world::{Bot, World};
use super::{files, routes};

const VERSION: &str = "2026-03-11";
const REQUEST_ID: &str = "5f427b2f-0000-4000-8000-000000000000";

#[derive(Default)]
pub(super) struct Inner {
    pub world: World,
    faults: Faults,
    log: Vec<Request>,
}

type Shared = Arc<Mutex<Inner>>;

/// A handle on the stand-in, which stops when the last clone is dropped.
#[derive(Clone)]
pub struct Notion {
    url: String,
    inner: Shared,
    _stop: Arc<oneshot::Sender<()>>,
}

impl Notion {
    pub fn start() -> Notion {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (inner, (stop, stopped)) = (Shared::default(), oneshot::channel());
        let app =
            axum::Router::new().fallback(serve).layer(DefaultBodyLimit::disable()).with_state(inner.clone());
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                tokio::spawn(async { axum::serve(listener, app).await });
                stopped.await.ok();
            });
        });
        let notion = Notion { url, inner, _stop: Arc::new(stop) };
        notion.set_row_cap(10_000);
        notion
    }

    /// For `notion.base_url`.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A connection with every capability. Its token is unlike any other in this process.
    pub fn add_bot(&self) -> Bot {
        let world = &mut self.lock().world;
        let token = format!("ntn_made_up_{}", uuid::Uuid::new_v4().simple());
        let bot = Bot {
            id: world.new_id(),
            token,
            reads_comments: true,
            inserts_comments: true,
            writes_content: true,
        };
        world.bots.push(bot.clone());
        bot
    }

    /// Changes a connection's capabilities, or revokes its token by replacing it.
    pub fn change_bot(&self, token: &str, change: impl FnOnce(&mut Bot)) {
        change(self.lock().world.bots.iter_mut().find(|bot| bot.token == token).expect("no such token"));
    }

    pub fn allow_comments(&self, token: &str, allowed: bool) {
        self.change_bot(token, |bot| (bot.reads_comments, bot.inserts_comments) = (allowed, allowed));
    }

    /// Queries see later writes only after this long. Zero lets them catch up at once.
    pub fn set_lag(&self, lag: Duration) {
        self.lock().world.lag = lag;
    }

    pub fn set_row_cap(&self, rows: usize) {
        self.lock().world.row_cap = rows;
    }

    /// Moves the clock that stamps pages, comments and answers.
    pub fn advance_minutes(&self, minutes: i64) {
        self.lock().world.clock_shift += chrono::TimeDelta::minutes(minutes);
    }

    /// While it is down, every request gets a 503 and nothing is saved.
    pub fn set_down(&self, down: bool) {
        self.lock().faults.down = down;
    }

    /// Fails the next request whose line contains `part`, such as `POST /comments` or `/query`.
    pub fn fail_next(&self, part: &str, fault: Fault) {
        let part = part.to_string();
        self.fail_when(1, fault, move |request| request.line().contains(&part));
    }

    /// `applies` runs inside the stand-in, so it must not call it.
    pub fn fail_when(
        &self,
        times: usize,
        fault: Fault,
        applies: impl FnMut(&Request) -> bool + Send + 'static,
    ) {
        self.lock().faults.rules.push(Rule { applies: Box::new(applies), fault, times });
    }

    /// The proxy refuses every request whose body holds this text.
    pub fn refuse_text(&self, text: &str) {
        let text = text.to_string();
        self.fail_when(usize::MAX, Fault::ProxyRefusal, move |request| {
            request.body.to_string().contains(&text)
        });
    }

    pub fn fail_randomly(&self, seed: u64, share: f64) {
        self.lock().faults.random = Some((fastrand::Rng::with_seed(seed), share));
    }

    pub fn clear_faults(&self) {
        self.lock().faults = Faults::default();
    }

    pub fn requests(&self) -> Vec<Request> {
        self.lock().log.clone()
    }

    /// The log so far, which starts afresh.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.lock().log)
    }

    pub fn writes(&self) -> Vec<Request> {
        self.lock().log.iter().filter(|request| request.is_write()).cloned().collect()
    }
}

async fn serve(
    State(inner): State<Shared>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    bytes: Bytes,
) -> Response {
    if uri.path().starts_with("/files/") {
        let world = &mut inner.lock().unwrap_or_else(PoisonError::into_inner).world;
        world.downloads.push(format!("{} {headers:?}", uri.path()));
        return files::serve(world, uri.path(), uri.query().unwrap_or_default());
    }
    let mut request = Request {
        method: method.to_string(),
        path: uri.path().strip_prefix("/v1").unwrap_or("/unversioned").into(),
        query: uri.query().unwrap_or_default().into(),
        body: if bytes.is_empty() { json!({}) } else { serde_json::from_slice(&bytes).unwrap_or_default() },
        token: header(&headers, "authorization").strip_prefix("Bearer ").unwrap_or_default().into(),
        status: 0,
        at: Instant::now(),
    };
    let (fault, response) = {
        let Inner { world, faults, log } = &mut *inner.lock().unwrap_or_else(PoisonError::into_inner);
        let fault = faults.pick(&request);
        let mut response = respond(&request, fault.as_ref(), || {
            let bot = admit(world, &request, &headers, bytes.len())?;
            routes::answer(world, &bot, &request)
        });
        let date = (chrono::Utc::now() + world.clock_shift).format("%a, %d %b %Y %H:%M:%S GMT");
        response.headers_mut().insert("date", date.to_string().parse().unwrap());
        request.status = response.status().as_u16();
        log.push(request);
        (fault, response)
    };
    if let Some(Fault::Slow(wait)) = fault {
        tokio::time::sleep(wait).await;
    }
    response
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn admit(world: &World, request: &Request, headers: &HeaderMap, size: usize) -> Answer<Bot> {
    let bot = world.bots.iter().find(|bot| bot.token == request.token);
    let bot = bot.ok_or_else(|| Refusal::new(401, "unauthorized", "API token is invalid."))?;
    if header(headers, "notion-version") != VERSION {
        return Err(Refusal::new(400, "missing_version", "Notion-Version header failed validation."));
    }
    if size > 0
        && !(request.body.is_object() && header(headers, "content-type").starts_with("application/json"))
    {
        return Err(Refusal::new(400, "invalid_json", "Error parsing JSON body."));
    }
    require(size <= 500_000, "Request body too large.")?;
    Ok(bot.clone())
}

fn respond(request: &Request, fault: Option<&Fault>, perform: impl FnOnce() -> Answer) -> Response {
    let mut unavailable =
        Refusal::new(503, "service_unavailable", "Notion is unavailable, please try again later.").json();
    match fault {
        Some(Fault::BadGateway) => proxy_page(502, "Bad gateway"),
        Some(Fault::ProxyRefusal) => proxy_page(403, "Blocked"),
        Some(Fault::Invalid) => {
            reply(Refusal::new(400, "validation_error", "Could not parse the Markdown.").json())
        }
        Some(Fault::Unavailable) => reply(unavailable),
        Some(Fault::Conflict) => {
            reply(Refusal::new(409, "conflict_error", "Conflict occurred while saving.").json())
        }
        Some(Fault::RateLimited(seconds)) => {
            let mut response = reply(Refusal::new(429, "rate_limited", "You have been rate limited.").json());
            response.headers_mut().insert("retry-after", (*seconds).into());
            response
        }
        Some(saved @ (Fault::SavedThen503 | Fault::SavedThen503WithId)) => {
            if let Ok(page) = perform()
                && *saved == Fault::SavedThen503WithId
                && request.line() == "POST /pages"
            {
                unavailable["additional_data"] = json!({"committed_resource_id": page["id"]});
            }
            reply(unavailable)
        }
        Some(Fault::Slow(_)) | None => reply(perform().unwrap_or_else(|refusal| refusal.json())),
    }
}

fn reply(mut body: Value) -> Response {
    body["request_id"] = REQUEST_ID.into();
    let response = Response::builder().status(body["status"].as_u64().unwrap_or(200) as u16);
    let response = response.header("content-type", "application/json").header("cf-ray", "0-TEST");
    response
        .header("x-notion-request-id", REQUEST_ID)
        .body(Body::from(files::signed(&body.to_string())))
        .unwrap()
}

fn proxy_page(status: u16, title: &str) -> Response {
    let response =
        Response::builder().status(status).header("content-type", "text/html").header("cf-ray", "0-TEST");
    response.body(Body::from(format!("<!DOCTYPE html><html><title>{title}</title></html>"))).unwrap()
}
