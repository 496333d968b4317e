//! The dashboard's routes. A page at `/x` has its JSON at `/api/x`.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, Query};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router, middleware};
use tokio::sync::watch;

use super::layout::{self, Page, error_response};
use super::pages::{add, jobs, overview, requests, review, run, runs, task};
use super::site::{Failure, PageParams, Site};
use super::{actions, diff, guard, metrics, task_actions};
use crate::base::clock::Clock;

/// A task's longest text fits, at 12 encoded bytes for a character.
const BODY_LIMIT: usize = 1 << 20;

pub fn router(site: watch::Receiver<Arc<Site>>) -> Router {
    let pages: [(_, _, Render); 8] = [
        ("/", "/api/overview", render::<overview::OverviewPage>),
        ("/review", "/api/review", render::<review::ReviewPage>),
        ("/tasks/{org}/{id}", "/api/tasks/{org}/{id}", render::<task::TaskPage>),
        ("/add", "/api/add", render::<add::AddPage>),
        ("/runs", "/api/runs", render::<runs::Runs>),
        ("/runs/{id}", "/api/runs/{id}", render::<run::RunPage>),
        ("/jobs", "/api/jobs", render::<jobs::Jobs>),
        ("/requests", "/api/requests", render::<requests::Requests>),
    ];
    let asset = |kind: &'static str, text: &'static str| {
        get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
    };
    pages
        .into_iter()
        .fold(Router::new(), |router, (html, json, render)| {
            let page = get(show).layer(Extension(render));
            router.route(html, page.clone()).route(json, page)
        })
        .route("/api/pause", post(actions::pause))
        .route("/api/resume", post(actions::resume))
        .route("/api/requests/{id}/answer", post(actions::answer))
        .route("/api/requests/{id}/dismiss", post(actions::dismiss))
        .route("/api/runs/{id}/cancel", post(actions::cancel))
        .route("/api/tasks", post(task_actions::add))
        .route("/api/tasks/{org}/{id}/accept", post(task_actions::accept))
        .route("/api/tasks/{org}/{id}/send-back", post(task_actions::send_back))
        .merge(diff::router())
        .route("/healthz", get(health))
        .route("/metrics", get(measure))
        .route(
            "/dashboard.css",
            asset("text/css; charset=utf-8", include_str!("../../../assets/dashboard.css")),
        )
        .route(
            "/dashboard.js",
            asset("text/javascript; charset=utf-8", include_str!("../../../assets/dashboard.js")),
        )
        .route("/review.css", asset("text/css; charset=utf-8", include_str!("../../../assets/review.css")))
        .route("/runs.css", asset("text/css; charset=utf-8", include_str!("../../../assets/runs.css")))
        .route("/diff.css", asset("text/css; charset=utf-8", include_str!("../../../assets/diff.css")))
        .route("/diff.js", asset("text/javascript; charset=utf-8", include_str!("../../../assets/diff.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("../../../assets/icon.svg")))
        .fallback(async |uri: Uri| {
            error_response(Failure(StatusCode::NOT_FOUND, "There is no such page.".into()), is_api(&uri))
        })
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .layer(middleware::from_fn_with_state(site, guard::check))
}

fn is_api(uri: &Uri) -> bool {
    uri.path().starts_with("/api/")
}

type Render = fn(&Site, &PageParams) -> Result<Response, Failure>;

fn render<P: Page>(site: &Site, params: &PageParams) -> Result<Response, Failure> {
    let now = Clock::System.now();
    let page = P::load(site, params, now)?;
    layout::respond(site, &page, params.as_json, now)
}

async fn show(
    Extension(render): Extension<Render>,
    Extension(site): Extension<Arc<Site>>,
    uri: Uri,
    headers: HeaderMap,
    Path(path): Path<HashMap<String, String>>,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    let have = guard::text_of(&headers, "x-have").unwrap_or_default().split_terminator(',').map(String::from);
    let as_json = is_api(&uri);
    let params = PageParams { have: have.collect(), as_json, ..PageParams::new(path, query) };
    let shown = site.in_background(move |site| render(site, &params));
    shown.await.unwrap_or_else(|failure| error_response(failure, as_json))
}

/// It is answered on the event loop's thread, so any answer shows that the loop is not stuck.
async fn health(Extension(site): Extension<Arc<Site>>) -> (StatusCode, &'static str) {
    match site.writer.damage() {
        None => (StatusCode::OK, "ok\n"),
        Some(_) => (StatusCode::SERVICE_UNAVAILABLE, "state.db is damaged\n"),
    }
}

async fn measure(Extension(site): Extension<Arc<Site>>) -> Response {
    match site.in_background(|site| Ok(metrics::text(site, Clock::System.now())?)).await {
        Ok(text) => {
            ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response()
        }
        Err(failure) => error_response(failure, true),
    }
}
