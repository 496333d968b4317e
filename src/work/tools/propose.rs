//! `propose_task {key, title, body}`

use anyhow::{Result, bail};
use serde_json::Value;

use super::arguments::{self, Text};
use super::sending;
use super::tool::Tool;
use crate::base::mcp::Gating;
use crate::base::text::{cut, words};
use crate::config::schema::Stage;
use crate::model::{Kind, Proposal, Write};
use crate::run::{Caller, Context};
use crate::store::outbox;

pub const KEY: Text = Text::required("key", 200, "Names the subject; the same key updates the open task.");
pub const TITLE: Text = Text::required("title", 200, "What should be done.");
pub const BODY: Text = Text::required("body", 20_000, "Markdown: why, and how.");
const MOST_PER_RUN: u32 = 20;

pub(super) const PROPOSE_TASK: Tool = Tool {
    name: "propose_task",
    description: "File a task for a person to consider. It does not start until a person releases it. At most 20 per run.",
    schema: || arguments::schema(&[&KEY, &TITLE, &BODY]),
    gating: Gating::Strict,
    suits: |caller| caller.run.kind != Kind::Subagent,
    most_calls: MOST_PER_RUN,
    call: |caller, arguments| Box::pin(propose_task(caller, arguments)),
};

async fn propose_task(caller: &Caller, arguments: &Value) -> Result<String> {
    let (lane, write) = enqueue(&caller.context, arguments).await?;
    sending::send(&caller.context, lane, write).await
}

/// Returns its lane and its number in the outbox.
pub async fn enqueue(context: &Context, arguments: &Value) -> Result<(String, i64)> {
    let proposal = Proposal {
        token: format!("proposal:{}", words::digest(KEY.read(arguments)?, 10)),
        title: cut::line(TITLE.read(arguments)?, TITLE.limit),
        body: BODY.read(arguments)?.to_string(),
        ..Proposal::default()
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
