//! GraphQL over HTTP. A read is tried a few times and a write once, and nothing is sent during a rate limit.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{RequestBuilder, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::failure::{Failure, Outcome};
use crate::base::http;
use crate::base::text::{cut, words};
use crate::services::board::BoardError;

const TIMEOUT: Duration = Duration::from_secs(30);
const ANSWER_LIMIT: usize = 16 << 20;
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
const MOST_PAGES: usize = 1000;
const DEFAULT_WAIT: Duration = Duration::from_secs(60);
/// A quota covers an hour.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

pub struct Client {
    pub base_url: String,
    key: String,
    requests: AtomicU64,
    limited_until: Mutex<Option<Instant>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub nodes: Vec<T>,
    #[serde(default)]
    pub page_info: PageInfo,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PageInfo {
    pub has_next_page: bool,
    pub end_cursor: Option<String>,
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Page { nodes: Vec::new(), page_info: PageInfo::default() }
    }
}

impl Client {
    pub fn new(base_url: &str, key: &str) -> Client {
        Client {
            base_url: base_url.into(),
            key: key.into(),
            requests: 0.into(),
            limited_until: Mutex::default(),
        }
    }

    pub fn requests_made(&self) -> u64 {
        self.requests.load(Ordering::Relaxed)
    }

    pub async fn read(&self, query: &'static str, variables: &Value) -> Outcome<Value> {
        for pause in PAUSES {
            match self.send(query, variables, false).await {
                Err(Failure::Passing(_)) => tokio::time::sleep(pause).await,
                outcome => return outcome,
            }
        }
        self.send(query, variables, false).await
    }

    /// All pages of the list at the JSON pointer `at`.
    pub async fn list<T: DeserializeOwned>(
        &self,
        query: &'static str,
        variables: Value,
        at: &str,
    ) -> Outcome<Vec<T>> {
        let first = part(&self.read(query, &variables).await?, at)?;
        self.rest(first, query, variables, at).await
    }

    /// The page with those that follow it.
    pub async fn rest<T: DeserializeOwned>(
        &self,
        mut page: Page<T>,
        query: &'static str,
        mut variables: Value,
        at: &str,
    ) -> Outcome<Vec<T>> {
        let mut all = Vec::new();
        for _ in 0..MOST_PAGES {
            all.extend(page.nodes);
            let Some(cursor) = page.page_info.end_cursor.filter(|_| page.page_info.has_next_page) else {
                return Ok(all);
            };
            variables["after"] = cursor.into();
            page = part(&self.read(query, &variables).await?, at)?;
        }
        Err(Failure::Invalid(format!("a list on Linear has over {MOST_PAGES} pages, which is too many")))
    }

    /// Returns the mutation's payload.
    pub async fn write(&self, mutation: &'static str, variables: &Value) -> Outcome<Value> {
        let data = self.send(mutation, variables, true).await?;
        let payload = data.as_object().and_then(|fields| fields.values().next());
        let saved = payload.filter(|payload| payload["success"] == true).cloned();
        saved.ok_or_else(|| Failure::unanswered("Linear did not confirm the change".into(), true))
    }

    /// For something with a chosen id, which an earlier try may have made.
    pub async fn create_once(&self, mutation: &'static str, input: Value) -> Outcome<()> {
        match self.write(mutation, &json!({"input": input})).await {
            Err(Failure::Exists) => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    /// A personal key goes bare, and an OAuth token after `Bearer`.
    pub fn with_key(&self, request: RequestBuilder) -> Outcome<RequestBuilder> {
        let key = self.key.trim_start_matches("Bearer ");
        let scheme = if key.starts_with("lin_oauth_") { "Bearer " } else { "" };
        let mut value = HeaderValue::from_str(&format!("{scheme}{key}"))
            .map_err(|_| Failure::Key("the Linear key holds characters that no key has".into()))?;
        value.set_sensitive(true);
        Ok(request.header(AUTHORIZATION, value))
    }

    async fn send(&self, query: &'static str, variables: &Value, is_write: bool) -> Outcome<Value> {
        if let Some(until) = self.limited_until.lock().filter(|until| *until > Instant::now()) {
            return Err(BoardError::RetryAfter(until - Instant::now()).into());
        }
        let client = http::client(&self.base_url).map_err(BoardError::Unavailable)?;
        let request = self.with_key(client.post(format!("{}/graphql", self.base_url)).timeout(TIMEOUT))?;
        let broken = |error: reqwest::Error| {
            let cause = format!("{}: {}", self.base_url, http::root_cause(&error));
            Failure::unanswered(cause, is_write && !error.is_connect())
        };
        self.requests.fetch_add(1, Ordering::Relaxed);
        let response = request.json(&json!({"query": query, "variables": variables})).send().await;
        let response = response.map_err(broken)?;
        let (status, wait) = (response.status(), wait_asked(&response));
        let body = http::read_bounded(response, ANSWER_LIMIT).await.map_err(broken)?.ok_or_else(|| {
            Failure::unanswered(format!("Linear's answer is over {} MiB", ANSWER_LIMIT >> 20), is_write)
        })?;
        let mut body: Value = serde_json::from_slice(&body).unwrap_or_default();
        // Data beside an error has holes, which could hide a blocker or an edit.
        if status.is_success() && body["errors"][0].is_null() && body["data"].is_object() {
            return Ok(body["data"].take());
        }
        let failure = Failure::of_answer(status.as_u16(), &body, is_write, wait);
        if matches!(failure, Failure::Board(BoardError::RetryAfter(_))) {
            *self.limited_until.lock() = Some(Instant::now() + wait);
        }
        Err(failure)
    }
}

/// Until the quota that is used up starts anew, which Linear gives in epoch milliseconds.
fn wait_asked(response: &Response) -> Duration {
    let number = |name: String| response.headers().get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
    let reset = |quota: &str| number(format!("x-ratelimit-{quota}-reset")).map(Duration::from_millis);
    let is_used_up = |quota: &&str| number(format!("x-ratelimit-{quota}-remaining")) == Some(0);
    let used_up = ["requests", "endpoint-requests", "complexity"].into_iter().filter(is_used_up);
    let reset = used_up.filter_map(reset).max().or_else(|| reset("requests"));
    let left = reset.and_then(|reset| reset.checked_sub(UNIX_EPOCH.elapsed().ok()?));
    http::retry_after(response).or(left).unwrap_or(DEFAULT_WAIT).clamp(Duration::from_secs(1), LONGEST_WAIT)
}

/// What is at the JSON pointer `at`.
pub fn part<T: DeserializeOwned>(data: &Value, at: &str) -> Outcome<T> {
    T::deserialize(data.pointer(at).unwrap_or(&Value::Null)).map_err(|error| {
        let cause = cut::line(&error.to_string(), 200);
        BoardError::Unavailable(format!("cannot read `{at}` in Linear's answer: {cause}")).into()
    })
}

/// The same for the same parts, so that a repeated create makes no twin. Linear takes only version 4.
pub fn chosen_id(parts: &[&str]) -> String {
    let number = u128::from_str_radix(&words::digest(&parts.join("\n"), 32), 16).unwrap_or_default();
    uuid::Builder::from_random_bytes(number.to_be_bytes()).into_uuid().to_string()
}
