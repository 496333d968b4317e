//! The line that says what became of an action.

use maud::{Markup, html};
use serde_json::{Value, json};

use crate::ui::web::parts::text;
use crate::ui::web::task_actions::Action;

/// With `links_back`, a refusal links to its form, which still has what was typed.
pub fn banner(action: &Action, links_back: bool) -> Markup {
    let id = format!("action-{}", action.id);
    html! {
        @match action.result.get() {
            None => p id=(id) .banner.outcome.running role="status" { (text(&action.label)) "… This goes on if you leave the page." },
            Some(Ok(done)) => p id=(id) .banner.outcome.done role="status" { (text(&done.message)) },
            Some(Err(failure)) => p id=(id) .banner.outcome.failed role="alert" {
                strong { (text(&action.label)) " did not work: " } (text(&failure.1))
                @if links_back { " " a href={(action.page) "?action=" (action.id)} { "Go back to it" } }
            },
        }
    }
}

pub fn json(action: &Action) -> Value {
    let (state, message) = match action.result.get() {
        None => ("running", &action.label),
        Some(Ok(done)) => ("done", &done.message),
        Some(Err(failure)) => ("refused", &failure.1),
    };
    json!({"id": action.id, "state": state, "message": message})
}
