//! The state folder, and all SQL for `state.db`: one file for each table.

pub mod costs;
mod damage;
pub mod database;
pub mod decisions;
pub mod entries;
pub mod facts;
pub mod filter;
pub mod folder;
pub mod holder;
pub mod inbox;
pub mod jobs;
pub mod leases;
pub mod outbox;
pub mod people;
pub mod proposals;
pub mod requests;
pub mod review;
pub mod rows;
pub mod runs;
pub mod search;
pub mod sessions;
pub mod space;
pub mod tally;
pub mod tasks;
pub mod telegram;
pub mod telegram_updates;
pub mod unmerged;
pub mod watched;

pub use damage::Damaged;
pub use database::Store;
pub use rows::Db;
