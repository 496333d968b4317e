//! The `agent-worker` program. Its interface is the command line; the crate has no library API.
#![cfg_attr(fuzzing, allow(unused))]

mod agent;
mod board;
mod claim;
mod cli;
mod clock;
mod config;
mod daemon;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod gc;
mod hindsight;
mod http;
mod job;
mod memory;
mod notify;
mod outbox;
mod overview;
mod process;
mod run;
#[cfg(test)]
mod sabotage;
mod session;
#[cfg(test)]
mod simulation;
mod store;
mod task;
mod text;
mod tools;
mod web;
mod workspace;

// Without it, a fuzz build generates code for the targets alone.
#[cfg(not(fuzzing))]
#[doc(hidden)]
pub use cli::main;
