//! The state folder. Each table's rows belong to the module that reads them; this one keeps the file whole.

mod damage;
pub mod database;
pub mod folder;
pub mod rows;
pub mod space;

pub use damage::Damaged;
pub use database::{Db, Store};
