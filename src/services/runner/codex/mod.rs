//! The Codex runner. The CLI's flags and messages do not leave this module.

mod billing;
pub mod conversation_log;
mod ending;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
pub mod inspect;
mod interactive;
mod item;
mod launch;
mod limits;
mod message;
mod powers;
mod preflight;
mod requests;
pub mod runner;
pub mod scripted_model;
mod session;
mod tracker;

#[cfg(test)]
mod recorded_tests;
