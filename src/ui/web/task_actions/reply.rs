//! Answers the request that started an action, whether or not the action has ended.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::json;

use super::Action;
use crate::ui::web::guard::{is_browser, text_of};
use crate::ui::web::layout::{error_response, json_response};
use crate::ui::web::site::Failure;

const BROWSER_WAIT: Duration = Duration::from_secs(5);
/// Less than a connection may last.
const SCRIPT_WAIT: Duration = Duration::from_secs(60);

/// A browser goes on to the list, or back to its form after a refusal. A script gets JSON.
pub async fn reply(headers: &HeaderMap, started: Result<Arc<Action>, Failure>) -> Response {
    let is_browser = is_browser(headers);
    let action = match started {
        Ok(action) => action,
        Err(failure) => return error_response(failure, !is_browser),
    };
    let wait = if is_browser { BROWSER_WAIT } else { SCRIPT_WAIT };
    let result = tokio::time::timeout(wait, action.result.wait()).await.ok();
    if let Some(Err(Failure(status, message))) = result {
        action.mark_told();
        // The page's script shows it beside the form, which it has not left.
        if !is_browser || text_of(headers, "sec-fetch-mode") == Some("cors") {
            return error_response(Failure(*status, message.clone()), !is_browser);
        }
    }
    if is_browser {
        let page = if action.is_refused() { &action.page } else { "/review" };
        return Redirect::to(&format!("{page}?action={}", action.id)).into_response();
    }
    match result {
        Some(Ok(done)) => {
            let mut answer = done.details.clone();
            (answer["ok"], answer["message"]) = (json!(true), json!(done.message));
            json_response(&answer)
        }
        _ => (StatusCode::ACCEPTED, json_response(&json!({"pending": true, "action": action.id})))
            .into_response(),
    }
}
