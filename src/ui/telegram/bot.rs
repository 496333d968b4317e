//! The state that the bot's tasks share.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::health::{self, Health, Side};
use super::received::Received;
use crate::base::clock::Time;
use crate::config::Config;
use crate::run::{Context, Shared};
use crate::services::telegram::{Client, Failure};
use crate::store::{Db, Store, telegram, telegram_updates};

/// As the settings were at one poll.
pub struct Bot {
    pub config: Arc<Config>,
    pub shared: Shared,
    /// One for each org.
    pub contexts: Vec<Context>,
    pub client: Client,
    pub activity: Arc<Activity>,
}

/// Gives the `Bot` of the latest settings.
pub type Current = watch::Receiver<Arc<Bot>>;

/// What outlives a change of the settings.
#[derive(Default)]
pub struct Activity {
    /// An update has been stored.
    pub arrived: Notify,
    /// A message may have been queued.
    pub queued: Notify,
    /// Held from the sending of a message until its id is stored.
    pub sending: tokio::sync::Mutex<()>,
    health: Mutex<Health>,
}

impl Bot {
    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    pub fn now(&self) -> Time {
        self.shared.clock.now()
    }

    pub fn context(&self, org: &str) -> Result<&Context> {
        let found = self.contexts.iter().find(|context| context.org().name == org);
        found.with_context(|| format!("there is no org `{org}`"))
    }

    /// Makes `change` in the transaction that marks the update as handled.
    pub fn finish<T>(&self, received: &Received, change: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let value = self.store().write(|db| {
            telegram_updates::mark_handled(db, &received.update.id)?;
            change(db)
        })?;
        self.activity.queued.notify_one();
        Ok(value)
    }

    /// Marks the update as handled, and replies to it.
    pub fn answer(&self, received: &Received, text: impl Into<String>) -> Result<()> {
        self.finish(received, |db| telegram::queue(db, received.reply(text), self.now()))
    }

    /// Takes note of how a call went, and opens or clears the bot's alert.
    pub fn report(&self, side: Side, failure: Option<&Failure>) {
        let mut health = self.activity.health.lock();
        if let Some(alert) = health.note(side, failure, self.now()) {
            health::publish(&self.shared, alert.as_ref());
        }
    }
}
