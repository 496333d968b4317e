//! Telegram's Bot API.

mod client;
mod failure;
pub mod split;
pub mod wire;

pub use client::Client;
pub use failure::Failure;
