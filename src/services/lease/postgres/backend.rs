//! A lease as a row of `agent_worker_claims`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use tokio::sync::OnceCell;
use tokio_postgres::Row;

use super::Database;
use super::database::Value::{self, Number, Seconds, Text};
use crate::config::Config;
use crate::config::postgres::PostgresSettings;
use crate::config::table::Read;
use crate::model::Lease;
use crate::services::board::Tracker;
use crate::services::lease::host::Host;
use crate::services::lease::{Grant, LeaseBackend, LeaseState};

/// In every statement, `$1` is the board.
const ACQUIRE: &str = "
    INSERT INTO agent_worker_claims AS c (board, card, fence, claim, expires_at)
    VALUES ($1, $2, 1, $3, now() + make_interval(secs => $5))
    ON CONFLICT (board, card) DO UPDATE
    SET fence = c.fence + 1, claim = $3, expires_at = excluded.expires_at, dismissed = false, wanted_since = NULL
    WHERE CASE WHEN c.claim IS NOT NULL THEN c.claim = $3 OR c.expires_at <= now()
        ELSE c.host = $4
            OR coalesce(c.wanted_since, now()) + make_interval(secs => $6) <= now()
            OR NOT EXISTS (SELECT FROM agent_worker_hosts h WHERE h.board = $1 AND h.host = c.host AND h.alive_until > now())
        END
    RETURNING fence, CASE WHEN host <> $4 THEN host_name END, workspace";
const WANT: &str = "
    UPDATE agent_worker_claims SET wanted_since = now()
    WHERE board = $1 AND card = $2 AND claim IS NULL AND wanted_since IS NULL";
const CONFIRM: &str = "
    UPDATE agent_worker_claims
    SET expires_at = now() + make_interval(secs => $5), dismissed = false, host = $6, host_name = $7, workspace = $8
    WHERE board = $1 AND card = $2 AND claim = $3 AND fence = $4 RETURNING fence";
const RENEW: &str = "
    UPDATE agent_worker_claims SET expires_at = now() + make_interval(secs => $5), dismissed = false
    WHERE board = $1 AND card = $2 AND claim = $3 AND fence = $4 RETURNING fence";
const RELEASE: &str =
    "UPDATE agent_worker_claims SET claim = NULL WHERE board = $1 AND card = $2 AND claim = $3";
const ABANDONED: &str = "
    SELECT card FROM agent_worker_claims
    WHERE board = $1 AND claim IS NOT NULL AND NOT dismissed AND expires_at <= now()
    ORDER BY expires_at DESC LIMIT 100";
const DISMISS: &str =
    "UPDATE agent_worker_claims SET dismissed = true WHERE board = $1 AND card = $2 AND expires_at <= now()";
const ANNOUNCE: &str = "
    INSERT INTO agent_worker_hosts VALUES ($1, $2, now() + make_interval(secs => $3))
    ON CONFLICT (board, host) DO UPDATE SET alive_until = excluded.alive_until";

pub struct PostgresLeases {
    /// A bad URL fails every call, and not the opening: a reload would then keep an earlier `claim: solo`.
    database: Read<Arc<Database>>,
    board: Arc<dyn Tracker>,
    identity: OnceCell<String>,
    host: Host,
    settings: PostgresSettings,
    poll: Duration,
}

impl PostgresLeases {
    pub fn new(config: &Config, board: Arc<dyn Tracker>) -> PostgresLeases {
        PostgresLeases {
            database: Database::of(config),
            board,
            identity: OnceCell::new(),
            host: Host::with_state_in(&config.state_dir),
            settings: config.postgres.clone(),
            poll: config.poll,
        }
    }

    async fn run(&self, statement: &str, values: &[Value<'_>]) -> Result<Vec<Row>> {
        // A folder's identity can change. Notion's is cached, so that a renewal never waits for Notion.
        let board = if self.board.is_local() {
            &self.board.identity().await?
        } else {
            self.identity.get_or_try_init(|| self.board.identity()).await?
        };
        self.database.clone()?.run(statement, &[&[Text(board)], values].concat()).await
    }

    fn renewal<'a>(&self, lease: &'a Lease) -> [Value<'a>; 4] {
        [
            Text(&lease.task_id),
            Text(&lease.claim_id),
            Number(lease.fence),
            Seconds(self.settings.lease.as_secs_f64()),
        ]
    }
}

#[async_trait]
impl LeaseBackend for PostgresLeases {
    async fn check(&self) -> Result<()> {
        self.database.clone()?.check().await
    }

    async fn announce(&self) -> Result<()> {
        let until_next = self.settings.lease.max(self.poll * 3);
        self.run(ANNOUNCE, &[Text(&self.host.id), Seconds(until_next.as_secs_f64())]).await.map(drop)
    }

    async fn acquire(&self, lease: &Lease) -> Result<Option<Grant>> {
        let [term, preference] =
            [self.settings.lease, self.settings.prefer_workspace].map(|span| Seconds(span.as_secs_f64()));
        let values = [Text(&lease.task_id), Text(&lease.claim_id), Text(&self.host.id), term, preference];
        let Some(row) = self.run(ACQUIRE, &values).await?.pop() else {
            return self.run(WANT, &[Text(&lease.task_id)]).await.map(|_| None);
        };
        let (host, workspace): (Option<String>, Option<String>) = (row.try_get(1)?, row.try_get(2)?);
        Ok(Some(Grant { fence: row.try_get(0)?, earlier: host.zip(workspace) }))
    }

    /// Only now does the row name this host, so a claim that never starts leaves the earlier work on record.
    async fn confirm(&self, lease: &Lease) -> Result<bool> {
        let place = [Text(&self.host.id), Text(&self.host.name), Text(&lease.workspace)];
        Ok(!self.run(CONFIRM, &[&self.renewal(lease)[..], &place].concat()).await?.is_empty())
    }

    async fn renew(&self, lease: &Lease) -> Result<LeaseState> {
        Ok(if self.run(RENEW, &self.renewal(lease)).await?.is_empty() {
            LeaseState::Lost
        } else {
            LeaseState::Held
        })
    }

    async fn release(&self, lease: &Lease) -> Result<()> {
        self.run(RELEASE, &[Text(&lease.task_id), Text(&lease.claim_id)]).await.map(drop)
    }

    fn term(&self) -> Option<Duration> {
        Some(self.settings.lease)
    }

    async fn abandoned(&self) -> Result<Vec<String>> {
        self.run(ABANDONED, &[]).await?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    async fn dismiss(&self, task_id: &str) -> Result<()> {
        self.run(DISMISS, &[Text(task_id)]).await.map(drop)
    }
}
