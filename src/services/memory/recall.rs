//! Asks an org's memory. Nothing here fails: a fault gives no block, and a `Health` that names it.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use serde::Serialize;

use super::index::{self, Document, Index};
use super::rank::Hit;
use super::{Query, block};
use crate::base::blocking;
use crate::base::clock;
use crate::base::process::descendants::RUN_VARIABLE;
use crate::base::process::{Exit, Spawn};
use crate::base::text::{cut, secrets, words};
use crate::config::{Config, Org};
use crate::model::{Health, HealthState};
use crate::services::runner::prompt::NO_MEMORY;

const TIME_LIMIT: Duration = Duration::from_secs(5);
/// A check reads the whole file.
const CHECK_LIMIT: Duration = Duration::from_secs(60);
const OUTSIDE_QUERY_LIMIT: usize = 4000;
const OUTSIDE_OUTPUT_LIMIT: usize = 64 * 1024;
/// Set for `agent_ctx_bin`, so that one which calls `agent-worker recall` gets the mirror and not itself.
const INSIDE_VARIABLE: &str = "AGENT_WORKER_IN_RECALL";

#[derive(Clone, Copy, PartialEq)]
pub enum Asker<'a> {
    Run(&'a str),
    Person,
    /// Leaves every byte on disk as it is.
    DryRun,
}

#[derive(Debug, Default, Serialize)]
pub struct Recalled {
    pub block: Option<String>,
    pub passages: Vec<Hit>,
    pub memory: Health,
}

impl From<Health> for Recalled {
    fn from(memory: Health) -> Recalled {
        Recalled { memory, ..Recalled::default() }
    }
}

pub async fn recall(config: &Config, org: &Org, query: &Query, asker: Asker<'_>) -> Recalled {
    if let Some(argv) = config.agent_ctx_bin.as_ref().filter(|_| config.vars.get(INSIDE_VARIABLE).is_none()) {
        let mut recalled = ask_outside(config, org, argv, query, asker)
            .await
            .unwrap_or_else(|error| Health::fault(HealthState::Failed, error).into());
        recalled.memory.outside = true;
        return recalled;
    }
    let query = query.clone();
    let path = index::path(&config.state_dir, &org.name);
    read(&path, asker == Asker::DryRun, TIME_LIMIT, move |index| Ok(block::choose(index.search(&query)?)))
        .await
}

/// Tries a recall and checks the whole index. Writes nothing.
pub async fn health(config: &Config, org: &Org) -> Health {
    let tried = recall(config, org, &Query::of_text(&org.name, None), Asker::DryRun).await.memory;
    if tried.outside || !matches!(tried.state, HealthState::Ok | HealthState::Stale) {
        return tried;
    }
    let path = index::path(&config.state_dir, &org.name);
    read(&path, true, CHECK_LIMIT, |index| index.checked().map(|_| Vec::new())).await.memory
}

/// The mirror's age and its last refresh, without a search or a check. Writes nothing.
pub fn glance(config: &Config, org: &Org, now: clock::Time) -> Health {
    let path = index::path(&config.state_dir, &org.name);
    let read = || {
        let index = Index::open_for_reading(&path, true)?;
        anyhow::Ok(Health::of_refresh(index.refreshed_at()?, now).after_failure(index.failure()?))
    };
    match (&config.agent_ctx_bin, path.exists()) {
        (Some(_), _) => Health { outside: true, ..Health::default() },
        (None, false) => Health { state: HealthState::Missing, ..Health::default() },
        (None, true) => read().unwrap_or_else(|error| Health::fault(state_of(&error), error)),
    }
}

/// Makes a document recallable ahead of the next mirror. An outside program keeps its own index.
pub async fn remember(config: &Config, org: &Org, document: Document) -> Result<()> {
    if config.agent_ctx_bin.is_some() {
        return Ok(());
    }
    let (state_dir, org) = (config.state_dir.clone(), org.name.clone());
    let put = move || Index::open_unchecked(&state_dir, &org)?.write(|batch| batch.put(&document));
    tokio::time::timeout(TIME_LIMIT, blocking::try_run(put)).await??
}

pub(super) async fn read(
    path: &Path,
    untouched: bool,
    limit: Duration,
    find: impl FnOnce(Index) -> Result<Vec<Hit>> + Send + 'static,
) -> Recalled {
    let (opened, mut on_opened) = tokio::sync::oneshot::channel();
    let file = path.to_path_buf();
    let work = blocking::try_run(move || -> Result<Recalled> {
        if !file.try_exists()? {
            return Ok(Health::fault(HealthState::Missing, format!("there is no {}", file.display())).into());
        }
        let index = Index::open_for_reading(&file, untouched)?;
        let memory = Health::of_refresh(index.refreshed_at()?, Utc::now()).after_failure(index.failure()?);
        let _ = opened.send((memory.age_seconds, index.db.get_interrupt_handle()));
        let passages = find(index)?;
        Ok(Recalled { block: block::of_hits(&passages), passages, memory })
    });
    let slow = || Health::fault(HealthState::Slow, format!("no answer in {}", words::duration(limit)));
    let mut fault = match tokio::time::timeout(limit, work).await {
        Ok(Ok(Ok(recalled))) => return recalled,
        Ok(Ok(Err(error))) => Health::fault(state_of(&error), format!("{}: {error}", path.display())),
        Ok(Err(error)) => Health::fault(HealthState::Failed, error),
        Err(_) => slow(),
    };
    if let Ok((age, handle)) = on_opened.try_recv() {
        handle.interrupt();
        fault.age_seconds = age;
    } else if fault.state == HealthState::Corrupt {
        let written = path.metadata().and_then(|file| file.modified()).ok();
        fault.age_seconds = written.map(|time| clock::between(time.into(), Utc::now()).as_secs());
    }
    fault.into()
}

fn state_of(error: &anyhow::Error) -> HealthState {
    match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
        Some(rusqlite::ErrorCode::DatabaseBusy) => HealthState::Slow,
        _ if index::is_damage(error) => HealthState::Corrupt,
        _ => HealthState::Failed,
    }
}

async fn ask_outside(
    config: &Config,
    org: &Org,
    argv: &[String],
    query: &Query,
    asker: Asker<'_>,
) -> Result<Recalled> {
    let text = cut::line(&secrets::mask(&format!("{} {}", query.title, query.body)), OUTSIDE_QUERY_LIMIT);
    // A card's title must not be mistaken for an option.
    let call = ["recall", &org.name, text.trim_start_matches(['-', ' '])].map(String::from);
    let mut vars = config.child_vars(org)?;
    vars.set(INSIDE_VARIABLE, "1");
    if let Asker::Run(id) = asker {
        vars.set(RUN_VARIABLE, id);
    }
    let spawn = Spawn::new(&[argv, &call].concat(), &config.root, &vars);
    let output = spawn.output(TIME_LIMIT, OUTSIDE_OUTPUT_LIMIT).await?;
    let state = match output.exit {
        Exit::Code(0) => {
            let block = block::of_text(&output.stdout).filter(|_| output.stdout.trim() != NO_MEMORY);
            return Ok(Recalled { block, ..Recalled::default() });
        }
        Exit::TimedOut(_) => HealthState::Slow,
        _ => HealthState::Failed,
    };
    Ok(Health::fault(state, format!("it {}", output.failure())).into())
}
