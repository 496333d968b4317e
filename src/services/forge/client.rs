//! HTTP for both forges. The token goes to the forge's own origin only, and no write is repeated or redirected.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use parking_lot::Mutex;
use reqwest::header::HeaderName;
use reqwest::{Method, RequestBuilder, Response, StatusCode, header};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::ForgeError;
use super::cache::{Cache, Cached};
use super::failure::Failure;
use crate::base::http;
use crate::base::text::{cut, secrets};
use crate::config::forge::{ForgeKind, ForgeSettings};

const TIMEOUT: Duration = Duration::from_secs(30);
const ANSWER_LIMIT: usize = 16 << 20;
const MOST_PAGES: usize = 40;
const MOST_REDIRECTS: usize = 3;
const GITHUB_PAGE: usize = 100;
const LOG_LIMIT: usize = 64 << 20;
const LOG_END: usize = 16 << 10;

pub type Answer<T> = Result<T, Failure>;

pub struct Client {
    kind: ForgeKind,
    api: String,
    token: String,
    token_env: String,
    cache: Mutex<Cache>,
    requests: AtomicU64,
}

impl Client {
    pub fn new(settings: &ForgeSettings, token: String) -> Client {
        let (api, token_env) = (settings.api_url(), settings.token_env.clone());
        Client {
            kind: settings.kind,
            api,
            token,
            token_env,
            cache: Mutex::default(),
            requests: AtomicU64::new(0),
        }
    }

    pub fn requests_made(&self) -> u64 {
        self.requests.load(Ordering::Relaxed)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Answer<T> {
        Ok(self.get_counted(path).await?.0)
    }

    /// With the length of the whole list, where Gitea gives it.
    pub async fn get_counted<T: DeserializeOwned>(&self, path: &str) -> Answer<(T, Option<usize>)> {
        let (answer, total) = self.fetch(path).await?;
        let value = parse(path, &answer.body)?;
        if !answer.etag.is_empty() {
            self.cache.lock().put(path, answer);
        }
        Ok((value, total))
    }

    async fn fetch(&self, path: &str) -> Answer<(Cached, Option<usize>)> {
        let cached = self.cache.lock().get(path);
        let response = self.read(path, cached.as_ref().map(|cached| cached.etag.as_str()), false).await?;
        let total =
            header_text(&response, HeaderName::from_static("x-total-count")).and_then(|n| n.parse().ok());
        let answer = match cached.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            Some(cached) => cached,
            None => {
                let etag = header_text(&response, header::ETAG).unwrap_or_default().to_string();
                Cached { etag, body: Arc::from(self.body(&Method::GET, path, response).await?) }
            }
        };
        Ok((answer, total))
    }

    /// All pages of a list. `items` takes them out of a page.
    pub async fn list<P: DeserializeOwned, T>(&self, path: &str, items: fn(P) -> Vec<T>) -> Answer<Vec<T>> {
        // `Link` is not used: a full last page stays "unchanged" when another is added after it. Gitea's
        // pages can be short, by its settings or since it filters after paging, so only an empty one is the last.
        let (size, full) = match self.kind {
            ForgeKind::GitHub => (format!("per_page={GITHUB_PAGE}"), GITHUB_PAGE),
            ForgeKind::Gitea => ("limit=50".to_string(), 1),
        };
        let joint = if path.contains('?') { '&' } else { '?' };
        let mut all = Vec::new();
        for number in 1..=MOST_PAGES {
            let page = items(self.get(&format!("{path}{joint}{size}&page={number}")).await?);
            let is_last = page.len() < full;
            all.extend(page);
            if is_last {
                return Ok(all);
            }
        }
        let cause =
            format!("{path} has {MOST_PAGES} pages or more, which is too many; handle it on the forge");
        Err(ForgeError::Refused(cause).into())
    }

    /// An empty answer reads as null.
    pub async fn write<T: DeserializeOwned>(&self, method: Method, path: &str, body: &Value) -> Answer<T> {
        parse(path, &self.send(method, path, body).await?)
    }

    async fn send(&self, method: Method, path: &str, body: &Value) -> Answer<Vec<u8>> {
        let request = self.request(method.clone(), &self.url(path)?, true)?;
        let request = if body.is_null() { request } else { request.json(body) };
        let response = request.send().await.map_err(|error| self.unreachable(&error))?;
        let body = self.body(&method, path, response).await?;
        Ok(if body.is_empty() { b"null".into() } else { body })
    }

