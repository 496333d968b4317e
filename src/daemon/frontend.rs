//! Lets a higher layer live inside the daemon without the daemon knowing it.

use anyhow::Result;

use super::Settings;

pub trait Frontend {
    /// Called at the start and at every poll. An error stands as an alert, and the worker goes on.
    fn follow(&mut self, settings: &Settings) -> Result<()>;
}
