//! One `gc` pass over the orgs.

use std::collections::HashSet;
use std::fs::File;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};

use super::work::TaskFiles;
use super::{Item, State, expiry};
use crate::base::blocking;
use crate::base::clock;
use crate::model::Run;
use crate::run::Context;
use crate::services::workspace::{self, file_lock};
use crate::store::folder::StateFolder;
use crate::store::unmerged::{self, Unmerged};
use crate::store::{outbox, tasks};

/// How far the board's clock may be from ours.
const CLOCK_SLACK: Duration = Duration::from_secs(86_400);
/// How many Done cards that are not merged get another look without being asked.
const JUDGED_IN_ROUTINE: usize = 20;
const LOCK_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq)]
pub enum Depth<'a> {
    /// Only boards that need no API call.
    Poll,
    /// Frees everything that can go without losing work.
    Routine,
    /// As `Routine`, and lists the work that is left.
    List,
    /// Removes the work of Done cards.
    Discard,
    /// Removes the work of this run's task, whatever its card says.
    DiscardTask(&'a Run),
}

#[derive(Default)]
pub struct Report {
    pub items: Vec<Item>,
    /// One task's or org's trouble does not stop the others.
    pub failures: Vec<String>,
}

pub async fn collect(contexts: &[Context], depth: Depth<'_>) -> Result<Report> {
    let mut report = Report::default();
    let Some(first) = contexts.first() else { return Ok(report) };
    let (store, state_dir) = (first.store().clone(), first.config.state_dir.clone());
    let is_asked = !matches!(depth, Depth::Poll | Depth::Routine);
    let Some(_lock) = lock(first, is_asked).await? else { return Ok(report) };
    if depth != Depth::Poll {
        let (before, runs) =
            (clock::before(first.now(), first.config.disk.keep_runs), state_dir.join("runs"));
        let bytes = blocking::try_run(move || {
            store.examine().and_then(|()| expiry::expire(&store, &state_dir, before))
        })
        .await??;
        report.items.extend((bytes > 0).then(|| Item::new(State::Freed, "run_files", None, &runs, bytes)));
    }
    for context in contexts {
        if let Err(error) = collect_org(context, depth, is_asked, &mut report).await {
            report.failures.push(format!("{}: {error:#}", context.org().name));
        }
    }
    let unmerged = first.store().read(unmerged::all)?;
    for item in &mut report.items {
        let is_its = |known: &Unmerged| {
            item.org.as_ref() == Some(&known.org) && item.task_id.as_ref() == Some(&known.task_id)
        };
        item.not_merged = unmerged.iter().any(is_its);
    }
    Ok(report)
}

async fn collect_org(context: &Context, depth: Depth<'_>, is_asked: bool, report: &mut Report) -> Result<()> {
    let org = &context.org().name;
    if let Depth::DiscardTask(run) = depth {
        if run.org == *org {
            let work = TaskFiles::found(context, |db| tasks::unclaimed(db, org))?
                .into_iter()
                .find(|work| work.task.id == run.subject);
            let mut work =
                work.with_context(|| format!("`{}` is claimed, or has no workspace", run.subject))?;
            report.items.extend(work.discard().await?);
        }
        return Ok(());
    }
    if !is_asked {
        // The poll reports bad bindings, and a board that has writes waiting may be down.
        let is_wanted = context.tracker().is_ok_and(|board| depth == Depth::Routine || board.is_local());
        if !is_wanted || !context.store().read(|db| outbox::pending(db, org))?.is_empty() {
            return Ok(());
        }
    }
    let folder = context.config.workspaces_dir.join(org);
    if depth != Depth::Poll
        && let Err(error) = blocking::try_run(move || workspace::empty_bin(&folder)).await?
    {
        report.failures.push(format!("{error:#}"));
    }
    if depth != Depth::Poll {
        super::unmerged::judge_again(context, if is_asked { usize::MAX } else { JUDGED_IN_ROUTINE }).await?;
    }
    let mut all = match depth {
        Depth::Poll => TaskFiles::done_with_worktree(context).await.context("cannot find the Done cards")?,
        Depth::Routine => TaskFiles::found(context, |db| tasks::with_worktree(db, org))?,
        _ => TaskFiles::found(context, |db| tasks::unclaimed(db, org))?,
    };
    all.retain(|work| depth != Depth::Poll || work.is_worth_a_try());
    let done = done_cards(context, &all).await.unwrap_or_else(|error| {
        report.failures.push(format!("{org}: cannot find the Done cards: {error:#}"));
        HashSet::new()
    });
    for mut work in all {
        let is_done = work.workspace.removed || done.contains(&work.task.id);
        if let Err(error) = collect_task(&mut work, depth, is_done, &mut report.items).await {
            report.failures.push(format!("{org}: task {}: {error:#}", work.task.id));
        }
    }
    Ok(())
}

async fn collect_task(
    work: &mut TaskFiles<'_>,
    depth: Depth<'_>,
    is_done: bool,
    items: &mut Vec<Item>,
) -> Result<()> {
    if depth == Depth::Discard {
        let left = work.items(State::Open).await?;
        let goes = is_done && !left.is_empty() && work.is_done(true).await?;
        items.extend(if goes { work.discard().await? } else { left });
        return Ok(());
    }
    if is_done && work.workspace.has_worktree() {
        items.extend(work.save_and_remove().await?);
    }
    if depth == Depth::List {
        items.extend(work.items(if is_done { State::Discardable } else { State::Open }).await?);
    }
    Ok(())
}

/// One query, and none if no task could be in its answer.
async fn done_cards(context: &Context, all: &[TaskFiles<'_>]) -> Result<HashSet<String>> {
    let board = context.tracker()?;
    let key = board.key();
    let waiting = || all.iter().filter(|work| !work.workspace.removed && work.task.board == key);
    let Some(oldest) = waiting().filter_map(TaskFiles::last_start).min() else { return Ok(HashSet::new()) };
    let done: HashSet<_> = board.done_since(clock::before(oldest, CLOCK_SLACK)).await?.into_iter().collect();
    Ok(waiting().map(|work| work.task.id.clone()).filter(|id| done.contains(id)).collect())
}

/// `None` if another process has the lock and `waits` is false.
async fn lock(context: &Context, waits: bool) -> Result<Option<File>> {
    let path = StateFolder(&context.config.state_dir).gc_lock();
    let file = File::options().create(true).append(true).open(&path);
    let file = file.with_context(|| format!("cannot open {}", path.display()))?;
    let is_taken = file_lock::take(&file, if waits { LOCK_TIMEOUT } else { Duration::ZERO }, || {}).await?;
    ensure!(is_taken || !waits, "another process is still freeing space; try again later");
    Ok(is_taken.then_some(file))
}
