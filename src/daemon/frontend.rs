//! Lets the daemon host a user interface, such as the dashboard, without importing it.

use anyhow::Result;

use super::Settings;

pub trait Frontend {
    /// The scope of its alert.
    fn name(&self) -> &'static str;

    /// Called at the start and at every poll. An error becomes an alert, and the worker goes on.
    fn follow(&mut self, settings: &Settings) -> Result<()>;
}
