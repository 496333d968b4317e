//! Finds out whether a claimed card is still this worker's.

use std::convert::Infallible;

use super::identity;
use super::lifecycle::CardState;
use crate::config::schema::Stage;
use crate::model::{Stop, Task};
use crate::run::{Context, RunHandle};
use crate::services::board::{BoardError, BoardResult};
use crate::services::lease::LeaseState;

/// Only a session that holds the token can have made a move under the integration's name.
pub async fn read(context: &Context, task: &Task, holds_token: bool) -> BoardResult<CardState> {
    let board = context.tracker().map_err(BoardError::Schema)?;
    let when_gone = async || match identity::find_moved(context, task).await {
        Ok(Some(_)) => Ok(CardState::Renamed),
        Ok(None) => Ok(CardState::MovedByPerson),
        Err(error) => Err(BoardError::Unavailable(format!("{error:#}"))),
    };
    if board.key() != task.board {
        return when_gone().await;
    }
    let lease = super::leasing::renew(context, &task.id).await;
    if lease.map_err(|error| BoardError::Unavailable(format!("{error:#}")))? == LeaseState::Lost {
        return Ok(CardState::TakenOver);
    }
    Ok(match board.card(&task.id).await?.map(|card| card.with_claim_of(task)) {
        None => when_gone().await?,
        Some(card) if card.stage == Some(Stage::InProgress) => CardState::Ours,
        Some(card) if holds_token && board.is_own_edit(&card).await? => CardState::MovedBySession(card.stage),
        _ => CardState::MovedByPerson,
    })
}

/// Stops the run within a poll when a person moves or trashes its card, or another host takes it.
pub async fn watch(context: &Context, handle: &RunHandle, task: &Task, holds_token: bool) -> Infallible {
    loop {
        tokio::time::sleep(context.config.poll).await;
        handle.stop(match read(context, task, holds_token).await {
            Ok(CardState::MovedByPerson | CardState::Renamed) => Stop::CardMoved,
            Ok(CardState::TakenOver) => Stop::LeaseLost,
            _ => continue,
        });
        return std::future::pending().await;
    }
}
