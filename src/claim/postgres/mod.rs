//! `claim: postgres`, and the slots of shared jobs. Every time in it is the database's.

mod arbiter;
mod database;
mod slots;
mod target;
#[cfg(test)]
mod test_server;
#[cfg(test)]
mod tests;
mod tls;

pub use arbiter::PostgresArbiter;
pub use database::Database;
pub use slots::{Slot, Slots};
