//! How the worker stands, from the store and local files alone. No query grows with the history.

mod gather;
pub mod holder;
pub mod queue;
mod shape;
pub mod wording;

pub use gather::gather;
pub use shape::*;
