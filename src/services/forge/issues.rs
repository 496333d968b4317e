//! The calls about issues, alike for both forges. After a rate limit none is sent until it is over.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::SecondsFormat;
use parking_lot::Mutex;
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use super::client::{Answer, Client, escaped};
use super::issue::EventJson;
use super::{Event, Failure, Forge, ForgeError, Issue, IssueComment, Label, Repository};
use crate::base::clock::Time;
use crate::base::sort;
use crate::base::text::cut;
use crate::config::forge::ForgeKind;

/// A listing ends after this many of the newest issues.
const MOST_LISTED: usize = 2000;
const READ_RETRIES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];
/// A read that has taken longer is not tried again.
const RETRY_WITHIN: Duration = Duration::from_secs(5);
const LAST_EDIT: &str = "query($owner:String!,$name:String!,$number:Int!){repository(owner:$owner,name:$name)\
    {issue(number:$number){title body lastEditedAt}}}";

#[derive(Clone, Copy, Default, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum State {
    #[default]
    Open,
    Closed,
    All,
}

/// A forge may ignore a part of it, so the caller checks each issue.
#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    pub state: State,
    pub label: Option<&'a str>,
    pub author: Option<&'a str>,
    pub since: Option<Time>,
}

pub struct Issues {
    kind: ForgeKind,
    client: Arc<Client>,
    forge: Arc<dyn Forge>,
    own_login: OnceCell<String>,
    limited_until: Mutex<Option<Instant>>,
}

impl Issues {
    pub(super) fn new(kind: ForgeKind, client: Arc<Client>, forge: Arc<dyn Forge>) -> Issues {
        Issues { kind, client, forge, own_login: OnceCell::new(), limited_until: Mutex::default() }
    }

    pub fn requests_made(&self) -> u64 {
        self.client.requests_made()
    }

    pub async fn own_login(&self) -> Answer<&str> {
        let ask = || self.read(|| async { Ok(self.forge.own_login().await?) });
        Ok(self.own_login.get_or_try_init(ask).await?)
    }

    pub async fn can_write(&self, project: &str, login: &str) -> Answer<bool> {
        self.read(|| async { Ok(self.forge.can_write(project, login).await?) }).await
    }

    pub async fn check_rights_are_visible(&self, project: &str) -> Answer<()> {
        self.read(|| async { Ok(self.forge.check_rights_are_visible(project).await?) }).await
    }

    pub async fn repository(&self, project: &str) -> Answer<Repository> {
        self.get(&format!("/repos/{project}")).await
    }

    pub async fn labels(&self, project: &str) -> Answer<Vec<Label>> {
        Ok(self.newest(&format!("/repos/{project}/labels?")).await?.0)
    }

    /// `color` is six hex digits.
    pub async fn create_label(&self, project: &str, name: &str, color: &str) -> Answer<Label> {
        let label = json!({"name": name, "color": color});
        self.write(Method::POST, &format!("/repos/{project}/labels"), label).await
    }

    /// Newest first and without pull requests. Also says whether that is all of them.
    pub async fn list(&self, project: &str, filter: Filter<'_>) -> Answer<(Vec<Issue>, bool)> {
        let is_gitea = self.kind == ForgeKind::Gitea;
        let since = filter.since.map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
        let query = [
            ("state", Some(filter.state.into())),
            ("type", is_gitea.then_some("issues")),
            // A comma would make it two labels.
            ("labels", filter.label.filter(|name| !name.contains(','))),
            (if is_gitea { "created_by" } else { "creator" }, filter.author),
            ("since", since.as_deref()),
        ];
        let query: String =
            query.iter().filter_map(|(key, value)| Some(format!("{key}={}&", escaped((*value)?)))).collect();
        let (mut issues, is_all) = self.newest::<Issue>(&format!("/repos/{project}/issues?{query}")).await?;
        // One that is filed between two pages pushes another onto both.
        let mut seen = std::collections::HashSet::new();
        issues.retain(|issue| !issue.is_pull_request() && seen.insert(issue.number));
        Ok((issues, is_all))
    }

    /// `None` if it is deleted, or the token cannot see it.
    pub async fn issue(&self, project: &str, number: u64) -> Answer<Option<Issue>> {
        match self.get(&format!("/repos/{project}/issues/{number}")).await {
            Err(failure) if failure.is_refusal(&[404, 410]) => Ok(None),
            issue => issue.map(Some),
        }
    }

