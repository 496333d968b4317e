//! The handlers of the dashboard's buttons. Each calls the same operation as the command of that name.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{Path, RawForm};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::json;
use url::Position;

use super::guard::{is_browser, own_path, text_of};
use super::layout::{error_response, json_response};
use super::site::{Failure, Site};
use crate::config::{Usage, table};
use crate::daemon::Code;
use crate::ops::{commands, steering};

type SiteExtension = Extension<Arc<Site>>;

pub async fn pause(Extension(site): SiteExtension, headers: HeaderMap, body: Bytes) -> Response {
    let paused = async {
        // Any other body would be read as empty, and pause with no end.
        if body.trim_ascii_start().starts_with(b"{") {
            anyhow::bail!(Usage("send a form, such as for=2h, and not JSON".into()));
        }
        let bad = || Usage("`for` is a duration with its unit, such as 90s, 10m or 2h".into());
        let span =
            field(&body, "for").map(|text| table::parse_duration(&text).ok_or_else(bad)).transpose()?;
        steering::pause(&site.config, &site.writer, span, field(&body, "reason").as_deref()).await
    };
    reply(&headers, paused.await)
}

pub async fn resume(Extension(site): SiteExtension, headers: HeaderMap, body: Bytes) -> Response {
    match field(&body, "pause") {
        Some(pause) => reply(
            &headers,
            steering::resume_one(&site.config, &site.writer, &pause).await.map_err(Failure::refusal),
        ),
        None => reply(&headers, steering::resume(&site.config, &site.writer).await),
    }
}

pub async fn answer(
    Extension(site): SiteExtension,
    Path(id): Path<u32>,
    headers: HeaderMap,
    RawForm(body): RawForm,
) -> Response {
    let text = field(&body, "text").unwrap_or_default().replace("\r\n", "\n");
    let answered = steering::answer(&site.config, &site.writer, &id.to_string(), &text).await;
    reply(&headers, answered.map_err(Failure::refusal))
}

pub async fn dismiss(
    Extension(site): SiteExtension,
    Path(id): Path<u32>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let dismissed = steering::dismiss(&site.writer, &id.to_string(), field(&body, "seen").as_deref());
    reply(&headers, dismissed.map_err(Failure::refusal))
}

pub async fn cancel(Extension(site): SiteExtension, Path(id): Path<String>, headers: HeaderMap) -> Response {
    let cancelled = async {
        let key = site.in_background(move |site| {
            let run = site.run(&id)?;
            let key = site.reader.read(|db| commands::key_to_cancel(db, &run))?;
            let can_cancel = site.reader.read(|db| commands::can_cancel(db, &run))?;
            if can_cancel { Ok(key) } else { Err(conflict("That run is over already.".into())) }
        });
        let asked = commands::cancel_in_daemon(&site.config, key.await?).await;
        let reply = asked.ok_or_else(|| conflict("The worker is stopping.".into()))??;
        if reply.code == Code::Fine { Ok(()) } else { Err(conflict(reply.complaints.join("\n"))) }
    };
    reply(&headers, cancelled.await)
}

pub fn conflict(message: String) -> Failure {
    Failure(StatusCode::CONFLICT, message)
}

pub fn field(form: &[u8], name: &str) -> Option<String> {
    url::form_urlencoded::parse(form)
        .find(|(key, value)| key == name && !value.is_empty())
        .map(|(_, value)| value.into())
}

/// A browser goes back to the page that it came from; a script gets JSON.
pub fn reply<T>(headers: &HeaderMap, result: Result<T, impl Into<Failure>>) -> Response {
    let is_browser = is_browser(headers);
    let from = text_of(headers, "referer").and_then(|from| url::Url::parse(from).ok());
    match result {
        Ok(_) if is_browser => Redirect::to(
            from.as_ref().map_or("/", |from| own_path(&from[Position::BeforePath..Position::AfterQuery])),
        )
        .into_response(),
        Ok(_) => json_response(&json!({"ok": true})),
        Err(failure) => error_response(failure.into(), !is_browser),
    }
}
