//! Telegram's Bot API.

mod client;
mod failure;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
pub mod split;
pub mod wire;

pub use client::Client;
pub use failure::Failure;
