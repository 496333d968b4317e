use std::sync::Arc;

use super::Arbiter;
use super::comments::Comments;
use super::host::Host;
use super::postgres::PostgresArbiter;
use crate::config::schema::{ClaimMode, Schema};
use crate::config::{Config, Org, Problem};
use crate::services::board::Board;

/// The arbiter that the org's bindings name. Nothing is asked of it yet.
pub fn open(
    config: &Config,
    _org: &Org,
    schema: &Schema,
    board: &Arc<dyn Board>,
) -> Result<Option<Arc<dyn Arbiter>>, Problem> {
    Ok(match schema.claim {
        ClaimMode::Solo => None,
        ClaimMode::Postgres => Some(Arc::new(PostgresArbiter::new(config, board.clone()))),
        ClaimMode::Comments => {
            let needs_notion = || {
                Problem::new(
                    &schema.file,
                    "claim",
                    "`comments` works only on Notion",
                    "use `postgres` to share a folder board",
                )
            };
            let (bids, wait) = (board.bids().ok_or_else(needs_notion)?, config.notion.claim_wait);
            let host = Host::with_state_in(&config.state_dir).name;
            Some(Arc::new(Comments { board: board.clone(), bids, host, wait }))
        }
    })
}
