//! Keeps a task with its card when the card's id or board changes, and apart from a new card with its old id.
//!
//! On a folder board the id is a file's name. A card is recognised by the worker's reports on it, or while it is
//! claimed, by its title and stage.

use anyhow::Result;

use super::brief;
use crate::config::schema::Stage;
use crate::model::{Address, Phase, Task, new_id};
use crate::run::Context;
use crate::services::board::Card;
use crate::store::{runs, tasks};

/// The card of a claimed task that is no longer at its address.
pub async fn find_moved(context: &Context, task: &Task) -> Result<Option<Card>> {
    let tracker = context.tracker()?;
    let stage = match task.claim.as_ref().map(|claim| &claim.phase) {
        // A lease names the old id.
        _ if context.lease_backend.is_some() => return Ok(None),
        Some(Phase::Waiting { .. }) => Stage::Blocked,
        _ => Stage::InProgress,
    };
    let mut cards = match tracker.is_local() {
        true => tracker.cards_in(stage).await?.cards,
        false if tracker.key() == task.board => Vec::new(),
        false => Vec::from_iter(tracker.card(&task.id).await?),
    };
    cards.retain(|card| card.title == task.title && (card.id != task.id || tracker.key() != task.board));
    let mut unknown = Vec::new();
    for card in cards {
        let address = context.address(&card.id)?;
        unknown
            .extend(context.store().read(|db| tasks::get(db, &address))?.workspace.is_none().then_some(card));
    }
    Ok(unknown.pop().filter(|_| unknown.is_empty()))
}

/// Moves a claimed task to its card's new address, if it has one. The caller has reserved the task.
pub async fn follow(context: &Context, task: Task) -> Result<Task> {
    let tracker = context.tracker()?;
    let is_missing =
        tracker.key() != task.board || (tracker.is_local() && tracker.card(&task.id).await == Ok(None));
    let Some(card) = (if is_missing { find_moved(context, &task).await? } else { None }) else {
        return Ok(task);
    };
    tracing::info!("{} is now {}", task.label(), card.url);
    let to = context.address(&card.id)?;
    context
        .store()
        .write(|db| tasks::rename(db, &Task { url: card.url, ..tasks::get(db, &task.address())? }, &to))
}

/// Makes the stored task at the card's address be the one that the card belongs to.
pub async fn before_claim(context: &Context, card: &Card) -> Result<()> {
    let (store, tracker, address) = (context.store(), context.tracker()?, context.address(&card.id)?);
    if !tracker.is_local() {
        return Ok(());
    }
    let comments = tracker.comments(&card.id).await?;
    let last_run = comments
        .iter()
        .rev()
        .filter(|comment| comment.by_worker)
        .find_map(|note| note.id.strip_prefix("run:"));
    let reported = last_run
        .map(|id| store.read(|db| runs::get(db, id.trim_end_matches("-cancelled"))))
        .transpose()?
        .flatten();
    let owners = reported
        .iter()
        .filter(|run| run.org == address.org)
        .map(|run| store.read(|db| tasks::with_id(db, &run.org, &run.subject)));
    let owner =
        owners.collect::<Result<Vec<_>>>()?.into_iter().flatten().find(|task| task.workspace.is_some());
    let known = store.read(|db| tasks::get(db, &address))?;
    // A copy of a card that still exists is a new task.
    let moved = match owner {
        Some(_) if known.workspace.is_some() && reported.is_some_and(|run| run.subject == known.id) => {
            return Ok(());
        }
        Some(owner)
            if owner.claim.is_none()
                && (owner.board != address.board || tracker.card(&owner.id).await?.is_none()) =>
        {
            Some(owner)
        }
        _ => None,
    };
    let is_replaced = known.workspace.is_some()
        && known.claim.is_none()
        && (moved.is_some() || is_another_card(context, &known, card).await?);
    if !is_replaced && moved.is_none() {
        return Ok(());
    }
    store.write(|db| {
        if is_replaced {
            tasks::rename(
                db,
                &known,
                &Address { lane: format!("{}~{}", known.id, &new_id()[..4]), ..address.clone() },
            )?;
        }
        moved.iter().try_for_each(|task| tasks::rename(db, task, &address).map(drop))
    })
}

/// For a card that has none of the known task's reports.
async fn is_another_card(context: &Context, known: &Task, card: &Card) -> Result<bool> {
    let runs = context.store().read(|db| runs::of_session(db, &known.session_id))?;
    if runs.iter().all(|run| run.report.is_none()) || known.seen.body.is_empty() {
        return Ok(known.title != card.title);
    }
    let was_done = known.workspace.as_ref().is_some_and(|workspace| workspace.removed);
    Ok(was_done
        || known.seen.body
            != brief::fingerprint([&card.title, &context.tracker()?.body(&card.id).await?.text]))
}
