//! The board in Notion. Notion's JSON is used only in this module.

mod bids;
mod board;
mod cells;
mod client;
mod collection;
mod create;
mod databases;
mod documents;
mod facts;
mod failure;
mod files;
mod inline;
mod inspect;
mod journal;
mod limiter;
mod markup;
mod notes;
mod parts;
mod proposals;
mod replies;
mod requests;
mod tracker;
mod workplace;

#[cfg(test)]
#[path = "../../../../tests/support/notion/mod.rs"]
pub(crate) mod stand_in;
#[cfg(test)]
pub(crate) mod tests;

pub use board::NotionBoard;
pub use databases::{Field, Kind, Outline, Survey};
