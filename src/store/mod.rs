//! The state folder. Each table's rows belong to the module that reads them; this one keeps the file whole.

pub mod database;
pub mod folder;
pub mod rows;

pub use database::{Db, Store};
