//! Files a person's task. It goes through the outbox, which only the holder of the state folder may send.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::{context, steering};
use crate::config::{Config, Org, Usage, link};
use crate::daemon::control::{self, Command};
use crate::daemon::lock::Lock;
use crate::model::{EntryLink, Kind, Proposal, WriteResult, new_id};
use crate::run::Context;
use crate::store::{Store, entries, outbox, runs};
use crate::work::filing;
pub use crate::work::filing::NewTask;
use crate::work::tools::propose;

const SENDING_TIMEOUT: Duration = Duration::from_secs(20);
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// Users' scripts rely on these JSON keys.
#[derive(Debug, Serialize)]
pub struct Filed {
    /// `None` while it is queued.
    pub task_id: Option<String>,
    pub url: Option<String>,
    pub org: String,
    pub title: String,
    pub ready: bool,
    /// The board has not confirmed it. The worker's next poll sends it, or finds it there.
    pub queued: bool,
    /// Why it is queued.
    pub error: Option<String>,
}

enum Sent {
    OnBoard(EntryLink),
    /// With the last try's error.
    Queued(Option<String>),
}

/// A blocker may also be given as a link, a file, one of its runs or `last`.
pub async fn add(config: &Arc<Config>, org: &Org, mut task: NewTask) -> Result<Filed> {
    steering::refuse_sessions("add")?;
    if task.repos.is_empty() && task.project.is_none() {
        bail!(Usage("the task needs a repository or a project; name one".into()));
    }
    let context = context::open(Store::open(&config.state_dir)?, config, org);
    for typed in task.blocked_by.iter_mut().take(filing::MOST_BLOCKERS) {
        *typed = card_id(&context, typed).await?;
    }
    let card = filing::prepare(&context, &task, format!("{}{}", Proposal::ADDED, new_id())).await?;
    let title = card.title.clone();
    let (lane, write) = filing::enqueue(&context, card)?;
    let (link, error) = match send(&context, lane, write).await? {
        Sent::OnBoard(link) => (Some(link), None),
        Sent::Queued(error) => (None, error),
    };
    let (queued, org) = (link.is_none(), org.name.clone());
    let (task_id, url) = link.map(|link| (link.id, link.url)).unzip();
    Ok(Filed { task_id, url, org, title, ready: task.is_ready, queued, error })
}

/// Files a proposal from outside of any run, and says what became of it.
pub async fn propose(config: &Arc<Config>, org: &Org, arguments: &Value) -> Result<String> {
    let context = context::open(Store::open(&config.state_dir)?, config, org);
    let (lane, write) = propose::enqueue(&context, None, arguments).await?;
    Ok(match send(&context, lane, write).await? {
        Sent::OnBoard(link) => {
            format!("It is on the board as {}. Only a person can set it to Ready.", link.id)
        }
        Sent::Queued(error) => format!(
            "It is queued, and the worker's next poll sends it; do not call again.{}",
            error.map(|error| format!(" The last try: {error}")).unwrap_or_default()
        ),
    })
}

/// A card's own id wins over a run whose id starts alike.
async fn card_id(context: &Context, typed: &str) -> Result<String> {
    let id = link::task_id(typed);
    let run = context.store().read(|db| runs::find(db, typed)).ok();
    match run.filter(|run| run.kind == Kind::Task && run.org == context.org().name && run.subject != id) {
        Some(run) if context.tracker()?.card(&id).await?.is_none() => Ok(run.subject),
        _ => Ok(id),
    }
}

/// Has a queued card sent, and waits a while for the board. Fails if the board refuses it.
async fn send(context: &Context, lane: String, write: i64) -> Result<Sent> {
    // Spawned, so that a write is never dropped halfway.
    let _ = timeout(SENDING_TIMEOUT, tokio::spawn(drain(context.clone(), lane.clone()))).await;
    let (item, link) = context
        .store()
        .read(|db| Ok((outbox::item(db, write)?, entries::get(db, &context.org().name, &lane)?)))?;
    match (item.map_or((Some(WriteResult::Landed), None), |item| (item.result, item.error)), link) {
        ((Some(WriteResult::Landed), _), Some(link)) => Ok(Sent::OnBoard(link)),
        ((None, error), _) => Ok(Sent::Queued(error)),
        ((_, error), _) => {
            bail!("the board refused it; see `agent-worker outbox`: {}", error.unwrap_or_default())
        }
    }
}

async fn drain(context: Context, lane: String) -> Result<()> {
    let state_dir = &context.config.state_dir;
    let command = Command::Send { org: context.org().name.clone(), task: lane.clone() };
    // A daemon queries the board after `Send`, so it notices a Ready card at once.
    // A holder that does not listen is another short command, which will let go.
    for _ in 0..SENDING_TIMEOUT.as_millis() / CHECK_INTERVAL.as_millis() {
        if let Some(Ok(_)) = control::ask(state_dir, &command).await {
            break;
        }
        if let Some(_lock) = Lock::try_take(state_dir)? {
            return context.outbox()?.drain_lane(&lane, None).await.map(drop);
        }
        sleep(CHECK_INTERVAL).await;
    }
    Ok(())
}
