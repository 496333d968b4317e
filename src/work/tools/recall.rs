//! `recall {query}`

use anyhow::Result;
use serde_json::Value;

use super::arguments::{self, Text};
use super::tool::Tool;
use crate::base::mcp::Gating;
use crate::run::Caller;
use crate::services::memory::Query;

pub const QUERY: Text =
    Text::required("query", 2_000_000, "Distinctive words: a subject, an identifier, a file name, an error.");

pub(super) const RECALL: Tool = Tool {
    name: "recall",
    description: "Search the team's memory by keyword: journal entries, notes, knowledge and finished tasks.",
    schema: || arguments::schema(&[&QUERY]),
    gating: Gating::Free,
    suits: |_| true,
    most_calls: u32::MAX,
    call: |caller, arguments| Box::pin(recall(caller, arguments)),
};

async fn recall(caller: &Caller, arguments: &Value) -> Result<String> {
    let Caller { context, run, .. } = caller;
    let query = Query::of_text(QUERY.read(arguments)?, run.repo.as_deref());
    let recalled = context.shared.memory.recall(&context.config, context.org(), &query, &run.id).await;
    let complaint = recalled.memory.complaint(&run.org);
    complaint.iter().for_each(|complaint| tracing::warn!("{}: {complaint}", run.label()));
    let nothing = match complaint {
        Some(_) => "Nothing was found, but memory is incomplete or unavailable. Go on without it.",
        None => "Nothing in memory matches. Other words may.",
    };
    Ok(recalled.block.unwrap_or_else(|| nothing.into()))
}
