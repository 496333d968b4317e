//! The HTTP side: the token, ETags, the quota and the switches.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::super::listeners;
use super::issue::ELSEWHERE;
use super::openapi::{self, Checked, Operation};
use super::project::Project;
use super::{issue_routes, routes};

pub const TOKEN: &str = "made-up-github-token";
const NEED_PUSH: [&str; 6] = [
    "issues/add-labels",
    "issues/remove-label",
    "issues/create-label",
    "issues/update",
    "issues/add-blocked-by-dependency",
    "repos/get-collaborator-permission-level",
];

#[derive(Default)]
pub(super) struct Inner {
    pub project: Project,
    /// Another origin, as GitHub's logs and files have.
    logs_url: String,
    is_down: bool,
    limited_for: Option<u64>,
    /// When the hour's quota is back, in seconds since 1970.
    exhausted_until: i64,
    over_quota: usize,
    /// Each by its path under `/user-attachments`.
    files: HashMap<String, Vec<u8>>,
    answers_to_lose: Vec<String>,
    lost_answers: usize,
    /// Parts of paths that get a 403.
    forbidden: Vec<String>,
    old_name: Option<String>,
    requests: Vec<String>,
    billed: usize,
    violations: Vec<String>,
}

type Shared = Arc<Mutex<Inner>>;

pub struct GitHub {
    url: String,
    inner: Shared,
    _stop: oneshot::Sender<()>,
}

impl GitHub {
    /// The project is named by the last two parts of the path, as in `acme/site` for `…/acme/site.git`.
    pub fn start(bare: &Path) -> GitHub {
        openapi::load();
        let ((api, url), (logs, logs_url)) = (listeners::bind(), listeners::bind());
        let (owner, name) = (bare.parent().unwrap().file_name().unwrap(), bare.file_stem().unwrap());
        let name = format!("{}/{}", owner.display(), name.display());
        let project = Project { bare: bare.into(), name, url: url.clone(), ..Project::default() };
        let inner = Arc::new(Mutex::new(Inner { project, logs_url, ..Inner::default() }));
        let app = axum::Router::new().fallback(serve).with_state(inner.clone());
        let stop = listeners::serve(vec![api, logs], app);
        GitHub { url, inner, _stop: stop }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// For `World::configure_org`.
    pub fn settings(&self) -> String {
        format!("forge: {{kind: github, url: '{}', poll: 200ms}}", self.url)
    }

    /// `owner/name`.
    pub fn project(&self) -> String {
        self.lock().project.name.clone()
    }

    /// While it is down, every request gets a 503.
    pub fn set_down(&self, is_down: bool) {
        self.lock().is_down = is_down;
    }

    /// Until it is `None` again, every request gets a 403 that asks to wait this many seconds.
    pub fn set_limited(&self, seconds: Option<u64>) {
        self.lock().limited_for = seconds;
    }

    /// For this many seconds, every request gets a 403 that says when the quota is back.
    pub fn exhaust_quota(&self, seconds: i64) {
        self.lock().exhausted_until = chrono::Utc::now().timestamp() + seconds;
    }

    /// How many requests came while the quota was used up.
    pub fn over_quota(&self) -> usize {
        self.lock().over_quota
    }

    /// The next write whose body holds `text` is saved, and answered with a 503.
    pub fn lose_answer_to(&self, text: &str) {
        self.lock().answers_to_lose.push(text.into());
    }

    pub fn lost_answers(&self) -> usize {
        self.lock().lost_answers
    }

    /// Its link, for an issue's text.
    pub fn upload(&self, name: &str, content: &[u8]) -> String {
        let mut inner = self.lock();
        let path = format!("/files/{}/{name}", inner.project.new_id());
        inner.files.insert(path.clone(), content.into());
        format!("{}/user-attachments{path}", self.url)
    }

    /// Refuses every path that holds `part`. A fine-grained token is refused `/check-runs`.
    pub fn forbid(&self, part: &str) {
        self.lock().forbidden.push(part.into());
    }

    /// Requests for the old name are redirected.
    pub fn rename(&self, name: &str) {
        let mut inner = self.lock();
        inner.old_name = Some(std::mem::replace(&mut inner.project.name, name.into()));
    }

    /// Each as `GET /repos/acme/site/pulls/1`.
    pub fn requests(&self) -> Vec<String> {
        self.lock().requests.clone()
    }

    /// The requests that count against the quota: all but those answered with 304.
    pub fn billed(&self) -> usize {
        self.lock().billed
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        let violations = self.lock().violations.join("\n");
        if std::thread::panicking() {
            eprintln!("{violations}");
        } else {
            assert!(violations.is_empty(), "GitHub would not have taken this:\n{violations}");
        }
    }
}

fn respond(status: u16, headers: &[(&str, &str)], body: impl Into<Body>) -> Response {
    let start = Response::builder().status(status);
    headers
        .iter()
        .fold(start, |answer, (name, value)| answer.header(*name, *value))
        .body(body.into())
        .unwrap()
}

fn refuse(status: u16, headers: &[(&str, &str)], message: &str) -> Response {
    respond(status, headers, json!({"message": message}).to_string())
}

async fn serve(
    State(inner): State<Shared>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut inner = inner.lock().unwrap_or_else(PoisonError::into_inner);
    let answer = inner.answer(&method, &uri, &headers, &body).unwrap_or_else(|violation| {
        inner.violations.push(format!("{method} {uri}: {violation}"));
        refuse(400, &[], &violation)
    });
    if let Some(path) = uri.path().strip_prefix("/api/v3").or(uri.path().strip_prefix("/api")) {
        inner.requests.push(format!("{method} {path}"));
        inner.billed += usize::from(answer.status() != 304);
        inner.over_quota += usize::from(answer.headers().contains_key("x-ratelimit-reset"));
    }
    let is_meant = |text: &mut String| String::from_utf8_lossy(&body).contains(text.as_str());
    if inner.answers_to_lose.extract_if(.., is_meant).next().is_some() {
        inner.lost_answers += 1;
        return refuse(503, &[], "Service Unavailable");
    }
    answer
}

impl Inner {
    fn answer(&mut self, method: &Method, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Checked<Response> {
        let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap());
        let job = self.project.jobs.iter().find(|job| uri.path() == format!("/logs/{}", job.id));
        if let Some(content) =
            job.map(|job| job.log.as_bytes()).or(self.files.get(uri.path()).map(Vec::as_slice))
        {
            return match header("authorization") {
                Some(_) => Err("the token went to another host".into()),
                None => Ok(respond(200, &[], content.to_vec())),
            };
        }
        if let Some(path) = uri.path().strip_prefix("/user-attachments") {
            return Ok(match self.files.contains_key(path) {
                true => respond(302, &[("location", &format!("{}{path}", self.logs_url))], ""),
                false => refuse(404, &[], "Not Found"),
            });
        }
        if method == Method::POST && uri.path() == "/api/graphql" {
            let answer =
                issue_routes::graphql(&self.project, &serde_json::from_slice(body).unwrap_or_default())?;
            let refusal = self.refusal(method, uri, header("authorization"));
            return Ok(refusal.unwrap_or_else(|| respond(200, &[], answer.to_string())));
        }
        let path = uri.path().strip_prefix("/api/v3").ok_or("the path is outside the API")?;
        if header("user-agent").is_none() || header("x-github-api-version") != Some("2022-11-28") {
            return Err("User-Agent or X-GitHub-Api-Version is missing".into());
        }
        let operation = Operation::find(method.as_str(), path)?;
        let query =
            url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        operation.check_request(&query, &body)?;
        if let Some(refusal) = self.refusal(method, uri, header("authorization")) {
            return Ok(refusal);
        }
        if self.project.is_read_only && NEED_PUSH.contains(&operation.id) {
            return Ok(refuse(
                403,
                &[("x-ratelimit-remaining", "4000")],
                "Must have push access to repository",
            ));
        }
        let answer = routes::answer(&mut self.project, &operation, &query, &body);
        let (status, body) = answer.ok_or("the stand-in lacks this operation")?;
        // The description leaves these out of some operations that give them.
        let is_elsewhere = [301, 404, 410].contains(&status);
        let body = if is_elsewhere { body } else { issue_routes::checked(&operation, status, body)? };
        let next = self.next_page(&operation, uri, &query, &body);
        let body = body.to_string();
        let etag = format!("W/\"{:x}\"", BuildHasherDefault::<DefaultHasher>::new().hash_one(&body));
        Ok(match status {
            301 => {
                let moved = format!("{}{uri}", self.project.url).replacen(&self.project.name, ELSEWHERE, 1);
                respond(301, &[("location", &moved)], body)
            }
            302 => {
                let log = format!("{}/logs/{}", self.logs_url, operation.values["job_id"]);
                respond(302, &[("location", &log)], "")
            }
            200 if method == Method::GET && header("if-none-match") == Some(&etag) => respond(304, &[], ""),
            200 if method == Method::GET => {
                let link = next.as_deref().map(|next| ("link", next));
                respond(200, &Vec::from_iter(link.into_iter().chain([("etag", &*etag)])), body)
            }
            _ => respond(status, &[], body),
        })
    }