    /// A file on the forge's own site, which may send the request on to a store. `None` if it is over `limit`.
    pub async fn download(&self, url: Url, limit: usize) -> Answer<Option<Vec<u8>>> {
        let path = url.path().to_string();
        let response = self.read_url(url, None, true).await?;
        if !response.status().is_success() {
            return self.body(&Method::GET, &path, response).await.map(Some);
        }
        http::read_bounded(response, limit).await.map_err(|error| self.unreachable(&error))
    }

    /// The end of a text that another host may serve. `None` if it is too long to reach the end.
    pub async fn text_end(&self, path: &str) -> Answer<Option<String>> {
        let mut response = self.read(path, None, true).await?;
        if !response.status().is_success() {
            return self.body(&Method::GET, path, response).await.map(|_| None);
        }
        let (mut end, mut total) = (Vec::new(), 0);
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(&error))? {
            total += chunk.len();
            if total > LOG_LIMIT {
                return Ok(None);
            }
            end.extend_from_slice(&chunk);
            end.drain(..end.len().saturating_sub(LOG_END + secrets::LONGEST));
        }
        let start = cut::around_secret(&end, end.len().saturating_sub(LOG_END)).end;
        Ok(Some(String::from_utf8_lossy(&end[start..]).into_owned()))
    }

    /// Follows redirects within the forge, and to other hosts if `may_leave`.
    async fn read(&self, path: &str, etag: Option<&str>, may_leave: bool) -> Answer<Response> {
        self.read_url(self.url(path)?, etag, may_leave).await
    }

    async fn read_url(&self, first: Url, etag: Option<&str>, may_leave: bool) -> Answer<Response> {
        let (mut url, mut redirects) = (first.clone(), 0);
        loop {
            let mut request = self.request(Method::GET, &url, url.origin() == first.origin())?;
            if let Some(etag) = etag {
                request = request.header(header::IF_NONE_MATCH, etag);
            }
            let response = request.send().await.map_err(|error| self.unreachable(&error))?;
            let is_allowed = |next: &Url| {
                next.origin() == first.origin()
                    || (may_leave && ["https", first.scheme()].contains(&next.scheme()))
            };
            let next = header_text(&response, header::LOCATION).and_then(|next| url.join(next).ok());
            match next.filter(is_allowed) {
                Some(next) if response.status().is_redirection() && redirects < MOST_REDIRECTS => url = next,
                _ => return Ok(response),
            }
            redirects += 1;
        }
    }

    pub fn url(&self, path: &str) -> Answer<Url> {
        Url::parse(&format!("{}{path}", self.api))
            .map_err(|error| ForgeError::Refused(format!("{path}: {error}; check `forge.url`")).into())
    }

    fn request(&self, method: Method, url: &Url, is_forge: bool) -> Answer<RequestBuilder> {
        let client = http::client(url.as_str()).map_err(ForgeError::Unavailable)?;
        self.requests.fetch_add(1, Ordering::Relaxed);
        let request = client.request(method, url.clone()).timeout(TIMEOUT);
        Ok(match self.kind {
            _ if !is_forge => request,
            ForgeKind::Gitea => request.bearer_auth(&self.token).header(header::ACCEPT, "application/json"),
            ForgeKind::GitHub => request
                .bearer_auth(&self.token)
                .header(header::ACCEPT, "application/vnd.github+json")
                .header("X-GitHub-Api-Version", "2022-11-28"),
        })
    }

    async fn body(&self, method: &Method, path: &str, response: Response) -> Answer<Vec<u8>> {
        let (status, headers) = (response.status(), response.headers().clone());
        let request = format!("{method} {}", path.split('?').next().unwrap_or(path));
        let body =
            http::read_bounded(response, ANSWER_LIMIT).await.map_err(|error| self.unreachable(&error))?;
        let too_long = || format!("the answer to {request} is over {} MiB", ANSWER_LIMIT >> 20);
        let body = body.ok_or_else(|| ForgeError::Unavailable(too_long()))?;
        if status.is_success() {
            return Ok(body);
        }
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        Err(Failure::of_answer(&request, status.as_u16(), &headers, &body, &self.token_env, now))
    }

    fn unreachable(&self, error: &reqwest::Error) -> Failure {
        ForgeError::Unavailable(format!("{}: {}", self.api, http::root_cause(error))).into()
    }
}

fn header_text(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn parse<T: DeserializeOwned>(path: &str, body: &[u8]) -> Answer<T> {
    serde_json::from_slice(body).map_err(|error| {
        let cause = cut::line(&error.to_string(), 200);
        let text = format!("cannot read the answer to {path}: {cause}; check `forge.kind` and `forge.url`");
        ForgeError::Unavailable(text).into()
    })
}

/// For one part of a path, or one value of a query.
pub fn escaped(text: &str) -> String {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}
