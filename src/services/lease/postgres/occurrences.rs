//! Which host runs a shared job this time.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Database;
use super::database::Value::{Seconds, Text};
use crate::config::Config;
use crate::model::Occurrence;
use crate::services::board::Tracker;
use crate::services::lease::host::Host;

/// `$6` is the least time between two occurrences. One from a clock that is far ahead would block the real ones.
const TAKE: &str = "
    WITH wanted AS (SELECT coalesce(nullif($5, '')::timestamptz, now()) AS slot)
    INSERT INTO agent_worker_slots AS s
    SELECT $1, $2, slot, $3, $4 FROM wanted WHERE slot < now() + interval '5 minutes'
    ON CONFLICT (board, job) DO UPDATE SET slot = excluded.slot, taker = $3, host_name = $4
    WHERE s.taker IS NULL OR s.taker = $3 OR excluded.slot > s.slot + make_interval(secs => $6)
    RETURNING job";
const TAKER: &str = "
    SELECT (SELECT host_name FROM agent_worker_slots WHERE board = $1 AND job = $2),
        coalesce(nullif($3, '')::timestamptz, now()) < now() + interval '5 minutes'";
const GIVE_BACK: &str =
    "UPDATE agent_worker_slots SET taker = NULL WHERE board = $1 AND job = $2 AND taker = $3";

/// One attempt to take an occurrence of a job. The board stands for the org, whose name can differ between hosts.
pub struct Occurrences {
    database: Arc<Database>,
    board: String,
    job: String,
    taker: String,
    host: Host,
}

impl Occurrences {
    pub async fn of(config: &Config, board: &dyn Tracker, job: &str) -> Result<Occurrences> {
        Ok(Occurrences {
            database: Database::of(config)?,
            board: board.identity().await?,
            job: job.into(),
            taker: uuid::Uuid::new_v4().to_string(),
            host: Host::with_state_in(&config.state_dir),
        })
    }

    /// The inner error names the host that has this occurrence, or a later one.
    pub async fn take(&self, occurrence: Occurrence) -> Result<Result<(), String>> {
        let (time, gap) = match occurrence {
            Occurrence::At(time) => (time.to_rfc3339(), Duration::ZERO),
            // Without some slack, the host that had the last occurrence would sometimes come too early for the next.
            Occurrence::Every(interval) => {
                (String::new(), interval - (interval / 10).min(Duration::from_secs(60)))
            }
        };
        let (board, job, time) = (Text(&self.board), Text(&self.job), Text(&time));
        let values = [board, job, Text(&self.taker), Text(&self.host.name), time, Seconds(gap.as_secs_f64())];
        if !self.database.run(TAKE, &values).await?.is_empty() {
            return Ok(Ok(()));
        }
        let mut taker = None;
        for row in self.database.run(TAKER, &[board, job, time]).await? {
            ensure!(
                row.try_get::<_, bool>(1)?,
                "this host's clock is over 5 minutes ahead of PostgreSQL's; set it right"
            );
            taker = row.try_get(0)?;
        }
        Ok(Err(taker.unwrap_or_default()))
    }

    pub async fn give_back(&self) -> Result<()> {
        self.database.run(GIVE_BACK, &[Text(&self.board), Text(&self.job), Text(&self.taker)]).await.map(drop)
    }
}
