//! The waiting cards as the store knows them: what the board last said, and what the worker has done since.

use std::collections::BTreeSet;

use anyhow::Result;

use super::card::{Pull, ToReview, Waiting};
use crate::base::clock::Time;
use crate::base::sort;
use crate::base::text::{cut, secrets};
use crate::config::Config;
use crate::config::schema::Stage;
use crate::model::{Address, Kind, Outcome, Run, RunKey, Task};
use crate::store::review::{self, Move, SeenCard, Snapshot};
use crate::store::{Db, costs, runs, tasks};

/// It asks neither a board nor git. The counts of files and lines are those of each task's latest run.
pub fn known(config: &Config, db: &Db) -> Result<ToReview> {
    let mut cards = Vec::new();
    for org in &config.orgs {
        cards.extend(of_org(db, &org.name, &review::get(db, &org.name)?)?);
    }
    Ok(ToReview::new(cards, Vec::new()))
}

pub(super) fn of_org(db: &Db, org: &str, snapshot: &Snapshot) -> Result<Vec<Waiting>> {
    let (moves, boards) = (review::moves(db, org)?, review::boards(db, org)?);
    let mut ids: BTreeSet<_> = sort::collect(review::candidates(db, org, snapshot.at)?);
    ids.extend(snapshot.cards.keys().cloned());
    let mut cards = Vec::new();
    for id in ids {
        let (seen, run) = (snapshot.cards.get(&id), runs::latest(db, &RunKey::new(org, Kind::Task, &id))?);
        let on = |board: &String| {
            tasks::get(db, &Address { org: org.into(), board: board.clone(), lane: id.clone() })
        };
        let mut task = on(&snapshot.board)?;
        if seen.is_none() {
            let all = boards.iter().map(on).collect::<Result<Vec<_>>>()?;
            let session = run.as_ref().and_then(|run| run.session_id.as_ref());
            let own = all
                .into_iter()
                .max_by_key(|task| (Some(&task.session_id) == session, task.workspace.is_some()));
            task = own.unwrap_or(task);
        }
        if waits(&task, run.as_ref(), moves.get(&id), seen, snapshot.at) {
            cards.push(waiting(db, task, run, seen)?);
        }
    }
    Ok(cards)
}

/// With its task and its latest run read anew. `None` once it is claimed or merged.
pub(super) fn again(db: &Db, listed: &Waiting) -> Result<Option<Waiting>> {
    let task = tasks::get(db, &listed.task.address())?;
    if task.claim.is_some() || task.is_merged {
        return Ok(None);
    }
    let seen = SeenCard { title: listed.title.clone(), url: listed.url.clone(), was_removed: false };
    let run = runs::latest(db, &task.key())?;
    waiting(db, task, run, Some(&seen)).map(Some)
}

pub(super) fn is_waiting_stage(stage: Stage) -> bool {
    matches!(stage, Stage::Review | Stage::Blocked)
}

pub(super) fn is_removed(task: &Task) -> bool {
    task.workspace.as_ref().is_some_and(|workspace| workspace.removed)
}

/// The latest news decides: a status write, the end of a run, or the look at the board.
fn waits(
    task: &Task,
    run: Option<&Run>,
    moved: Option<&Move>,
    seen: Option<&SeenCard>,
    seen_at: Time,
) -> bool {
    // A claim that waits for an answer is among the open requests.
    if task.claim.is_some()
        || task.is_merged
        || (is_removed(task) && !seen.is_some_and(|seen| seen.was_removed))
    {
        return false;
    }
    let by_run = run.and_then(|run| {
        Some((run.ended_at?, matches!(run.outcome?, Outcome::Done | Outcome::Flagged | Outcome::Failed)))
    });
    let by_move = moved.map(|moved| (moved.at, is_waiting_stage(moved.to)));
    let news = [Some((seen_at, seen.is_some())), by_run, by_move];
    news.into_iter().flatten().max_by_key(|(at, _)| *at).is_some_and(|(_, waits)| waits)
}

fn waiting(db: &Db, task: Task, run: Option<Run>, seen: Option<&SeenCard>) -> Result<Waiting> {
    let (org, id) = (&task.org, &task.id);
    let (title, url) = match (seen, &run) {
        (Some(seen), _) => (&seen.title, seen.url.clone()),
        (None, Some(run)) => (&run.title, run.url.clone().unwrap_or_default()),
        (None, None) => (&task.title, task.url.clone()),
    };
    let pulls = task.pull_requests.iter().map(|pull| Pull {
        repo: pull.repo.clone(),
        number: pull.number,
        url: pull.url.clone(),
    });
    let mut card = Waiting {
        org: org.clone(),
        task_id: id.clone(),
        short_id: runs::short_name(db, org, id)?,
        title: cut::line(&secrets::mask(title), 200),
        url,
        pull_requests: pulls.collect(),
        cost_usd: costs::of_task(db, org, id)?,
        unpriced_runs: review::unpriced_runs(db, org, id)?,
        ..Waiting::default()
    };
    if let Some(run) = &run {
        (card.run_id, card.outcome, card.ended_at) = (Some(run.id.clone()), run.outcome, run.ended_at);
        (card.reason, card.caveats) = (run.reason.clone(), run.caveats());
        card.check = run.check.as_ref().map(|check| check.result);
        run.changes.iter().for_each(|changes| card.count(changes));
    }
    Ok(Waiting { task, run, ..card })
}
