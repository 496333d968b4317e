//! Polls an org's followed pull requests. It runs beside the poll of its board, and needs no slot.

use anyhow::Result;

use super::decision::{self, News, Next};
use super::{news, record, reply};
use crate::base::clock::{self, Time};
use crate::config::follow::Follow;
use crate::config::schema::Stage;
use crate::model::{Run, Task};
use crate::run::Context;
use crate::run::admission::holds;
use crate::services::board::BoardError;
use crate::services::forge::{Forge, ForgeError};
use crate::store::{Db, facts, outbox, runs, tasks};

/// After so many tasks in a row without an answer, the forge counts as down until the next poll.
const FAILURES_IN_A_ROW: usize = 3;

#[derive(Default)]
pub struct ForgePoll {
    /// The tasks for which a round is due.
    pub rounds: Vec<Task>,
    /// One task's trouble does not stop the others.
    pub failures: Vec<anyhow::Error>,
}

pub async fn of_org(context: &Context) -> ForgePoll {
    let mut poll = ForgePoll::default();
    if let Err(error) = of_all_tasks(context, &mut poll).await {
        poll.failures.push(error);
    }
    poll
}

async fn of_all_tasks(context: &Context, poll: &mut ForgePoll) -> Result<()> {
    let Some(forge) = context.followed_forge.clone()? else { return Ok(()) };
    let (store, org, board) = (context.store(), &context.org().name, context.tracker()?.key());
    // Stored, so that neither a restart nor the next `once` asks too early.
    let limit = format!("forge_limited_until/{org}");
    let until: Option<Time> = store.read(|db| facts::get(db, &limit))?;
    if let Some(until) = until.filter(|until| context.now() < *until) {
        return Err(ForgeError::Limited(clock::between(context.now(), until)).into());
    }
    let mut unanswered = 0;
    for id in store.read(|db| tasks::ids_with_pull_requests(db, org, &board))? {
        let task = store.read(|db| tasks::get(db, &context.address(&id)?))?;
        let mut failures = Vec::new();
        match of_task(context, &*forge, &task, &mut failures).await {
            Ok(Some(_)) => poll.rounds.push(task.clone()),
            Ok(None) => {}
            // The board's poll reports a board that does not answer.
            Err(error) if error.is::<BoardError>() => {}
            Err(error) => failures.push(error),
        }
        let last = failures.last().and_then(|error| error.downcast_ref::<ForgeError>()).cloned();
        poll.failures.extend(failures.into_iter().map(|error| error.context(format!("task {id}"))));
        unanswered = match last {
            Some(ForgeError::Limited(wait)) => {
                return store.write(|db| facts::set(db, &limit, &clock::after(context.now(), wait)));
            }
            Some(ForgeError::Unavailable(_)) => unanswered + 1,
            _ => 0,
        };
        if unanswered == FAILURES_IN_A_ROW {
            break;
        }
    }
    Ok(())
}

/// Does all that needs no session, and returns the news for a round if one may start.
/// `failures` gets the trouble that does not keep the task from being followed.
pub(super) async fn of_task(
    context: &Context,
    forge: &dyn Forge,
    task: &Task,
    failures: &mut Vec<anyhow::Error>,
) -> Result<Option<Vec<News>>> {
    let (store, address) = (context.store(), task.address());
    // An issue is closed and loses its stage label at the merge, with or without `follow`.
    let ends_only = context.org().has_forge_tracker.then(Follow::ends_only);
    let Some(follow) = task.settings(context.org()).follow.as_ref().or(ends_only.as_ref()) else {
        return Ok(None);
    };
    let last = store.read(|db| runs::latest(db, &task.key()))?;
    if task.claim.is_some() || task.is_merged || last.as_ref().is_some_and(Run::is_after_pending) {
        return Ok(None);
    }
    match reply::send_queued(context, forge, &address).await {
        Err(error) if matches!(error.downcast_ref(), Some(ForgeError::Refused(_))) => failures.push(error),
        sent => sent?,
    }
    let mut found = news::read(context, forge, follow, task).await?;
    failures.extend(found.git_error.take());
    // A whole claim may have come and gone while the forge was read.
    if store.read(|db| runs::latest(db, &task.key()))? != last {
        return Ok(None);
    }
    if !found.ended.is_empty() || !found.ignored.is_empty() {
        store.write(|db| record::found(db, &address, &found, context.now()))?;
        context.outbox()?.flush_lane(&task.id, None).await?;
    }
    let Some(last) = last.filter(|last| decision::left_in(last) == Some(Stage::Review)) else {
        return Ok(None);
    };
    let next = decision::next(follow, task.following.rounds, found.news, context.now());
    if next == Next::Nothing
        || (next == Next::Capped && task.following.is_capped)
        || store.read(|db| must_wait(db, task, context.now()))?
        || !is_in_review(context, task).await?
    {
        return Ok(None);
    }
    match next {
        Next::Round(news) => Ok(Some(news)),
        _ => store.write(|db| record::capped(db, &address, &last, context.now())).map(|()| None),
    }
}

fn must_wait(db: &Db, task: &Task, now: Time) -> Result<bool> {
    Ok(task.refused.as_ref().is_some_and(|(until, _)| now < *until)
        || task.is_open()
        || outbox::next_in_lane(db, &task.org, &task.id)?.is_some()
        || holds::in_force(db, &task.org, &task.repos(), now)?.is_some())
}

async fn is_in_review(context: &Context, task: &Task) -> Result<bool> {
    Ok(context.tracker()?.card(&task.id).await?.is_some_and(|card| card.stage == Some(Stage::Review)))
}