    /// Oldest first.
    pub async fn comments(&self, issue: &Issue) -> Answer<Vec<IssueComment>> {
        let path = format!("{}/comments", issue.path());
        match self.kind {
            ForgeKind::Gitea => self.get(&path).await,
            ForgeKind::GitHub => self.all(&path).await,
        }
    }

    /// Oldest first.
    pub async fn events(&self, issue: &Issue) -> Answer<Vec<Event>> {
        let list = if self.kind == ForgeKind::Gitea { "timeline" } else { "events" };
        let all: Vec<Option<EventJson>> = self.all(&format!("{}/{list}", issue.path())).await?;
        let mut events: Vec<_> = all.into_iter().flatten().filter_map(EventJson::event).collect();
        sort::by_key(&mut events, |event| event.at);
        Ok(events)
    }

    /// True only if the forge shows that the issue has had this text from `time` until now.
    pub async fn is_unedited_since(&self, issue: &Issue, time: Time) -> Answer<bool> {
        if self.kind == ForgeKind::Gitea {
            // It records no edit, only the time of the last change of any kind.
            let now = self.issue(&issue.project(), issue.number).await?;
            return Ok(now.is_some_and(|now| {
                now.updated_at <= time && (&now.title, &now.body) == (&issue.title, &issue.body)
            }));
        }
        let project = issue.project();
        let (owner, name) = project.split_once('/').unwrap_or_default();
        let variables = json!({"owner": owner, "name": name, "number": issue.number});
        let answer = self.graphql(json!({"query": LAST_EDIT, "variables": variables})).await?;
        let now = &answer["repository"]["issue"];
        let edited = serde_json::from_value::<Option<Time>>(now["lastEditedAt"].clone());
        Ok(now["title"] == *issue.title
            && now["body"] == *issue.body
            && edited.is_ok_and(|edited| edited.is_none_or(|edited| edited < time)))
    }

    /// Open and closed ones. Empty where the repository has no such thing.
    pub async fn blockers(&self, issue: &Issue) -> Answer<Vec<Issue>> {
        if !issue.may_have_blockers() {
            return Ok(Vec::new());
        }
        match self.all(&self.blockers_path(issue)).await {
            Err(failure) if failure.is_refusal(&[404]) => Ok(Vec::new()),
            blockers => blockers,
        }
    }

    pub async fn add_blocker(&self, issue: &Issue, blocker: &Issue) -> Answer<()> {
        let project = blocker.project();
        let (owner, name) = project.split_once('/').unwrap_or_default();
        let body = match self.kind {
            ForgeKind::Gitea => json!({"owner": owner, "repo": name, "index": blocker.number}),
            ForgeKind::GitHub => json!({"issue_id": blocker.id}),
        };
        self.write::<Value>(Method::POST, &self.blockers_path(issue), body).await.map(drop)
    }

    /// Either forge drops labels without a word if the account may not set them.
    pub async fn create(&self, project: &str, title: &str, body: &str, labels: &[Label]) -> Answer<Issue> {
        let issue = json!({"title": title, "body": body, "labels": self.label_keys(labels)});
        self.write(Method::POST, &format!("/repos/{project}/issues"), issue).await
    }

    pub async fn edit(&self, issue: &Issue, title: &str, body: &str) -> Answer<()> {
        self.write::<Value>(Method::PATCH, &issue.path(), json!({"title": title, "body": body}))
            .await
            .map(drop)
    }

    pub async fn set_open(&self, issue: &Issue, is_open: bool) -> Answer<()> {
        let state = json!({"state": if is_open { "open" } else { "closed" }});
        self.write::<Value>(Method::PATCH, &issue.path(), state).await.map(drop)
    }

    /// Returns the labels that the issue has afterwards.
    pub async fn add_labels(&self, issue: &Issue, labels: &[Label]) -> Answer<Vec<Label>> {
        let path = format!("{}/labels", issue.path());
        self.write(Method::POST, &path, json!({"labels": self.label_keys(labels)})).await
    }

    /// It is a success if the issue does not have it.
    pub async fn remove_label(&self, issue: &Issue, label: &Label) -> Answer<()> {
        let key = if self.kind == ForgeKind::Gitea { label.id.to_string() } else { escaped(&label.name) };
        match self
            .write::<Value>(Method::DELETE, &format!("{}/labels/{key}", issue.path()), Value::Null)
            .await
        {
            Err(failure) if failure.is_refusal(&[404]) => Ok(()),
            removed => removed.map(drop),
        }
    }

