//! The service that hosts pull requests.

mod interface;

pub use interface::*;
