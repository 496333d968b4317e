//! How the worker stands, from the store and local files alone. No query grows with the history.

pub mod agents;
pub mod digest;
mod gather;
pub mod holder;
pub mod queue;
mod shape;
mod tally;
pub mod wording;

pub use gather::gather;
pub use shape::*;
pub use tally::Tally;
