//! Opens the lease backend that an org's bindings name.

use std::sync::Arc;

use super::LeaseBackend;
use super::comments::Comments;
use super::host::Host;
use super::postgres::PostgresLeases;
use crate::config::schema::{ClaimMode, Schema};
use crate::config::{Config, Problem};
use crate::services::board::Board;

/// The lease backend that the org's bindings name. Makes no request.
pub fn open(
    config: &Config,

    schema: &Schema,
    board: &Board,
) -> Result<Option<Arc<dyn LeaseBackend>>, Problem> {
    Ok(match schema.claim {
        ClaimMode::Solo => None,
        ClaimMode::Postgres => Some(Arc::new(PostgresLeases::new(config, board.tracker.clone()))),
        ClaimMode::Comments => {
            let needs_notion = || {
                Problem::new(
                    &schema.file,
                    "claim",
                    "`comments` works only on Notion",
                    "use `postgres` to share a folder board",
                )
            };
            let (bids, wait) = (board.bids.clone().ok_or_else(needs_notion)?, config.notion.claim_wait);
            let host = Host::with_state_in(&config.state_dir).name;
            Some(Arc::new(Comments { board: board.tracker.clone(), bids, host, wait }))
        }
    })
}
