//! The state folder. Each table's rows belong to the module that reads them; this one keeps the file whole.

pub mod costs;
mod damage;
pub mod database;
pub mod decisions;
pub mod folder;
pub mod holder;
pub mod inbox;
pub mod jobs;
pub mod leases;
pub mod outbox;
pub mod requests;
pub mod rows;
pub mod runs;
pub mod sessions;
pub mod space;
pub mod tally;
pub mod tasks;

pub use damage::Damaged;
pub use database::{Db, Store};
