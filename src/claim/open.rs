use std::sync::Arc;

use super::Arbiter;
use crate::board::Board;
use crate::config::schema::{ClaimMode, Schema};
use crate::config::{Config, Org, Problem};

/// The arbiter that the org's bindings name. Nothing is asked of it yet.
pub fn open(
    _config: &Config,
    _org: &Org,
    schema: &Schema,
    _board: &Arc<dyn Board>,
) -> Result<Option<Arc<dyn Arbiter>>, Problem> {
    Ok(match schema.claim {
        ClaimMode::Solo => None,
    })
}
