//! A proxy in front of a real server on loopback, which logs requests and makes some of them fail.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::listeners;

#[derive(Clone, Copy)]
enum Fault {
    /// With this status; nothing is saved.
    Refused(u16),
    SavedThen503,
}

#[derive(Default)]
struct Log {
    requests: Vec<String>,
    faults: usize,
    answers_to_lose: Vec<String>,
    /// The share of requests that fail.
    random: Option<(fastrand::Rng, f64)>,
}

struct Shared {
    url: String,
    server: String,
    client: reqwest::Client,
    log: Mutex<Log>,
}

pub struct Proxy {
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

impl Proxy {
    pub fn start(server: &str) -> Proxy {
        let (listener, url) = listeners::bind();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let client = client.redirect(reqwest::redirect::Policy::none()).build().unwrap();
        let shared = Arc::new(Shared { url, server: server.into(), client, log: Mutex::default() });
        let app = axum::Router::new().fallback(serve).with_state(shared.clone());
        let stop = listeners::serve(vec![listener], app);
        Proxy { shared, _stop: stop }
    }

    pub fn url(&self) -> &str {
        &self.shared.url
    }

    /// Each as `GET /api/v1/user`.
    pub fn requests(&self) -> Vec<String> {
        self.shared.log.lock().requests.clone()
    }

    pub fn request_count(&self) -> usize {
        self.shared.log.lock().requests.len()
    }

    /// How many requests it made fail.
    pub fn faults(&self) -> usize {
        self.shared.log.lock().faults
    }

    /// The next write whose body holds `text` is passed on, and answered with a 503.
    pub fn lose_answer_to(&self, text: &str) {
        self.shared.log.lock().answers_to_lose.push(text.into());
    }

    /// With a 429, a 502, a 503, or a 503 after the request was passed on.
    pub fn fail_randomly(&self, seed: u64, share: f64) {
        self.shared.log.lock().random = Some((fastrand::Rng::with_seed(seed), share));
    }
}

impl Log {
    fn admit(&mut self, method: &Method, uri: &Uri, body: &str) -> Option<Fault> {
        self.requests.push(format!("{method} {}", uri.path()));
        let is_meant = |text: &mut String| method != Method::GET && body.contains(text.as_str());
        let fault = if self.answers_to_lose.extract_if(.., is_meant).next().is_some() {
            Fault::SavedThen503
        } else {
            let (random, share) = self.random.as_mut()?;
            let refusals = [429, 502, 503].map(Fault::Refused);
            let kind = random.choice([&refusals[..], &[Fault::SavedThen503; 2]].concat())?;
            (random.f64() < *share).then_some(kind)?
        };
        self.faults += 1;
        Some(fault)
    }
}

fn refuse(status: u16) -> Response {
    let answer = Response::builder().status(status);
    let answer = if status == 429 { answer.header("retry-after", "1") } else { answer };
    answer.body(Body::from("<html>The proxy could not serve this.</html>")).unwrap()
}

async fn serve(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    mut headers: HeaderMap,
    body: Bytes,
) -> Response {
    let fault = shared.log.lock().admit(&method, &uri, &String::from_utf8_lossy(&body));
    if let Some(Fault::Refused(status)) = fault {
        return refuse(status);
    }
    headers.remove("host");
    let request = shared.client.request(method, format!("{}{uri}", shared.server)).headers(headers);
    // In a task of its own, so that it goes on when the caller is killed.
    let passed_on = tokio::spawn(async move {
        let answer = request.body(body).send().await?;
        Ok::<_, reqwest::Error>((answer.status(), answer.headers().clone(), answer.bytes().await?))
    });
    let Ok(Ok((status, headers, body))) = passed_on.await else { return refuse(502) };
    if fault.is_some() {
        return refuse(503);
    }
    // The server's links name its own port.
    let own = |text: &str| text.replace(&shared.server, &shared.url);
    let mut answer = Response::builder().status(status);
    for (name, value) in &headers {
        if name != "content-length" && name != "transfer-encoding" {
            answer = answer.header(name, own(&String::from_utf8_lossy(value.as_bytes())));
        }
    }
    answer.body(str::from_utf8(&body).map_or(body.clone(), |text| own(text).into()).into()).unwrap()
}
