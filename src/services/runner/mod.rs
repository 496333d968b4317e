//! Starts the coding agent for a session and reads what it does.

pub mod activity;
pub mod answer;
pub mod call;
mod child;
pub mod claude;
pub mod codex;
pub mod conversation_log;
mod denial;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
pub mod gate;
pub mod interface;
mod progress;
pub mod prompt;
pub mod reach;
pub mod said;
mod shell;
pub mod skills;
mod stream_file;
mod version;

pub use interface::{Image, Launch, RunnerEvent, Session};
pub use progress::{Limits, Progress};
