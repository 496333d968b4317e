//! How the worker stands, from the store and local files alone. No query grows with the history.

pub mod agents;
pub mod digest;
mod gather;
pub mod queue;
mod shape;
pub mod wording;

pub use gather::gather;
pub use shape::*;
