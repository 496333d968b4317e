//! A Notion stand-in on loopback that refuses what the real API refuses.
//!
//! Its 403, 429 and 5xx replies and its Markdown dialect follow Notion's documentation, not recordings.
#![allow(dead_code, unused_imports, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod content;
mod faults;
mod files;
mod org;
mod person;
mod query;
mod refusal;
mod render;
mod routes;
mod server;
mod values;
mod world;

pub use faults::{Fault, Request};
pub use files::Hosted;
pub use org::{Collection, Entry, NotionOrg, column};
pub use server::Notion;
pub use world::{Bot, Comment, PERSON};
