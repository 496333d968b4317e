//! The service that hosts pull requests.

mod cache;
mod client;
mod failure;
mod gitea;
mod github;
mod github_checks;
mod interface;
mod merge;
mod open;
pub mod remote;
mod wire;

pub use interface::*;
pub use open::open;
