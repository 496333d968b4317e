//! Where an org's tasks and journal live: one trait, with Notion and a folder behind it.

pub mod folder;
mod interface;
pub mod notion;
mod open;
#[cfg(test)]
mod suite;

pub use interface::*;
pub use open::open;
