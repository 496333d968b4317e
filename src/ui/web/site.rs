//! The state that HTTP handlers share.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::StatusCode;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::Semaphore;

use super::cache::Cache;
pub use super::failure::Failure;
use super::task_actions::History;
use crate::base::blocking;
use crate::base::clock::Time;
use crate::config::Config;
use crate::model::Run;
use crate::ops::diff::Diff;
use crate::ops::report::review::ToReview;
use crate::run::Context;
use crate::store::{Store, runs};
use crate::work::job::JobSet;

pub struct Site {
    pub config: Arc<Config>,
    pub jobs: JobSet,
    /// A connection of its own, so that the event loop never waits for a page's query.
    pub reader: Store,
    pub writer: Store,
    pub token: String,
    /// One for each org.
    pub contexts: Vec<Context>,
    pub reviewing: Arc<Reviewing>,
}

/// What the review pages keep between requests. It outlives a change of the settings.
#[derive(Default)]
pub struct Reviewing {
    pub list: Cache<ToReview>,
    /// Each card's text, or why its board did not give it.
    pub texts: Cache<Result<String, String>>,
    /// By run, its task's changes as they are in the workspace, or why git did not give them.
    pub diffs: Cache<Result<Arc<Diff>, String>>,
    pub history: History,
}

impl Site {
    /// Does `work` off the event loop, two at a time, which bounds the memory that pages take.
    pub async fn in_background<T: Send + 'static>(
        self: &Arc<Site>,
        work: impl FnOnce(&Site) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        static PERMITS: Semaphore = Semaphore::const_new(2);
        let (site, permit) = (self.clone(), PERMITS.acquire().await);
        let done = blocking::try_run(move || {
            let _permit = permit;
            work(&site)
        });
        done.await.map_err(anyhow::Error::from)?
    }

    /// Paths are only ever built from the id in the record, never from the one that was asked for.
    pub fn run(&self, id: &str) -> Result<Run, Failure> {
        let run = self.reader.read(|db| runs::get(db, id))?;
        run.ok_or_else(|| Failure(StatusCode::NOT_FOUND, "There is no such run.".into()))
    }

    pub fn context(&self, org: &str) -> Result<&Context, Failure> {
        let found = self.contexts.iter().find(|context| context.org().name == org);
        found.ok_or_else(|| Failure(StatusCode::NOT_FOUND, "There is no such org.".into()))
    }

    pub fn local(&self, time: Time, format: &str) -> String {
        time.with_timezone(&self.config.timezone).format(format).to_string()
    }

    /// A time in its shortest clear form.
    pub fn when(&self, time: Time, now: Time) -> String {
        crate::ops::report::wording::moment(time, now, self.config.timezone)
    }
}

/// The parameters in a page's URL.
#[derive(Default)]
pub struct PageParams {
    pub id: String,
    /// From the path of a task's page.
    pub org: String,
    pub before: Option<String>,
    pub query: HashMap<String, String>,
    /// The ids of the `data-static` elements that the browser has already. A page may leave those empty.
    pub have: Vec<String>,
    /// JSON is asked for, which no refresh completes.
    pub as_json: bool,
}

impl PageParams {
    pub fn new(mut path: HashMap<String, String>, query: HashMap<String, String>) -> PageParams {
        let mut part = |name| path.remove(name).unwrap_or_default();
        PageParams {
            id: part("id"),
            org: part("org"),
            before: query.get("before").cloned(),
            query,
            have: Vec::new(),
            as_json: false,
        }
    }

    /// A value of the query. An empty one counts as absent.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}

/// The address of a task's page.
pub fn task_path(org: &str, id: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    format!("/tasks/{}/{}", utf8_percent_encode(org, ESCAPED), utf8_percent_encode(id, ESCAPED))
}
