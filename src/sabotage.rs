//! Fault injection for the simulation. It exists only in tests, and acts on the calling thread.

use std::cell::Cell;
use std::sync::Arc;

use anyhow::{Result, ensure};
use tokio::sync::Notify;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Safeguard {
    /// A status write is dropped unless the card is where the worker left it.
    ExpectedStage,
    /// A write is marked as possibly saved before it is sent.
    DoubtBeforeSending,
    /// A start ends the sessions that outlived the last worker.
    EndingOrphans,
}

thread_local! {
    pub static REMOVED: Cell<Option<Safeguard>> = const { Cell::new(None) };
    /// The worker dies right after this many more transactions.
    pub static FUSE: Cell<Option<u32>> = const { Cell::new(None) };
    pub static DIED: Arc<Notify> = Arc::default();
}

pub fn has_removed(safeguard: Safeguard) -> bool {
    REMOVED.get() == Some(safeguard)
}

/// Code runs on up to its next await, but nothing that it does may have an effect.
pub fn is_dead() -> bool {
    FUSE.get() == Some(0)
}

pub fn before_transaction() -> Result<()> {
    ensure!(!is_dead(), "the worker is dead");
    FUSE.set(FUSE.get().map(|left| left - 1));
    if is_dead() {
        DIED.with(|died| died.notify_waiters());
    }
    Ok(())
}
