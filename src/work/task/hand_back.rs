//! From a run's ending to its outcome: looks at the journal and the card, and takes the lifecycle's step.

use anyhow::{Context as _, Result};

use super::lifecycle::{CardState, End, Event};
use super::{after, transition};
use crate::config::schema::Stage;
use crate::model::{Address, Ending, Run, Task, Used};
use crate::run::admission::breaker;
use crate::run::attention::questions;
use crate::run::{Context, journal};
use crate::services::board::BoardResult;
use crate::store::tasks;

pub async fn conclude(context: &Context, address: &Address, run: &mut Run) -> Result<Task> {
    let ending = run.ending.clone().context("the run has no ending")?;
    let task = context.store().read(|db| tasks::get(db, address))?;
    context.outbox()?.flush_lane(&task.id, None).await?;
    journal::look_for_own_entry(context, run).await?;
    let card = card_state(context, &task, run.holds_token).await.unwrap_or(CardState::Ours);

    if ending == Ending::Finished && !context.store().read(|db| questions::open_for(db, run))?.is_empty() {
        super::waiting::note_earlier_comments(context, address).await?;
    }

    let settings = task.settings(context.org());
    let used = Used {
        time: run.duration(context.now()),
        cost_usd: run.cost_usd().unwrap_or(0.0),
        prompted: run.prompted,
        worked: run.worked,
        ..Used::default()
    };
    let task = context.store().write(|db| {
        let mut flags = run.flags.clone();
        if ending == Ending::Finished {
            let is_the_checks =
                |path| run.check.as_ref().is_some_and(|check| check.left_behind.contains(path));
            let changed_nothing =
                run.changes.as_ref().is_some_and(|all| all.iter().all(|change| is_the_checks(&change.path)));
            flags.extend(
                (changed_nothing && !run.denials.is_empty())
                    .then(|| "Tools were denied, and nothing changed.".into()),
            );
            flags.extend(journal::shortfall(db, &task.session_id)?);
        }
        let in_outage = breaker::follow(db, run, context.now())?;
        let at = run.ended_at.unwrap_or(context.now());
        let end = End {
            ending,
            at,
            used,
            flags,
            questions: questions::open_for(db, run)?,
            card,
            attempts: settings.attempts,
            backoff: settings.backoff,
            in_outage,
        };
        let task = transition::apply(db, address, Event::Ended(end), Some(run), context.now())?;
        super::facts::owe(db, context, &task, run)?;
        after::owe(db, context, &task, run).map(|()| task)
    })?;
    run.log_outcome();
    Ok(task)
}

/// Only a session that holds the token can have made a move under the integration's name.
pub async fn card_state(context: &Context, task: &Task, holds_token: bool) -> BoardResult<CardState> {
    let board = context.tracker().map_err(crate::services::board::BoardError::Schema)?;
    if board.key() != task.board {
        return Ok(CardState::MovedByPerson);
    }
    let tenure = super::leasing::renew(context, &task.id).await;
    if tenure.map_err(|error| crate::services::board::BoardError::Unavailable(format!("{error:#}")))?
        == crate::services::lease::LeaseState::Lost
    {
        return Ok(CardState::TakenOver);
    }
    Ok(match board.card(&task.id).await? {
        Some(card) if card.stage == Some(Stage::InProgress) => CardState::Ours,
        Some(card) if holds_token && board.is_own_edit(&card).await? => CardState::MovedBySession(card.stage),
        _ => CardState::MovedByPerson,
    })
}
