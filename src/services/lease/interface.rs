//! The trait that a lease backend implements.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

use crate::model::Lease;

/// Decides, for one org's board, which host has a card. An error means that it could not be asked.
#[async_trait]
pub trait LeaseBackend: Send + Sync {
    /// Called at every poll. While it fails, nothing is claimed; the error says why, and what to do.
    /// Writes nothing, so `doctor` and a dry run ask it too.
    async fn check(&self) -> Result<()>;

    /// Tells the other hosts, at every poll, that this one is alive.
    async fn announce(&self) -> Result<()> {
        Ok(())
    }

    /// `None` when another host has the card, or should get it.
    async fn acquire(&self, lease: &Lease) -> Result<Option<Grant>>;

    /// A last check, after the card was set In progress and before anything runs.
    async fn confirm(&self, _lease: &Lease) -> Result<bool> {
        Ok(true)
    }

    /// Renews the lease if it is still this host's. Asked before each write to the card, and during a run.
    async fn renew(&self, lease: &Lease) -> Result<LeaseState>;

    /// Safe to repeat, and to call for a lease that was never granted.
    async fn release(&self, lease: &Lease) -> Result<()>;

    /// How long a lease lasts unless it is renewed. `None` if it lasts until it is released.
    fn term(&self) -> Option<Duration> {
        None
    }

    /// The cards whose leases have run out.
    async fn abandoned(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Takes a card off that list. Its host may still renew the lease, until another acquires it.
    async fn dismiss(&self, _task_id: &str) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grant {
    /// Grows with every grant of the card, if leases can run out. Otherwise it never shrinks.
    pub fence: i64,
    /// Another host that had the card last, and its workspace.
    pub earlier: Option<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LeaseState {
    Held,
    Lost,
}
