//! Files a proposal from outside of any run.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::filing::{self, Sent};
use crate::config::{Config, Org};
use crate::run::live::LiveRuns;
use crate::run::{Context, Shared};
use crate::store::Store;
use crate::work::tools::{self, propose};

pub async fn file(config: &Arc<Config>, org: &Org, arguments: &Value) -> Result<String> {
    let context = context(Store::open(&config.state_dir)?, config, org);
    let (lane, write) = propose::enqueue(&context, None, arguments).await?;
    Ok(match filing::send(&context, lane, write).await? {
        Sent::OnBoard(link) => {
            format!("It is on the board as {}. Only a person can set it to Ready.", link.id)
        }
        Sent::Queued(error) => format!(
            "It is queued, and the worker's next poll sends it; do not call again.{}",
            error.map(|error| format!(" The last try: {error}")).unwrap_or_default()
        ),
    })
}

/// A context for board work outside of any run.
pub fn context(store: Store, config: &Arc<Config>, org: &Org) -> Context {
    Context::open(&Shared::new(store, LiveRuns::default(), tools::for_caller), config, org)
}
