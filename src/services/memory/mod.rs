//! What earlier runs learned: a local index for each org, and recall from it.

mod block;
pub mod index;
pub mod interface;
pub mod mirror;
mod passages;
mod rank;
mod recall;
mod search;
mod terms;
#[cfg(test)]
mod tests;

pub use rank::Query;
pub use recall::{Asker, Recalled, glance, health, recall};
