//! Files a person's task. It goes through the outbox, which only the holder of the state folder may send.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde::Serialize;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::{context, steering};
use crate::base::text::cut;
use crate::config::schema::Stage;
use crate::config::{Config, Org, Usage, link};
use crate::daemon::control::{self, Command};
use crate::daemon::lock::Lock;
use crate::model::{EntryLink, Kind, Proposal, RunKey, Write, new_id};
use crate::run::Context;
use crate::store::{Db, Store, entries, outbox, runs};
pub use crate::work::filing::NewTask;
use crate::work::filing::{self, Delivery};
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
pub async fn add(config: &Arc<Config>, org: &Org, task: NewTask) -> Result<Filed> {
    add_once(config, org, task, &new_id()).await
}

/// `key` is twelve hex digits. A second call with it files nothing, and reports the first one's card.
pub async fn add_once(config: &Arc<Config>, org: &Org, mut task: NewTask, key: &str) -> Result<Filed> {
    steering::refuse_sessions("add")?;
    if task.repos.is_empty() && task.project.is_none() {
        bail!(Usage("the task needs a repository or a project; name one".into()));
    }
    let context = context::open(Store::open(&config.state_dir)?, config, org);
    for typed in task.blocked_by.iter_mut().take(filing::MOST_BLOCKERS) {
        *typed = card_id(&context, typed).await?;
    }
    let lane = token(key);
    let sent = match context
        .store()
        .read(|db| Ok((entries::get(db, &org.name, &lane)?, outbox::of_lane(db, &org.name, &lane)?.pop())))?
    {
        (Some(link), _) => Sent::OnBoard(link),
        (None, Some(write)) => send(&context, lane, write.id).await?,
        (None, None) => {
            let (lane, write) = filing::enqueue(&context, filing::prepare(&context, &task, lane).await?)?;
            send(&context, lane, write).await?
        }
    };
    let title = cut::line(&task.title, filing::TITLE_LIMIT);
    let (link, error) = match sent {
        Sent::OnBoard(link) => (Some(link), None),
        Sent::Queued(error) => (None, error),
    };
    let (queued, org) = (link.is_none(), org.name.clone());
    let (task_id, url) = link.map(|link| (link.id, link.url)).unzip();
    Ok(Filed { task_id, url, org, title, ready: task.is_ready, queued, error })
}

fn token(key: &str) -> String {
    format!("{}{key}", Proposal::ADDED)
}

/// Whether `add_once` has had this key for the org.
pub fn is_added(db: &Db, org: &str, key: &str) -> Result<bool> {
    Ok(entries::get(db, org, &token(key))?.is_some() || !outbox::of_lane(db, org, &token(key))?.is_empty())
}

/// Whether the card that `add_once` filed under `key` has had a run.
pub fn has_started(db: &Db, org: &str, key: &str) -> Result<bool> {
    let Some(card) = entries::get(db, org, &token(key))? else { return Ok(false) };
    let Some(run) = runs::latest(db, &RunKey::new(org, Kind::Task, &card.id))? else { return Ok(false) };
    Ok(outbox::of_lane(db, org, &token(key))?.iter().all(|filing| filing.queued_at <= run.started_at))
}

/// What became of the release of an added card.
pub enum Released {
    Ready,
    /// The move is in the outbox.
    Queued,
    /// A person has moved the card since it was filed, and it keeps that status.
    Moved,
    /// An earlier call has released it.
    Earlier,
    /// The card itself is not on the board yet.
    NotFiled,
}

/// Moves the card that `add_once` filed under `key` from unreleased to Ready. A second call moves nothing.
pub async fn release_added(config: &Arc<Config>, org: &Org, key: &str) -> Result<Released> {
    let context = context::open(Store::open(&config.state_dir)?, config, org);
    let store = context.store();
    let Some(card) = store.read(|db| entries::get(db, &org.name, &token(key)))? else {
        return Ok(Released::NotFiled);
    };
    let (address, release) =
        (context.address(&card.id)?, Write::Move { expect: Stage::Unreleased, to: Stage::Ready });
    let (write, is_new) = store.write(|db| {
        // On a folder board, an earlier card may have had the same id.
        let filing = outbox::of_lane(db, &org.name, &token(key))?.pop().map_or(0, |item| item.id);
        let mut writes = outbox::of_lane(db, &org.name, &card.id)?.into_iter();
        match writes.find(|item| item.id > filing && item.write == release) {
            Some(earlier) => Ok((earlier.id, false)),
            None => Ok((outbox::push(db, &address, release, context.now())?, true)),
        }
    })?;
    drain_for_a_while(&context, &card.id).await;
    match store.read(|db| filing::delivery(db, write))? {
        Delivery::Landed => Ok(if is_new { Released::Ready } else { Released::Earlier }),
        Delivery::Dropped => Ok(Released::Moved),
        Delivery::Queued(_) => Ok(Released::Queued),
        Delivery::Refused(cause) => Err(refusal(&cause)),
    }
}

fn refusal(cause: &str) -> anyhow::Error {
    anyhow!("the board refused it; see `agent-worker outbox`: {cause}")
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
    drain_for_a_while(context, &lane).await;
    let read = |db: &Db| Ok((filing::delivery(db, write)?, entries::get(db, &context.org().name, &lane)?));
    match context.store().read(read)? {
        (Delivery::Landed, Some(link)) => Ok(Sent::OnBoard(link)),
        (Delivery::Queued(error), _) => Ok(Sent::Queued(error)),
        (Delivery::Refused(cause), _) => Err(refusal(&cause)),
        (Delivery::Landed | Delivery::Dropped, _) => Err(refusal("it was given up")),
    }
}

async fn drain_for_a_while(context: &Context, lane: &str) {
    // Spawned, so that a write is never dropped halfway.
    let _ = timeout(SENDING_TIMEOUT, tokio::spawn(drain(context.clone(), lane.into()))).await;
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
