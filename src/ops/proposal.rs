//! Queues a proposal, which only the holder of the state folder may send.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use crate::config::{Config, Org};
use crate::daemon::control;
use crate::daemon::lock::Lock;
use crate::model::WriteResult;
use crate::run::live::LiveRuns;
use crate::run::{Context, Shared};
use crate::store::{Store, outbox};
use crate::work::tools::{self, propose};

const SENDING_TIMEOUT: Duration = Duration::from_secs(20);
const HOLDER_TIMEOUT: Duration = Duration::from_secs(5);
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

pub async fn file(config: &Arc<Config>, org: &Org, arguments: &Value) -> Result<String> {
    let context = context(Store::open(&config.state_dir)?, config, org);
    let (lane, write) = propose::enqueue(&context, arguments).await?;
    let write_state = || -> Result<_> {
        let item = context.store().read(|db| outbox::item(db, write))?;
        Ok(item.map_or((Some(WriteResult::Landed), None), |item| (item.result, item.error)))
    };
    if let Some(lock) = Lock::try_take(&config.state_dir)? {
        // Spawned with the lock, so that a write is never dropped halfway.
        let sender = context.clone();
        let sending = tokio::spawn(async move {
            let _lock = lock;
            sender.outbox()?.drain_lane(&lane, None).await
        });
        let _ = timeout(SENDING_TIMEOUT, sending).await;
    } else {
        control::wake(&config.state_dir).await;
        let give_up = Instant::now() + HOLDER_TIMEOUT;
        while write_state()?.0.is_none() && Instant::now() < give_up {
            sleep(CHECK_INTERVAL).await;
        }
    }
    match write_state()? {
        (Some(WriteResult::Landed), _) => Ok("It is on the board. Only a person can set it to Ready.".into()),
        (Some(_), error) => {
            bail!("the board refused it; see `agent-worker outbox`: {}", error.unwrap_or_default())
        }
        (None, error) => Ok(format!(
            "It is queued, and the worker's next poll sends it; do not call again.{}",
            error.map(|error| format!(" The last try: {error}")).unwrap_or_default()
        )),
    }
}

/// A context for board work outside of any run.
pub fn context(store: Store, config: &Arc<Config>, org: &Org) -> Context {
    Context::open(&Shared::new(store, LiveRuns::default(), tools::for_caller), config, org)
}
