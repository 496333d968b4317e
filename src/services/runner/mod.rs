//! Starts the coding agent for a session and reads what it does.

pub mod activity;
pub mod answer;
pub mod claude;
pub mod conversation_log;
pub mod gate;
pub mod interface;
mod progress;
pub mod prompt;
pub mod said;
pub mod skills;

pub use interface::{Image, Launch, RunnerEvent, Session};
pub use progress::{Limits, Progress};
