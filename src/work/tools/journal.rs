//! `journal {title, body, result}`

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use super::arguments::{self, Text};
use super::sending;
use super::tool::Tool;
use crate::base::mcp::Gating;
use crate::base::text::cut;
use crate::model::Kind;
use crate::run::{Caller, journal};

const TITLE: Text = Text::required("title", 200, "One line that says what was done or found.");
const BODY: Text =
    Text::required("body", 50_000, "Markdown: what you did and why, what you learned, what is open.");

const RESULT: Text = Text { required: false, ..Text::required("result", 40, "") };
const RESULTS: [&str; 4] = ["done", "partial", "gave_up", "no_change_needed"];

pub(super) const JOURNAL: Tool = Tool {
    name: "journal",
    description: "Write this session's entry in the team's activity log. A later call replaces the same entry.",
    schema: || {
        let mut schema = arguments::schema(&[&TITLE, &BODY]);
        schema["properties"]["result"] = json!({"type": "string", "enum": RESULTS, "description": "How the work went. Be honest: a person relies on it."});
        schema
    },
    gating: Gating::Strict,
    suits: |caller| caller.run.kind != Kind::Subagent,
    most_calls: u32::MAX,
    call: |caller, arguments| Box::pin(journal(caller, arguments)),
};

async fn journal(caller: &Caller, arguments: &Value) -> Result<String> {
    let Caller { context, run, .. } = caller;
    let (title, body) = (cut::line(TITLE.read(arguments)?, TITLE.limit), BODY.read(arguments)?);
    let typed = Some(RESULT.read(arguments)?.to_lowercase().replace([' ', '-'], "_"))
        .filter(|typed| !typed.is_empty());
    let result = serde_json::from_value(json!(typed))
        .ok()
        .with_context(|| format!("`result` must be one of {}", RESULTS.join(", ")))?;
    let write = journal::write(context, run, &title, body, result)?;
    journal::make_recallable(context, run, &title, body).await;
    sending::send(context, journal::lane(run), write).await
}
