//! Sends the writes that are due. A lane is the ordered queue of one card or entry.

use std::time::Duration;

use anyhow::Result;

use crate::base::clock::{self, Clock};
use crate::base::keyed_locks::KeyedLocks;
use crate::model::{Item, WriteResult};
use crate::services::board::{Board, Card};
use crate::store::{Store, outbox, watched};

/// How often a caller that waits for its lane sees a write fail before it leaves the rest to later ticks.
const FAILURES_TO_WAIT_FOR: u32 = 4;

pub struct Outbox<'a> {
    pub store: &'a Store,
    pub clock: &'a Clock,
    pub org: &'a str,
    pub board: &'a Board,
    /// Lets one sender at a time into each lane. The state folder's lock keeps other processes out.
    pub lane_locks: &'a KeyedLocks,
    pub lease_backend: Option<&'a dyn crate::services::lease::LeaseBackend>,
}

impl Outbox<'_> {
    /// Tries every write that is due, once.
    pub async fn flush(&self) -> Result<()> {
        let mut lanes: Vec<String> = Vec::new();
        for item in self.store.read(|db| outbox::pending(db, self.org))? {
            if item.forbidden_until.is_some_and(|until| until > self.clock.now()) {
                return Ok(());
            }
            if !lanes.contains(&item.address.lane) {
                lanes.push(item.address.lane);
            }
        }
        for lane in lanes {
            // A lane that is being sent may hang, and must not hold up the others.
            if self.lane_locks.try_lock(format!("{}/{lane}", self.org)).is_some() {
                self.flush_lane(&lane, None).await?;
            }
        }
        Ok(())
    }

    /// Returns the write that now holds the lane up, if any. `just_read` saves the first move a read of the card.
    pub async fn flush_lane(&self, lane: &str, mut just_read: Option<Card>) -> Result<Option<Item>> {
        let _lock = self.lane_locks.lock(format!("{}/{lane}", self.org)).await;
        while let Some(mut item) = self.store.read(|db| outbox::next_in_lane(db, self.org, lane))? {
            if item.due() > self.clock.now() {
                return Ok(Some(item));
            }
            let earlier_error = item.error.clone();
            match self.deliver(&mut item, just_read.take()).await {
                Ok(result) => item.result = result,
                Err(error) => item.fail(&error.downcast()?, self.clock.now()),
            }
            self.store.write(|db| {
                if item.result == Some(WriteResult::Landed) {
                    outbox::give_up_outdated(db, &item)?;
                } else if item.may_strand_its_card() {
                    watched::add(db, &item.address, self.clock.now())?;
                }
                outbox::save(db, &item)
            })?;
            self.log(&item, earlier_error.is_none());
        }
        Ok(None)
    }

    /// Like [`Self::flush_lane`], but waits for a few short back-offs and a query's lag.
    pub async fn drain_lane(&self, lane: &str, mut just_read: Option<Card>) -> Result<Option<Item>> {
        let max_wait = self.board.journal.query_lag() + Duration::from_secs(5);
        loop {
            let Some(item) = self.flush_lane(lane, just_read.take()).await? else { return Ok(None) };
            let wait = clock::between(self.clock.now(), item.due());
            let is_forbidden = item.forbidden_until.is_some_and(|until| until > self.clock.now());
            if item.failures >= FAILURES_TO_WAIT_FOR || wait > max_wait || is_forbidden {
                return Ok(Some(item));
            }
            tokio::time::sleep(wait).await;
        }
    }

    fn log(&self, item: &Item, is_first_try: bool) {
        let (org, error) = (self.org, item.error.as_deref().unwrap_or_default());
        match item.result {
            Some(WriteResult::SetAside) => {
                tracing::error!("{org}: {} is set aside: {error}", item.describe())
            }
            Some(WriteResult::Dropped) => {
                tracing::info!("{org}: {} is dropped, since the card has moved", item.describe())
            }
            Some(WriteResult::Landed) if !is_first_try => {
                tracing::info!("{org}: {} has landed", item.describe())
            }
            None if is_first_try && !error.is_empty() => {
                tracing::warn!("{org}: {} waits: {error}", item.describe())
            }
            _ => {}
        }
    }
}
