//! `journal {title, body}`

use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde_json::Value;

use super::arguments::{self, Text};
use super::toolbox::Tool;
use crate::outbox::{Fate, queue};
use crate::run::{Caller, journal};
use crate::session::mcp::ToolSpec;
use crate::text::cut;

const TITLE: Text =
    Text { name: "title", about: "One line that says what was done or found.", limit: 200, required: true };
const BODY: Text = Text {
    name: "body",
    about: "Markdown: what you did and why, what you learned, what is open.",
    limit: 50_000,
    required: true,
};
/// After this the session goes on, and the entry follows from the outbox.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Journal;

#[async_trait]
impl Tool for Journal {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "journal",
            description: "Write this session's entry in the team's activity log. A later call replaces the same entry.",
            schema: arguments::schema(&[&TITLE, &BODY]),
            read_only: false,
        }
    }

    async fn call(&self, caller: &Caller, arguments: &Value) -> Result<String> {
        let Caller { context, run, .. } = caller;
        let write = journal::write(
            context,
            run,
            &cut::line(TITLE.read(arguments)?, TITLE.limit),
            BODY.read(arguments)?,
        )?;
        // Spawned, so that a write is never dropped halfway because the session stopped waiting.
        let (sender, lane) = (context.clone(), journal::lane(run));
        let sending = tokio::spawn(async move { sender.outbox()?.flush_lane(&lane, None).await });
        let _ = tokio::time::timeout(PATIENCE, sending).await;
        match context.store().read(|db| queue::item(db, write))?.map(|item| (item.fate, item.error)) {
            Some((Some(Fate::SetAside), error)) => {
                bail!(
                    "the board refused the entry, and the operator will be told; do not retry: {}",
                    error.unwrap_or_default()
                )
            }
            Some((None, _)) => Ok("Saved. It reaches the board as soon as that answers.".into()),
            _ => Ok("Saved.".into()),
        }
    }
}
