use std::sync::Arc;

use super::Arbiter;
use super::postgres::PostgresArbiter;
use crate::board::Board;
use crate::config::schema::{ClaimMode, Schema};
use crate::config::{Config, Org, Problem};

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
    })
}
