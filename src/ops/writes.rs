//! Retries or gives up the board writes that are set aside.

use anyhow::{Result, bail};

use crate::base::clock::Clock;
use crate::config::Config;
use crate::daemon::control;
use crate::model::Item;
use crate::store::{Db, Store, outbox};

pub async fn give_up(config: &Config, store: &Store, id: i64) -> Result<Item> {
    let item = store.write(|db| {
        let item = set_aside(db, id)?;
        outbox::give_up(db, item.clone()).map(|()| item)
    })?;
    control::wake(&config.state_dir).await;
    Ok(item)
}

/// Without an id, it retries all. Returns whether any write waits.
pub async fn retry(config: &Config, store: &Store, id: Option<i64>) -> Result<bool> {
    let now = Clock::System.now();
    let waiting = store.write(|db| {
        let items = match id {
            Some(id) => vec![set_aside(db, id)?],
            None => outbox::set_aside(db)?,
        };
        items.into_iter().try_for_each(|item| outbox::retry(db, item, now))?;
        outbox::hurry(db, now)?;
        outbox::pending_or_set_aside(db)
    })?;
    control::wake(&config.state_dir).await;
    Ok(!waiting.is_empty())
}

fn set_aside(db: &Db, id: i64) -> Result<Item> {
    match outbox::pending_or_set_aside(db)?.into_iter().find(|item| item.id == id) {
        Some(item) if item.result.is_some() => Ok(item),
        Some(_) => bail!("write {id} is not set aside: it is pending, and the worker keeps trying it"),
        None => bail!("no write {id} waits; `agent-worker outbox` lists those that do"),
    }
}
