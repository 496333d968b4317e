//! A Linear team as a tracker.

mod board;
mod client;
mod documents;
mod failure;
mod files;
mod inspect;
mod issue;
mod proposals;
mod queries;
mod release;
mod team;
mod tracker;

pub use board::open;
