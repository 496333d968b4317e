//! The Notion HTTP client: the pinned version, the rate limit, retries of reads, and bounded replies.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use reqwest::{Method, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::failure::{Failure, Outcome};
use super::limiter::Limiter;
use super::replies::List;
use crate::base::blocking;
use crate::base::clock::Time;
use crate::base::http::{self, read_bounded, root_cause};
use crate::base::text::{json, words};
use crate::config::{Fixable, NotionSettings, link};
use crate::services::board::BoardError;

const VERSION: &str = "2026-03-11";
const REPLY_LIMIT: usize = 16 << 20;
pub const PAGE_LIMIT: usize = 100;
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
const READ_BACKOFF: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// Just above the longest `Retry-After` that a connection's own budget can cause.
const RATE_LIMIT_WAIT: Duration = Duration::from_secs(65);
pub const RATE_LIMIT_TRIES: usize = 6;

#[derive(Clone)]
pub struct Call {
    method: Method,
    /// With its query string.
    path: String,
    body: Option<Value>,
    writing: bool,
    max_wait: Duration,
}

impl Call {
    pub fn get(path: String) -> Call {
        Call { method: Method::GET, path, body: None, writing: false, max_wait: RATE_LIMIT_WAIT }
    }

    pub fn query(source: &str, body: Value) -> Call {
        Call { method: Method::POST, body: Some(body), ..Call::get(format!("data_sources/{source}/query")) }
    }

    pub fn search(body: Value) -> Call {
        Call { method: Method::POST, body: Some(body), ..Call::get("search".into()) }
    }

    pub fn post(path: &str, body: Value) -> Call {
        Call { method: Method::POST, body: Some(body), writing: true, ..Call::get(path.into()) }
    }

    pub fn patch(path: &str, body: Value) -> Call {
        Call { method: Method::PATCH, ..Call::post(path, body) }
    }

    pub fn delete(path: &str) -> Call {
        Call { method: Method::DELETE, writing: true, ..Call::get(path.into()) }
    }

    /// `value` goes into the URL as it is, because property ids come encoded already.
    pub fn with(mut self, name: &str, value: &str) -> Call {
        let joint = if self.path.contains('?') { '&' } else { '?' };
        self.path = format!("{}{joint}{name}={value}", self.path);
        self
    }

    pub fn only<'a>(self, property_ids: impl IntoIterator<Item = &'a str>) -> Call {
        property_ids.into_iter().fold(self, |call, id| call.with("filter_properties", id))
    }

    /// Fails with `RetryAfter` instead of waiting.
    pub fn without_waiting(self) -> Call {
        Call { max_wait: Duration::ZERO, ..self }
    }

    fn unanswered(&self, cause: String) -> Failure {
        Failure::Board(match self.writing {
            true => BoardError::Unsure { cause, created: None },
            false => BoardError::Unavailable(cause),
        })
    }

    pub fn starting_at(mut self, cursor: &str) -> Call {
        let Some(body) = self.body.as_mut().and_then(Value::as_object_mut) else {
            let encoded: String = url::form_urlencoded::byte_serialize(cursor.as_bytes()).collect();
            return self.with("start_cursor", &encoded);
        };
        body.insert("start_cursor".into(), cursor.into());
        self
    }
}

/// An id that is safe in a path.
pub fn checked_id(id: &str) -> Outcome<String> {
    link::dashed(id).ok_or_else(|| BoardError::Gone(format!("`{id}` is not the id of a Notion page")).into())
}

pub struct Client {
    base_url: String,
    token: String,
    limiter: Arc<Limiter>,
    /// The `Date` of the last reply that had one, in seconds since 1970.
    last_date: AtomicI64,
    sent: AtomicU64,
}

enum Try {
    Done(Outcome<Vec<u8>>),
    /// A read may be repeated at once.
    Temporary(Failure),
    RateLimited(Duration),
}

/// The tries that one call has made.
struct Tries {
    deadline: Instant,
    failed: usize,
    limited: usize,
}

impl Tries {
    /// Waits before the next try, or returns the failure if there is to be none.
    async fn back_off(&mut self, call: &Call, failure: Failure) -> Outcome<()> {
        let wait = READ_BACKOFF.get(self.failed).filter(|_| !call.writing).ok_or(failure)?;
        self.failed += 1;
        tokio::time::sleep(wait.mul_f64(0.75 + fastrand::f64() / 2.0)).await;
        Ok(())
    }
}

impl Client {
    pub fn new(settings: &NotionSettings, token: &str) -> Client {
        let limiter = Limiter::of(token, settings.requests_per_minute);
        Client {
            base_url: settings.base_url.clone(),
            token: token.into(),
            limiter,
            last_date: AtomicI64::new(0),
            sent: AtomicU64::new(0),
        }
    }

    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// A request that was tried again counts once.
    pub fn sent(&self) -> u64 {
        self.sent.load(Ordering::Relaxed)
    }

    /// When Notion last answered, by its own clock if it sent a `Date`.
    pub fn server_time(&self) -> Time {
        let seconds = Some(self.last_date.load(Ordering::Relaxed)).filter(|seconds| *seconds > 0);
        seconds.and_then(|seconds| Time::from_timestamp(seconds, 0)).unwrap_or_else(chrono::Utc::now)
    }

