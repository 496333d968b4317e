//! Gathers the overview, and asks the boards itself when no daemon does.

use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::future::join_all;

use super::sections;
use crate::base::text::words;
use crate::config::Config;
use crate::daemon::{Code, Settings, control};
use crate::ops::report::{self, OrgState};
use crate::run::Context;
use crate::store::Store;
use crate::store::holder::State;
use crate::ui::terminal;
use crate::work::task::backlog::{Backlog, MOST_CARDS};
use crate::work::task::queue;

const BOARD_TIMEOUT: Duration = Duration::from_secs(4);
/// Examining a card can cost requests, and a burst has only so many.
const EXAMINED_ON_A_REMOTE_BOARD: usize = 10;

#[derive(clap::Args)]
pub struct Options {
    /// Show up to 100 of each list, and cut no line
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(config: Config, options: &Options) -> Result<Code> {
    if options.json {
        terminal::json(&json(&config).await?)?;
    } else {
        let (overview, is_served) = gather(&config).await?;
        terminal::line(&sections::render(&overview, config.timezone, options.all));
        let link = crate::ui::web::token::link(&config).filter(|_| is_served);
        link.iter().for_each(|link| terminal::line(&format!("Dashboard  {link}")));
    }
    Ok(Code::Fine)
}

pub async fn json(config: &Config) -> Result<serde_json::Value> {
    let mut shown = serde_json::to_value(gather(config).await?.0)?;
    shown["dashboard"] = config.dashboard.as_ref().map(|dashboard| dashboard.url()).into();
    Ok(shown)
}

/// The flag says that the dashboard is being served.
async fn gather(config: &Config) -> Result<(report::Overview, bool)> {
    let store = Store::open_if_present(&config.state_dir)?;
    let mut overview = report::gather(config, &store, chrono::Utc::now())?;
    if overview.worker.state == State::Running && !control::answers(&config.state_dir).await {
        overview.worker.state = State::Silent;
    }
    let worker = overview.worker.state;
    // Whatever else has the port must not be handed the token.
    let is_served = worker == State::Running
        && store.read(|db| crate::store::requests::open_in(db, "dashboard"))?.is_empty();
    if worker != State::Running {
        let settings = Settings::new(config.clone(), store);
        let orgs = settings.contexts.iter().zip(&mut overview.orgs);
        join_all(orgs.map(|(context, org)| renew_queue(context, org, worker))).await;
    }
    Ok((overview, is_served))
}

/// The stored queue stays if the board gives no answer.
async fn renew_queue(context: &Context, org: &mut OrgState, worker: State) {
    let renewed = ask_board(context).await.and_then(|backlog| {
        let held = org.held.as_ref();
        context.store().read(|db| report::queue::of_org(db, &org.name, backlog, held, worker, context.now()))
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
