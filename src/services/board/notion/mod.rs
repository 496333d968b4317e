//! The board in Notion. Its JSON goes no further than this module.

mod bids;
mod board;
mod client;
mod collection;
mod create;
mod facts;
mod failure;
mod files;
mod inline;
mod inspect;
mod journal;
mod limiter;
mod markup;
mod notes;
mod proposals;
mod records;
mod replies;
mod requests;
mod survey;
mod tracker;
mod workplace;

#[cfg(test)]
#[path = "../../../../tests/support/notion/mod.rs"]
pub(crate) mod stand_in;
#[cfg(test)]
pub(crate) mod tests;

pub use board::NotionBoard;
pub use survey::{Field, Kind, Outline, Survey};
