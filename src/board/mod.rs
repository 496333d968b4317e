//! Where an org's tasks and journal live: one trait, with Notion and a folder behind it.

mod interface;

pub use interface::*;
