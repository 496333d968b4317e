//! The `agent-worker` program. Its interface is the command line; the crate has no library API.

mod board;
mod cli;
mod clock;
mod config;
mod daemon;
mod hindsight;
mod job;
mod memory;
mod outbox;
mod process;
mod run;
mod session;
mod store;
mod task;
mod text;
mod tools;
mod workspace;

#[doc(hidden)]
pub use cli::main;
