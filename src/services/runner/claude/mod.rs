//! The Claude Code runner. The CLI's flags and events do not leave this module.

mod billing;
pub mod cache;
mod child;
pub mod conversation_log;
mod ending;
pub mod engines;
pub mod event;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
pub mod hook;
pub mod inspect;
mod interactive;
mod keychain;
mod launch;
mod permissions;
mod progress;
pub mod runner;
mod sandbox;
mod saved_cost;
pub mod scripted_model;
pub mod signature;
pub(super) mod stream_file;
pub mod transcript;
mod usage;

#[cfg(test)]
mod recorded_tests;
