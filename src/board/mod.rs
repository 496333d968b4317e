//! Where an org's tasks and journal live: one trait, with Notion and a folder behind it.

pub mod folder;
mod interface;
#[cfg(test)]
mod suite;
pub mod notion;

pub use interface::*;
