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

#[cfg(test)]
#[path = "../../../tests/support/gitea.rs"]
mod real_gitea;
#[cfg(test)]
#[path = "../../../tests/support/github/mod.rs"]
mod stand_in;
#[cfg(test)]
mod tests;

pub use interface::*;
pub use open::open;
