//! Starts the coding agent for a session and reads what it does.

pub mod claude;
pub mod gate;
pub mod interface;
mod progress;
pub mod prompt;
pub mod skills;

pub use interface::{Image, Launch, RunnerEvent, Session};
pub use progress::{Limits, Progress};
