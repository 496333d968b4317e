//! `journal {title, body}`

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;

use super::arguments::{self, Text};
use super::sending;
use super::tool::Tool;
use crate::base::mcp::ToolSpec;
use crate::base::text::cut;
use crate::run::{Caller, journal};

const TITLE: Text =
    Text { name: "title", about: "One line that says what was done or found.", limit: 200, required: true };
const BODY: Text = Text {
    name: "body",
    about: "Markdown: what you did and why, what you learned, what is open.",
    limit: 50_000,
    required: true,
};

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
        let (title, body) = (cut::line(TITLE.read(arguments)?, TITLE.limit), BODY.read(arguments)?);
        let write = journal::write(context, run, &title, body)?;
        journal::make_recallable(context, run, &title, body).await;
        sending::send(context, journal::lane(run), write).await
    }
}
