//! Where an org's tasks and journal live: one trait, with Notion and a folder behind it.

mod attachment;
mod bids;
pub mod folder;
mod interface;
pub mod notion;
mod open;
mod records;
#[cfg(test)]
mod suite;

pub use attachment::{Attachment, Origin, too_large};
pub use bids::{Bid, Bids};
pub use interface::*;
pub use open::open;
pub use records::{Archive, Content, Record, Records, session_token};
