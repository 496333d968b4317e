//! The one connection, made at the first call and again after any fault.
//! Each call is a single statement, so a frozen host holds no lock.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::target::Target;
use crate::base::text::{cut, words};
use crate::config::table::Read;
use crate::config::{Config, Fixable};

const FORMAT: i32 = 1;
const CALL_LIMIT: Duration = Duration::from_secs(10);

pub struct Database {
    target: Target,
    url_env: String,
    call_limit: Duration,
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
}

struct Connection {
    client: Client,
    driver: AbortHandle,
    has_tables: AtomicBool,
    is_suspect: AtomicBool,
}

/// A statement's parameter.
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Text(&'a str),
    Number(i64),
    Seconds(f64),
}

#[derive(Debug, thiserror::Error)]
#[error("its tables have format {0}, and this worker knows format {FORMAT}")]
struct OtherFormat(i32);

impl Database {
    /// Asks nothing of the server. All orgs share one connection.
    pub fn of(config: &Config) -> Read<Arc<Database>> {
        static OPEN: Mutex<Weak<Database>> = Mutex::new(Weak::new());
        let new = Database {
            target: Target::of(config)?,
            url_env: config.postgres.url_env.clone(),
            // A connection that has gone silent is given up while there is time to renew over another.
            call_limit: (config.postgres.lease / 4).clamp(Duration::from_secs(2), CALL_LIMIT),
            connection: Default::default(),
        };
        let mut open = OPEN.lock();
        let is_same = |open: &Arc<Database>| {
            (&open.target, &open.url_env, open.call_limit) == (&new.target, &new.url_env, new.call_limit)
        };
        let database = open.upgrade().filter(is_same).unwrap_or_else(|| Arc::new(new));
        *open = Arc::downgrade(&database);
        Ok(database)
    }

    /// Whether claims could be written. Writes nothing.
    pub async fn check(&self) -> Result<()> {
        const RIGHTS: &str = "SELECT current_setting('transaction_read_only') = 'off', coalesce(
            has_table_privilege(to_regclass('agent_worker_claims'), 'UPDATE'),
            has_schema_privilege(current_schema(), 'CREATE'), false)";
        self.call(|connection| async move {
            connection.finds_tables().await?;
            let row = connection.client.query_typed_one(RIGHTS, &[]).await?;
            match (row.try_get(0)?, row.try_get(1)?) {
                (false, _) => bail!("it is read-only, as a standby is"),
                (_, false) => bail!("its user may not create or write the worker's tables"),
                _ => Ok(()),
            }
        })
        .await
    }

    /// Makes the tables if they are missing. `statement` must be safe to repeat.
    pub(super) async fn run(&self, statement: &str, values: &[Value<'_>]) -> Result<Vec<Row>> {
        let parameters = &values.iter().map(Value::typed).collect::<Vec<_>>();
        self.call(|connection| async move {
            if !connection.has_tables.load(Ordering::Relaxed) && !connection.finds_tables().await? {
                connection.client.batch_execute(include_str!("format_1.sql")).await?;
            }
            Ok(connection.client.query_typed(statement, parameters).await?)
        })
        .await
    }

    async fn call<T, F: Future<Output = Result<T>>>(&self, ask: impl Fn(Arc<Connection>) -> F) -> Result<T> {
        let mut used = None;
        let attempts = async {
            let connection = used.insert(self.connection().await?).clone();
            match ask(connection.clone()).await {
                // A server that has restarted says so only when it is next asked.
                Err(error) if is_disconnect(&error) => {
                    connection.is_suspect.store(true, Ordering::Relaxed);
                    ask(used.insert(self.connection().await?).clone()).await
                }
                answer => answer,
            }
        };
        let answer = timeout(self.call_limit, attempts).await;
        answer.unwrap_or_else(|_| bail!("no answer within {}", words::duration(self.call_limit))).map_err(
            |error| {
                used.iter().for_each(|connection| connection.is_suspect.store(true, Ordering::Relaxed));
                let fix = if error.is::<OtherFormat>() {
                    "run the same version of agent-worker on every host".into()
                } else if let Some(advice) = super::tls::advice(&format!("{error:#}")) {
                    advice.into()
                } else {
                    format!("check the server, and the URL in {}", self.url_env)
                };
                Fixable::new(
                    format!("PostgreSQL cannot be used: {}", cut::line(&format!("{error:#}"), 500)),
                    fix,
                )
                .into()
            },
        )
    }

    async fn connection(&self) -> Result<Arc<Connection>> {
        let mut current = self.connection.lock().await;
        current.take_if(|known| known.client.is_closed() || known.is_suspect.load(Ordering::Relaxed));
        if let Some(known) = &*current {
            return Ok(known.clone());
        }
        let (client, driver) = self.target.options.connect(self.target.trust.connector()?).await?;
        let driver = tokio::spawn(driver).abort_handle();
        let new = Connection { client, driver, has_tables: false.into(), is_suspect: false.into() };
        Ok(current.insert(Arc::new(new)).clone())
    }
}

fn is_disconnect(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<tokio_postgres::Error>()
        .is_some_and(|error| error.is_closed() || error.code() == Some(&SqlState::ADMIN_SHUTDOWN))
}

impl Connection {
    /// Tables of another format are an error.
    async fn finds_tables(&self) -> Result<bool> {
        // Asked first, since a query of a missing table would leave an error in the server's log.
        const EXISTS: &str = "SELECT to_regclass('agent_worker_format') IS NOT NULL";
        if !self.has_tables.load(Ordering::Relaxed)
            && !self.client.query_typed_one(EXISTS, &[]).await?.try_get::<_, bool>(0)?
        {
            return Ok(false);
        }
        const VERSION: &str = "SELECT coalesce(max(version), 0) FROM agent_worker_format";
        match self.client.query_typed_one(VERSION, &[]).await?.try_get(0)? {
            FORMAT => self.has_tables.store(true, Ordering::Relaxed),
            other => bail!(OtherFormat(other)),
        }
        Ok(true)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Value<'_> {
    fn typed(&self) -> (&(dyn ToSql + Sync), Type) {
        match self {
            Value::Text(text) => (text, Type::TEXT),
            Value::Number(number) => (number, Type::INT8),
            Value::Seconds(seconds) => (seconds, Type::FLOAT8),
        }
    }
}
