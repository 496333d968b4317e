//! `propose_task {key, title, body}`

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde_json::Value;

use super::arguments::{self, Text};
use super::sending;
use super::tool::Tool;
use crate::base::mcp::ToolSpec;
use crate::base::text::{cut, words};
use crate::config::schema::Stage;
use crate::model::{Proposal, Write};
use crate::run::{Caller, Context};
use crate::store::outbox;

pub const KEY: Text = Text {
    name: "key",
    about: "Names the subject; the same key updates the open task.",
    limit: 200,
    required: true,
};
pub const TITLE: Text = Text { name: "title", about: "What should be done.", limit: 200, required: true };
pub const BODY: Text = Text { name: "body", about: "Markdown: why, and how.", limit: 20_000, required: true };
const MOST_PER_RUN: u32 = 20;

pub struct ProposeTask;

#[async_trait]
impl Tool for ProposeTask {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "propose_task",
            description: "File a task for a person to consider. It does not start until a person releases it. At most 20 per run.",
            schema: arguments::schema(&[&KEY, &TITLE, &BODY]),
            read_only: false,
        }
    }

    fn most_calls(&self) -> u32 {
        MOST_PER_RUN
    }

    async fn call(&self, caller: &Caller, arguments: &Value) -> Result<String> {
        let (lane, write) = enqueue(&caller.context, arguments).await?;
        sending::send(&caller.context, lane, write).await
    }
}

/// Returns its lane and its number in the outbox.
pub async fn enqueue(context: &Context, arguments: &Value) -> Result<(String, i64)> {
    let proposal = Proposal {
        token: format!("proposal:{}", words::digest(KEY.read(arguments)?, 10)),
        title: cut::line(TITLE.read(arguments)?, TITLE.limit),
        body: BODY.read(arguments)?.to_string(),
    };
    if context.tracker()?.stage_name(Stage::Unreleased).await == Ok(None) {
        bail!(
            "the tracker has no stage for unreleased tasks; the operator must add one, or name it under `stages.unreleased`"
        );
    }
    let address = context.address(&proposal.token)?;
    let write =
        context.store().write(|db| outbox::push(db, &address, Write::Proposal(proposal), context.now()))?;
    Ok((address.lane, write))
}
