//! `postgres`: the database behind `claim: postgres` and shared jobs.

use std::time::Duration;

use super::table::{Read, Table};
use super::values::variable_name;

const SHORTEST_LEASE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq)]
pub struct PostgresSettings {
    /// The variable that holds the URL, which is a secret.
    pub url_env: String,
    pub lease: Duration,
    /// How long a card that is Ready again waits for the live host that has its workspace.
    pub prefer_workspace: Duration,
}

impl PostgresSettings {
    pub fn read(mut table: Table) -> Read<PostgresSettings> {
        let settings = PostgresSettings {
            url_env: variable_name(&mut table, "url_env")?
                .unwrap_or_else(|| "AGENT_WORKER_POSTGRES_URL".into()),
            lease: table.duration("lease")?.unwrap_or(Duration::from_secs(120)),
            prefer_workspace: table.delay("prefer_workspace")?.unwrap_or(Duration::from_secs(1800)),
        };
        if settings.lease < SHORTEST_LEASE {
            return Err(table.problem("lease", "it is shorter than 2s", "write `2m`, or remove the line"));
        }
        table.finish().map(|()| settings)
    }
}
