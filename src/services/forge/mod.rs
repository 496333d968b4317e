//! The service that hosts pull requests and issues.

mod cache;
mod client;
mod failure;
mod gitea;
mod gitea_rights;
mod github;
mod github_checks;
mod interface;
mod issue;
mod issues;
mod merge;
mod open;
pub mod remote;
mod shared_calls;
mod wire;

#[cfg(test)]
#[path = "../../../tests/support/listeners.rs"]
mod listeners;
#[cfg(test)]
#[path = "../../../tests/support/gitea.rs"]
mod real_gitea;
#[cfg(test)]
#[path = "../../../tests/support/github/mod.rs"]
mod stand_in;
#[cfg(test)]
mod tests;

pub use failure::Failure;
pub use interface::*;
pub use issue::{Change, Event, Issue, IssueComment, Label, Repository, Upload};
pub use issues::{Filter, Issues, State};
pub use open::{open, open_issues};
