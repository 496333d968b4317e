//! The built binary, with the real Claude Code, a scripted model and a Notion stand-in.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod scripted_model;
