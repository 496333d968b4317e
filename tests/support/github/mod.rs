//! A strict GitHub stand-in for one project, whose branches are those of a bare repository.
//!
//! ```ignore
//! let github = github::GitHub::start(&world.site.remote);
//! world.configure_org("acme", &github.settings()).set_env("FORGE_TOKEN", github::TOKEN);
//! github.set_check(&github.head(1), "test", "failure", "the log");
//! github.review(github::WRITER, 1, "CHANGES_REQUESTED", "See below.", &[("a.txt", 1, "Rename it.")]);
//! github.merge(1);
//! let number = github.change(|project| project.open_issue(github::OUTSIDER, "A bug", "It is slow."));
//! ```
//!
//! A request or an answer that does not fit GitHub's OpenAPI description fails the test when the stand-in is
//! dropped. `WORKER`, whose token it takes, and `WRITER` may push. A login that ends in `[bot]` is a bot's.
#![allow(dead_code, unused_imports)]

mod issue;
mod issue_routes;
mod openapi;
mod person;
mod project;
mod routes;
mod server;

pub use project::{OUTSIDER, WORKER, WRITER};
pub use server::{GitHub, TOKEN};
