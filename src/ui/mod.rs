//! The ways in. Each parses its input, calls an operation and prints the result.

pub mod cli;
pub mod mcp;
pub mod setup;
pub mod terminal;
pub mod web;
