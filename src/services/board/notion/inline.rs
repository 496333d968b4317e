//! Comments on passages. Notion lists them only block by block.

use std::collections::VecDeque;

use futures_util::future::try_join_all;
use serde_json::Value;

use super::client::{Call, Client, checked_id};
use super::failure::{Failure, Outcome};
use super::notes::Notes;
use super::replies::{List, plain_text};
use crate::services::board::{Comment, InlineComments};

/// One page of a list.
const BLOCK_LIMIT: usize = 100;
const PARENT_LIMIT: usize = 20;
const AT_ONCE: usize = 4;

pub async fn comments(client: &Client, notes: &Notes, page: &str) -> Outcome<InlineComments> {
    let (blocks, incomplete) = blocks(client, page).await?;
    let mut comments = Vec::new();
    for batch in blocks.chunks(AT_ONCE) {
        let lists = try_join_all(batch.iter().map(|block| on_block(notes, block))).await?;
        comments.extend(lists.into_iter().flatten());
    }
    Ok(InlineComments { comments, incomplete })
}

async fn on_block(notes: &Notes, block: &Value) -> Outcome<Vec<Comment>> {
    let comments = match notes.comments(block["id"].as_str().unwrap_or_default()).await {
        Err(Failure::NotFound(_) | Failure::Invalid(_)) => Vec::new(),
        listed => listed?,
    };
    Ok(comments.into_iter().map(|comment| Comment { passage: Some(passage(block)), ..comment }).collect())
}

/// Outer blocks first, and whether some were left out. Sub-pages are not searched.
async fn blocks(client: &Client, page: &str) -> Outcome<(Vec<Value>, bool)> {
    let (mut found, mut has_more) = (Vec::new(), false);
    let mut parents = VecDeque::from([checked_id(page)?]);
    for _ in 0..PARENT_LIMIT {
        let Some(parent) = parents.pop_front() else { break };
        let call = Call::get(format!("blocks/{parent}/children")).with("page_size", "100");
        let list: List<Value> = match client.send(&call).await {
            // Deleted meanwhile, or synced from a page that is not shared.
            Err(Failure::NotFound(_) | Failure::Invalid(_)) => continue,
            list => list?,
        };
        has_more |= list.has_more;
        for block in list.results.into_iter().filter(|block| !kind(block).starts_with("child_")) {
            if block["has_children"] == true {
                parents.extend(checked_id(block["id"].as_str().unwrap_or_default()));
            }
            if !is_blank(&block) {
                found.push(block);
            }
        }
        if found.len() >= BLOCK_LIMIT {
            break;
        }
    }
    let incomplete = has_more || !parents.is_empty() || found.len() > BLOCK_LIMIT;
    found.truncate(BLOCK_LIMIT);
    Ok((found, incomplete))
}

fn kind(block: &Value) -> &str {
    block["type"].as_str().unwrap_or_default()
}

fn is_blank(block: &Value) -> bool {
    matches!(kind(block), "divider" | "column" | "column_list")
        || block["paragraph"]["rich_text"].as_array().is_some_and(Vec::is_empty)
}

fn passage(block: &Value) -> String {
    let details = &block[kind(block)];
    let cells = details["cells"].as_array().into_iter().flatten();
    let texts = [&details["rich_text"], &details["caption"]].into_iter().chain(cells).map(plain_text);
    let texts: Vec<_> = texts.filter(|text| !text.is_empty()).collect();
    if texts.is_empty() { format!("({})", kind(block)) } else { texts.join(" | ") }
}
