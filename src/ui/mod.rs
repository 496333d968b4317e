//! The user interfaces. Each parses its input, calls an operation and prints the result.

#[macro_use]
pub mod terminal;

pub mod cli;
pub mod mcp;
pub mod setup;
pub mod telegram;
pub mod web;
