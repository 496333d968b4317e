//! The report behind `status`. When no daemon polls the boards, it reads their queues itself.

use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::future::join_all;

use super::{OrgState, Overview, review};
use crate::base::text::words;
use crate::config::Config;
use crate::config::schema::{ClaimMode, Schema};
use crate::daemon::{Settings, control};
use crate::run::Context;
use crate::store::Store;
use crate::store::holder::State;
use crate::work::task::backlog::Backlog;
use crate::work::task::queue;

/// Of each org's queue. The rest are counted.
const MOST_CARDS: usize = 100;
const BOARD_TIMEOUT: Duration = Duration::from_secs(4);
/// Examining a card can take several requests, and the board limits their rate.
const EXAMINED_ON_A_REMOTE_BOARD: usize = 10;

pub async fn json(config: &Config) -> Result<serde_json::Value> {
    let mut shown = serde_json::to_value(gather(config).await?.0)?;
    shown["dashboard"] = config.dashboard.as_ref().map(|dashboard| dashboard.url()).into();
    Ok(shown)
}

/// Returns the overview, and whether the daemon is serving the dashboard.
pub async fn gather(config: &Config) -> Result<(Overview, bool)> {
    let store = Store::open_if_present(&config.state_dir)?;
    let mut overview = super::gather(config, &store, chrono::Utc::now())?;
    if overview.worker.state == State::Running && !control::answers(&config.state_dir).await {
        overview.worker.state = State::Silent;
    }
    let worker = overview.worker.state;
    // If another program has the port, the link would send it the token.
    let is_served = worker == State::Running
        && store.read(|db| crate::store::requests::open_in(db, "dashboard"))?.is_empty();
    // A daemon knows of every card that it hands back, but not when a person moves one on.
    if worker != State::Running || overview.to_review.total > 0 || is_shared(config) {
        let settings = Settings::new(config.clone(), store);
        let orgs = settings.contexts.iter().zip(&mut overview.orgs).filter(|_| worker != State::Running);
        let queues = join_all(orgs.map(|(context, org)| renew_queue(context, org, worker)));
        overview.to_review = tokio::join!(queues, review::confirmed(&settings.contexts, BOARD_TIMEOUT)).1?;
    }
    overview.orgs.iter_mut().for_each(|org| org.queue.cards.truncate(MOST_CARDS));
    Ok((overview, is_served))
}

/// Whether other hosts hand cards back too.
fn is_shared(config: &Config) -> bool {
    config
        .orgs
        .iter()
        .any(|org| Schema::load(&org.schema_file()).is_ok_and(|schema| schema.claim != ClaimMode::Solo))
}

/// The stored queue stays if the board gives no answer.
async fn renew_queue(context: &Context, org: &mut OrgState, worker: State) {
    let renewed = ask_board(context).await.and_then(|backlog| {
        let held = org.held.as_ref();
        context.store().read(|db| super::queue::of_org(db, &org.name, backlog, held, worker, context.now()))
    });
    match renewed {
        Ok(queue) => org.queue = queue,
        Err(error) => org.queue.error = Some(format!("{error:#}")),
    }
}

async fn ask_board(context: &Context) -> Result<Backlog> {
    let deadline = tokio::time::Instant::now() + BOARD_TIMEOUT;
    let listing = tokio::time::timeout_at(deadline, queue::candidates(context)).await;
    let cards = listing.map_err(|_| anyhow!("no answer in {}", words::duration(BOARD_TIMEOUT)))??.cards;
    let mut rest = queue::RemainingCards::of(cards);
    let effort = if context.tracker()?.is_local() { MOST_CARDS } else { EXAMINED_ON_A_REMOTE_BOARD };
    let fresh = || Backlog { as_of: Some(context.now()), ..Backlog::default() };
    let mut backlog = fresh();
    if tokio::time::timeout_at(deadline, backlog.survey(context, &mut rest, effort)).await.is_err() {
        backlog = fresh();
        backlog.survey(context, &mut rest, 0).await;
    }
    Ok(backlog)
}