    pub async fn send<T: DeserializeOwned>(&self, call: &Call) -> Outcome<T> {
        self.sent.fetch_add(1, Ordering::Relaxed);
        let mut tries = Tries { deadline: Instant::now() + call.max_wait, failed: 0, limited: 0 };
        loop {
            let cause = match decode(self.fetch(call, &mut tries).await?).await {
                Ok(reply) => return Ok(reply),
                Err(error) => format!("cannot read Notion's answer: {error}"),
            };
            tries.back_off(call, call.unanswered(cause)).await?;
        }
    }

    async fn fetch(&self, call: &Call, tries: &mut Tries) -> Outcome<Vec<u8>> {
        loop {
            self.limiter.admit(tries.deadline).await.map_err(BoardError::RetryAfter)?;
            match self.try_once(call).await {
                Try::Done(outcome) => return outcome,
                Try::Temporary(failure) => tries.back_off(call, failure).await?,
                Try::RateLimited(wait) => {
                    tracing::debug!("Notion asks to wait {}", words::duration(wait));
                    self.limiter.pause(wait);
                    tries.limited += 1;
                    if tries.limited == RATE_LIMIT_TRIES || call.max_wait.is_zero() {
                        return Err(BoardError::RetryAfter(wait).into());
                    }
                }
            }
        }
    }

    /// Every page of a list, up to 10,000 items. `keep` shrinks each item as it arrives.
    pub async fn list<T: DeserializeOwned, U>(
        &self,
        call: Call,
        keep: impl Fn(T) -> Option<U>,
    ) -> Outcome<Vec<U>> {
        let (mut items, mut next) = (Vec::new(), call.clone());
        for _ in 0..PAGE_LIMIT {
            let page: List<T> = self.send(&next).await?;
            let is_cut_short = page.is_cut_short();
            items.extend(page.results.into_iter().filter_map(&keep));
            match page.next_cursor.filter(|_| page.has_more) {
                Some(cursor) => next = call.clone().starting_at(&cursor),
                None if is_cut_short => break,
                None => return Ok(items),
            }
        }
        tracing::warn!("Notion lists only the first {} of {}", words::count(items.len(), "item"), call.path);
        Ok(items)
    }

    async fn try_once(&self, call: &Call) -> Try {
        let lost = |cause| call.unanswered(cause);
        let unreachable = |cause: &str| format!("cannot reach Notion at {}: {cause}", self.base_url);
        let unsent = |cause: &str| Failure::from(BoardError::Unavailable(unreachable(cause)));
        let http = match http::client(&self.base_url) {
            Ok(http) => http,
            Err(cause) => return Try::Done(Err(unsent(&cause))),
        };
        let mut request = http
            .request(call.method.clone(), format!("{}/v1/{}", self.base_url, call.path))
            .timeout(if call.writing { WRITE_TIMEOUT } else { READ_TIMEOUT })
            .bearer_auth(&self.token)
            .header("Notion-Version", VERSION);
        if let Some(body) = &call.body {
            request = request.json(body);
        }
        let response = match request.send().await {
            Ok(response) => response,
            Err(error) if error.is_builder() => {
                let cause = unreachable("the token holds characters that no token has");
                return Try::Done(Err(Failure::Token(Fixable::new(cause, "copy it again"))));
            }
            Err(error) if error.is_connect() => return Try::Temporary(unsent(&root_cause(&error))),
            Err(error) => {
                return Try::Temporary(lost(format!("Notion did not answer: {}", root_cause(&error))));
            }
        };
        let status = response.status();
        if let Ok(date) = chrono::DateTime::parse_from_rfc2822(header(&response, "date")) {
            self.last_date.store(date.timestamp(), Ordering::Relaxed);
        }
        if matches!(status.as_u16(), 429 | 529) {
            return Try::RateLimited(http::retry_after(&response).unwrap_or(Duration::from_secs(1)));
        }
        match read_bounded(response, REPLY_LIMIT).await {
            Err(error) => Try::Temporary(lost(format!("Notion's answer broke off: {}", root_cause(&error)))),
            Ok(None) => {
                Try::Done(Err(lost(format!("Notion's answer is over {}", words::bytes(REPLY_LIMIT as u64)))))
            }
            Ok(Some(body)) if status.is_success() => Try::Done(Ok(body)),
            Ok(Some(body)) => {
                let failure = Failure::of_reply(status, &body, call.writing);
                if status.is_server_error() || status == 409 {
                    Try::Temporary(failure)
                } else {
                    Try::Done(Err(failure))
                }
            }
        }
    }
}

fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().trim()
}

/// A large reply is parsed on another thread, and within a bound on memory.
async fn decode<T: DeserializeOwned>(body: Vec<u8>) -> serde_json::Result<T> {
    const ROOM: usize = 3_000_000;
    if body.len() < 1 << 20 {
        return serde_json::from_slice(&body);
    }
    match blocking::run(move || json::parse_within(&body, ROOM)).await? {
        (reply, true) => serde_json::from_value(reply),
        (_, false) => Err(serde::de::Error::custom("it holds too many values")),
    }
}
