//! The `agent-worker` program. Its interface is the command line; the crate has no library API.
#![cfg_attr(fuzzing, allow(unused))]

mod base;
mod config;
mod daemon;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod model;
mod ops;
mod run;
#[cfg(test)]
mod sabotage;
mod services;
#[cfg(test)]
mod simulation;
mod store;
mod ui;
mod work;

// Without it, a fuzz build generates code for the targets alone.
#[cfg(not(fuzzing))]
#[doc(hidden)]
pub use ui::cli::main;
