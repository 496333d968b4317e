//! The ways in which a request can go wrong, and which request meets which.

use std::time::{Duration, Instant};

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// 429, with `Retry-After` in seconds.
    RateLimited(u64),
    /// An HTML 502 from the proxy; nothing is saved.
    BadGateway,
    /// 503; nothing is saved.
    Unavailable,
    /// 409; nothing is saved.
    Conflict,
    /// The write is saved, and the answer is 503.
    SavedThen503,
    /// The same, and a new page's id is given as `committed_resource_id`.
    SavedThen503WithId,
    /// The proxy's HTML 403.
    ProxyRefusal,
    /// 400, as for Markdown that Notion cannot parse.
    Invalid,
    /// The request is served at once, and answered only after this long.
    Slow(Duration),
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// Without `/v1` and the query string: `/pages/<id>`.
    pub path: String,
    pub query: String,
    pub body: Value,
    pub token: String,
    /// Of the reply.
    pub status: u16,
    pub at: Instant,
}

impl Request {
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.path.ends_with("/query") && self.path != "/search"
    }

    /// `PATCH /pages/<id>`
    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    pub fn parameters(&self, name: &str) -> Vec<String> {
        let pairs = url::form_urlencoded::parse(self.query.as_bytes());
        pairs.filter(|(key, _)| key == name).map(|(_, value)| value.into_owned()).collect()
    }
}

pub struct Rule {
    pub applies: Box<dyn FnMut(&Request) -> bool + Send>,
    pub fault: Fault,
    pub times: usize,
}

#[derive(Default)]
pub struct Faults {
    pub down: bool,
    pub rules: Vec<Rule>,
    /// The share of requests that fail.
    pub random: Option<(fastrand::Rng, f64)>,
}

impl Faults {
    pub fn pick(&mut self, request: &Request) -> Option<Fault> {
        if self.down {
            return Some(Fault::Unavailable);
        }
        for rule in self.rules.iter_mut().filter(|rule| rule.times > 0) {
            if (rule.applies)(request) {
                rule.times -= 1;
                return Some(rule.fault.clone());
            }
        }
        let (random, share) = self.random.as_mut()?;
        let kinds = [
            Fault::RateLimited(1),
            Fault::BadGateway,
            Fault::Unavailable,
            Fault::SavedThen503,
            Fault::SavedThen503WithId,
        ];
        if random.f64() < *share { random.choice(kinds) } else { None }
    }
}
