//! `claim: postgres`, and the occurrences of shared jobs. Every time in it is the database's.

mod backend;
mod database;
mod occurrences;
mod target;
#[cfg(test)]
mod test_server;
#[cfg(test)]
mod tests;
mod tls;

pub use backend::PostgresLeases;
pub use database::Database;
pub use occurrences::Occurrences;