    /// The `Link` header, if a list goes on.
    fn next_page(
        &mut self,
        operation: &Operation,
        uri: &Uri,
        query: &routes::Query,
        body: &Value,
    ) -> Option<String> {
        body.as_array().filter(|_| operation.id.contains("/list"))?;
        let mut next = query.clone();
        next.insert(
            "page".into(),
            (query.get("page").map_or(Ok(1), |page| page.parse::<u64>()).ok()? + 1).to_string(),
        );
        routes::answer(&mut self.project, operation, &next, &Value::Null)?.1.get(0)?;
        let next = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(next).finish();
        Some(format!("<{}{}?{next}>; rel=\"next\"", self.project.url, uri.path()))
    }

    fn refusal(&self, method: &Method, uri: &Uri, authorization: Option<&str>) -> Option<Response> {
        let old_name = self
            .old_name
            .as_ref()
            .filter(|old| format!("{}/", uri.path()).contains(&format!("/repos/{old}/")));
        Some(if self.is_down {
            refuse(503, &[], "Service Unavailable")
        } else if authorization != Some(&format!("Bearer {TOKEN}")) {
            refuse(401, &[], "Bad credentials")
        } else if let Some(seconds) = self.limited_for {
            refuse(403, &[("retry-after", &seconds.to_string())], "You have exceeded a secondary rate limit")
        } else if chrono::Utc::now().timestamp() < self.exhausted_until {
            let reset = self.exhausted_until.to_string();
            refuse(
                403,
                &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", &reset)],
                "API rate limit exceeded",
            )
        } else if self.forbidden.iter().any(|part| uri.path().contains(part)) {
            refuse(
                403,
                &[("x-ratelimit-remaining", "4000")],
                "Resource not accessible by personal access token",
            )
        } else {
            let location = uri.to_string().replacen(old_name?, &self.project.name, 1);
            refuse(
                if method == Method::GET { 301 } else { 307 },
                &[("location", &location)],
                "Moved Permanently",
            )
        })
    }
}