    pub async fn comment(&self, issue: &Issue, text: &str) -> Answer<()> {
        let path = format!("{}/comments", issue.path());
        self.write::<Value>(Method::POST, &path, json!({"body": text})).await.map(drop)
    }

    /// What the address of each uploaded file starts with, after the site's.
    pub fn uploads_path(&self) -> &'static str {
        if self.kind == ForgeKind::Gitea { "/attachments/" } else { "/user-attachments/" }
    }

    /// `url` must be on the forge's site, since it gets the token. `None` if the file is over `limit`.
    pub async fn download(&self, url: &Url, limit: usize) -> Answer<Option<Vec<u8>>> {
        self.read(|| self.client.download(url.clone(), limit)).await
    }

    fn blockers_path(&self, issue: &Issue) -> String {
        let list = if self.kind == ForgeKind::Gitea { "dependencies" } else { "dependencies/blocked_by" };
        format!("{}/{list}", issue.path())
    }

    fn label_keys(&self, labels: &[Label]) -> Vec<Value> {
        let key = |label: &Label| match self.kind {
            ForgeKind::Gitea => json!(label.id),
            ForgeKind::GitHub => json!(label.name),
        };
        labels.iter().map(key).collect()
    }

    /// A list that fits on one page costs one request. `path` ends in `?` or `&`.
    async fn newest<T: DeserializeOwned>(&self, path: &str) -> Answer<(Vec<T>, bool)> {
        let (key, size) = if self.kind == ForgeKind::Gitea { ("limit", 50) } else { ("per_page", 100) };
        let (mut all, mut number) = (Vec::new(), 0);
        while all.len() < MOST_LISTED {
            number += 1;
            let path = format!("{path}{key}={size}&page={number}");
            let (page, total): (Vec<T>, _) = self.read(|| self.client.get_counted(&path)).await?;
            let length = page.len();
            all.extend(page);
            // Gitea's settings can make a page shorter than was asked for.
            if length == 0 || total.map_or(length < size, |total| all.len() >= total) {
                return Ok((all, true));
            }
        }
        Ok((all, false))
    }

    async fn graphql(&self, query: Value) -> Answer<Value> {
        // On Enterprise Server it is beside the REST API's `v3`, and elsewhere at the root.
        self.read(|| async {
            let mut answer: Value = self.client.write(Method::POST, "/../graphql", &query).await?;
            let error = &answer["errors"][0];
            if error["type"].as_str().is_some_and(|kind| kind.starts_with("RATE_LIMIT")) {
                return Err(ForgeError::Limited(Duration::from_secs(60)).into());
            }
            if let Some(message) = error["message"].as_str() {
                return Err(ForgeError::Refused(format!("GraphQL said: {}", cut::line(message, 300))).into());
            }
            Ok(answer.get_mut("data").map(Value::take).unwrap_or_default())
        })
        .await
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Answer<T> {
        self.read(|| self.client.get(path)).await
    }

    async fn all<T: DeserializeOwned>(&self, path: &str) -> Answer<Vec<T>> {
        // Gitea sends null for an empty page of some lists.
        self.read(|| self.client.list(path, Option::<Vec<T>>::unwrap_or_default)).await
    }

    async fn write<T: DeserializeOwned>(&self, method: Method, path: &str, body: Value) -> Answer<T> {
        self.within_limit(self.client.write(method, path, &body)).await
    }

    async fn read<T, F: Future<Output = Answer<T>>>(&self, request: impl Fn() -> F) -> Answer<T> {
        let start = Instant::now();
        let mut waits = READ_RETRIES.into_iter();
        loop {
            let wait = match (self.within_limit(request()).await, waits.next()) {
                (Err(Failure { error: ForgeError::Unavailable(_), .. }), Some(wait))
                    if start.elapsed() < RETRY_WITHIN =>
                {
                    wait
                }
                (answer, _) => return answer,
            };
            tokio::time::sleep(wait).await;
        }
    }

    async fn within_limit<T>(&self, request: impl Future<Output = Answer<T>>) -> Answer<T> {
        let left = self.limited_until.lock().and_then(|until| until.checked_duration_since(Instant::now()));
        if let Some(left) = left {
            return Err(ForgeError::Limited(left).into());
        }
        let answer = request.await;
        if let Err(Failure { error: ForgeError::Limited(wait), .. }) = &answer {
            *self.limited_until.lock() = Some(Instant::now() + *wait);
        }
        answer
    }
}
