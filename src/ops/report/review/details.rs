//! What git says of a waiting card's work, and the whole list as `review` gives it.

use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::{StreamExt, stream};
use tempfile::TempPath;

use super::card::{ToReview, Waiting};
use super::{board, known};
use crate::base::text::words;
use crate::config::Config;
use crate::daemon::Settings;
use crate::model::Address;
use crate::run::Context;
use crate::store::{Store, tasks, unmerged};
use crate::work::task::{leaks, version};

const BOARD_TIMEOUT: Duration = Duration::from_secs(20);
const GIT_TIMEOUT: Duration = Duration::from_secs(60);
const EXAMINED_AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct Selection {
    /// Only this org's cards
    #[arg(long)]
    org: Option<String>,
    /// At most this many, those that need most care
    #[arg(long)]
    pub limit: Option<usize>,
}

/// A task's changes as they were put before a person.
pub struct Shown {
    pub patch: TempPath,
    /// For `Merging::accept_version`.
    pub version: String,
}

impl Selection {
    pub fn settings(config: &Config) -> Result<Settings> {
        Ok(Settings::new(config.clone(), Store::open_if_present(&config.state_dir)?))
    }

    /// `total` also counts the cards past the limit.
    pub async fn cards(&self, settings: &Settings) -> Result<ToReview> {
        let mut list = examined(&settings.chosen(self.org.as_deref())?).await?;
        list.cards.truncate(self.limit.unwrap_or(usize::MAX));
        Ok(list)
    }
}

/// The waiting cards of these orgs, after all three steps.
pub async fn examined(contexts: &[&Context]) -> Result<ToReview> {
    let ToReview { mut cards, problems, .. } =
        board::confirmed(contexts.iter().copied(), BOARD_TIMEOUT).await?;
    let all = stream::iter(&mut cards).for_each_concurrent(EXAMINED_AT_ONCE, |card| async move {
        if let Some(context) = contexts.iter().find(|context| context.org().name == card.org) {
            examine(context, card).await;
        }
    });
    all.await;
    Ok(ToReview::new(cards, problems))
}

/// Fills in the changes as they are now, and how they stand to the base. A failure goes into `problem`.
pub async fn examine(context: &Context, card: &mut Waiting) {
    let Some(workspace) = card.task.prepared_workspace().cloned() else { return };
    let asked = async {
        for id in workspace.stacked_on() {
            let blocker =
                context.store().read(|db| tasks::get(db, &Address { lane: id, ..card.task.address() }))?;
            // The removal of a Done card's workspace notes whether a branch has its work.
            let is_unmerged = !known::is_removed(&blocker)
                || context.store().read(unmerged::all)?.iter().any(|known| known.is_of(&blocker));
            card.lands_after.extend((is_unmerged && !blocker.is_merged).then_some(blocker.id));
        }
        let vars = context.config.child_vars(context.org())?;
        let work = workspace.current_work(&vars).await?;
        card.count(&work.changes().await?);
        let published: Vec<_> = card.pull_requests.iter().map(|pull| pull.repo.as_str()).collect();
        work.standing(&published).await
    };
    let late = |_| Err(anyhow!("git gave no answer in {}", words::duration(GIT_TIMEOUT)));
    match tokio::time::timeout(GIT_TIMEOUT, asked).await.unwrap_or_else(late) {
        Ok(standing) => (card.behind, card.conflicts) = (Some(standing.behind), Some(standing.conflicts)),
        Err(error) => card.problem = Some(format!("{error:#}")),
    }
}

/// `None` for a card without a worktree on this host.
pub async fn shown(context: &Context, card: &Waiting) -> Result<Option<Shown>> {
    let Some((workspace, run)) = card.task.prepared_workspace().zip(card.run.as_ref()) else {
        return Ok(None);
    };
    let vars = context.config.child_vars(context.org())?;
    leaks::learn(context, workspace).await;
    let work = workspace.current_work(&vars).await?;
    Ok(Some(Shown { version: version::of(run, &work), patch: work.patch().await? }))
}
