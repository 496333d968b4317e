//! [`Bids`] as comments that are signed `claim:<id>`.

use std::sync::Arc;

use async_trait::async_trait;
use serde::de::IgnoredAny;
use serde_json::json;

use super::client::{Call, Client, checked_id};
use super::failure::{Failure, Outcome};
use super::notes::{BID_MARKER, MissingCapability, claim_id_in};
use super::{markup, replies, requests};
use crate::base::clock::Time;
use crate::config::finding::Finding;
use crate::services::board::{Bid, Bids, BoardError, BoardResult};

const NO_RIGHTS: &str = "`claim: comments` needs an integration that may read and insert comments";
pub const HOW_TO_ALLOW: &str =
    "turn on Read comments and Insert comments under the integration's capabilities";

pub struct NotionBids {
    client: Arc<Client>,
    denial: MissingCapability,
}

/// Notion does not list capabilities, so this posts an empty comment, which cannot be saved, and reads the error.
pub async fn inspect_inserting(client: &Client) -> Outcome<Finding> {
    match client.send::<IgnoredAny>(&Call::post("comments", json!({}))).await {
        Err(Failure::Forbidden { .. }) => Ok(without_rights()),
        Ok(_) | Err(Failure::Invalid(_)) => {
            Ok(Finding::ok("claim", "Notion does not forbid inserting comments"))
        }
        Err(failure) => Err(failure),
    }
}

pub fn without_rights() -> Finding {
    Finding::fail("claim", NO_RIGHTS, HOW_TO_ALLOW)
}

fn refusal() -> BoardError {
    BoardError::Unavailable(format!("{NO_RIGHTS}; {HOW_TO_ALLOW}"))
}

impl NotionBids {
    pub fn new(client: &Arc<Client>) -> NotionBids {
        NotionBids { client: client.clone(), denial: MissingCapability::default() }
    }

    fn record_if_forbidden<T>(&self, outcome: Outcome<T>) -> BoardResult<T> {
        outcome.map_err(|failure| match failure {
            Failure::Forbidden { .. } => {
                self.denial.record("read and insert comments, so no card is claimed");
                refusal()
            }
            other => other.into(),
        })
    }
}

#[async_trait]
impl Bids for NotionBids {
    fn check_rights(&self) -> BoardResult<()> {
        if self.denial.holds() { Err(refusal()) } else { Ok(()) }
    }

    async fn place(&self, card: &str, claim_id: &str, text: &str) -> BoardResult<()> {
        let text = format!(
            "{}\n\n{}",
            markup::note_text(text),
            markup::signature(&format!("{BID_MARKER}{claim_id}"))
        );
        let call = Call::post("comments", requests::comment(&checked_id(card)?, &text));
        self.record_if_forbidden(self.client.send::<IgnoredAny>(&call).await).map(drop)
    }

    async fn list(&self, card: &str) -> BoardResult<(Vec<Bid>, Time)> {
        let bid = |comment: replies::Comment| {
            // A bid of unknown age is taken for a fresh one.
            let placed = comment.created_time.unwrap_or_else(|| self.client.server_time());
            Some(Bid { claim_id: claim_id_in(&comment)?, comment_id: comment.id, placed })
        };
        let call = Call::get("comments".into()).with("block_id", &checked_id(card)?);
        let bids = self.record_if_forbidden(self.client.list(call, bid).await)?;
        Ok((bids, self.client.server_time()))
    }

    async fn withdraw(&self, bid: &Bid) -> BoardResult<()> {
        let call = Call::delete(&format!("comments/{}", checked_id(&bid.comment_id)?));
        match self.record_if_forbidden(self.client.send::<IgnoredAny>(&call).await) {
            Err(BoardError::Gone(_)) => Ok(()),
            outcome => outcome.map(drop),
        }
    }
}
