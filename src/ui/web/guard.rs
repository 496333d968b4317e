//! Checks the host, origin and token of every HTTP request.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use tokio::sync::watch;

use super::layout;
use super::site::Site;
use crate::base::text::words;

const COOKIE_SECONDS: u32 = 30 * 86_400;
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];
const WRONG_HOST: &str =
    "The dashboard does not answer to this name. If it is yours, add it to `dashboard_hosts`.\n";
const WRONG_ORIGIN: &str = "The dashboard answers only its own pages.\n";
const NO_TOKEN: &str =
    "Open the link that `agent-worker status` prints, or send its token as `Authorization: Bearer`.\n";

pub async fn check(
    State(site): State<watch::Receiver<Arc<Site>>>,
    mut request: Request,
    next: Next,
) -> Response {
    let site = site.borrow().clone();
    let mut response = match intercept(&site, &request) {
        Some(response) => response,
        None => {
            request.extensions_mut().insert(site);
            next.run(request).await
        }
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub fn text_of<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub fn is_browser(headers: &HeaderMap) -> bool {
    text_of(headers, "accept").is_some_and(|accepted| accepted.contains("text/html"))
}

/// `None` lets the request through.
fn intercept(site: &Site, request: &Request) -> Option<Response> {
    let (headers, dashboard) = (request.headers(), site.config.dashboard.as_ref());
    let host = text_of(headers, "host").unwrap_or_default();
    let refuse = |status: StatusCode, why: &'static str| {
        let title = if status == StatusCode::UNAUTHORIZED { "You are signed out" } else { "Refused" };
        if is_browser(headers) {
            (status, layout::refusal(title, why)).into_response()
        } else {
            (status, why).into_response()
        }
    };
    if !is_own_host(host, dashboard.map_or(&[], |dashboard| &dashboard.hosts)) {
        return Some(refuse(StatusCode::FORBIDDEN, WRONG_HOST));
    }
    if is_from_another_page(headers, host) {
        return Some(refuse(StatusCode::FORBIDDEN, WRONG_ORIGIN));
    }
    // Hashes are compared, so that the time taken reveals nothing about the token.
    let is_token = |given: &str| words::digest(given.trim(), 64) == words::digest(&site.token, 64);
    let bearer = text_of(headers, "authorization").and_then(|value| value.split_once(' '));
    if request.uri().path() == "/healthz"
        || bearer.is_some_and(|(scheme, given)| scheme.eq_ignore_ascii_case("bearer") && is_token(given))
    {
        return None;
    }
    // Browsers share cookies between ports, so two workers on one host need two names.
    let cookie = format!("agent_worker_{}=", dashboard.map_or(0, |dashboard| dashboard.address.port()));
    let only_reads = matches!(*request.method(), Method::GET | Method::HEAD);
    let mut query = request.uri().query().unwrap_or_default().split('&');
    if only_reads && query.any(|pair| pair.strip_prefix("token=").is_some_and(is_token)) {
        let cookie =
            format!("{cookie}{}; Path=/; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Lax", site.token);
        return Some(
            ([(header::SET_COOKIE, cookie)], Redirect::to(own_path(request.uri().path()))).into_response(),
        );
    }
    let mut cookies = text_of(headers, "cookie").unwrap_or_default().split(';');
    if !cookies.any(|pair| pair.trim().strip_prefix(&cookie).is_some_and(is_token)) {
        return Some(
            ([(header::WWW_AUTHENTICATE, "Bearer")], refuse(StatusCode::UNAUTHORIZED, NO_TOKEN))
                .into_response(),
        );
    }
    // A browser sends the cookie by itself, so an action must also show where it comes from.
    (!only_reads && !headers.contains_key(header::ORIGIN))
        .then(|| refuse(StatusCode::FORBIDDEN, WRONG_ORIGIN))
}

/// Returns `path` if it is safe to redirect to, else `/`.
pub fn own_path(path: &str) -> &str {
    let is_plain = path.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.~%?=&+*:".contains(c));
    if is_plain && path.starts_with('/') && !path.starts_with("//") { path } else { "/" }
}

/// Stops DNS rebinding: a page whose domain resolves to this machine still sends that domain as the host.
fn is_own_host(host: &str, names: &[String]) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host().to_lowercase();
    name == "localhost" || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || names.contains(&name)
}

/// True for a request made by another site's page. Following a link to the dashboard is allowed.
fn is_from_another_page(headers: &HeaderMap, host: &str) -> bool {
    let is_own =
        |origin: &str| origin.split_once("://").is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(host));
    let is_embedded = matches!(text_of(headers, "sec-fetch-site"), Some("cross-site" | "same-site"))
        && text_of(headers, "sec-fetch-dest") != Some("document");
    is_embedded || text_of(headers, "origin").is_some_and(|origin| !is_own(origin))
}
