//! Keeps two hosts off one card. With `claim: solo` there is no lease backend, and the card's status is the only lock.

mod comments;
mod host;
mod interface;
mod open;
pub mod postgres;
#[cfg(test)]
mod suite;

pub use interface::*;
pub use open::open;
