//! Checks the lease backend and PostgreSQL, which hosts need to share a board or a job.

use std::time::Duration;

use crate::config::Config;
use crate::config::finding::Finding;
use crate::config::schema::Schema;
use crate::services::board::Board;
use crate::services::lease;
use crate::services::lease::postgres::Database;
use crate::work::job;

/// A run gets half of the lease to stop in, and a CLI that ignores every request takes over 20 s.
const SHORTEST_SAFE_LEASE: Duration = Duration::from_secs(60);

pub async fn lease_backend(config: &Config, schema: &Schema, board: &Board) -> Option<Finding> {
    let lease_backend = match lease::open(config, schema, board) {
        Ok(lease_backend) => lease_backend?,
        Err(problem) => return Some(Finding::of_problem("claim", &problem)),
    };
    Some(match lease_backend.check().await {
        Err(error) => failure("claim", &error),
        Ok(()) if lease_backend.term().is_some_and(|term| term < SHORTEST_SAFE_LEASE) => Finding::warn(
            "claim",
            "a run may take longer to stop than its lease lasts",
            "set `postgres.lease` to 1m or more",
        ),
        Ok(()) => Finding::ok("claim", "several hosts can share this board"),
    })
}

/// Shared jobs need it whatever their org's `claim` is.
pub async fn postgres(config: &Config) -> Option<Finding> {
    job::load(config).jobs.iter().find(|job| job.shared)?;
    Some(match async { Database::of(config)?.check().await }.await {
        Ok(()) => Finding::ok("shared jobs", "PostgreSQL answers"),
        Err(error) => failure("shared jobs", &error),
    })
}

fn failure(check: &str, error: &anyhow::Error) -> Finding {
    Finding::of_error(check, error, "see docs/guide/hosts.md")
}
