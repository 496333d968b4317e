//! Asks the boards which cards wait, with one query for each of the two stages.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::future::join_all;

use super::card::{ToReview, Waiting};
use super::known::{self, is_removed, is_waiting_stage};
use crate::base::clock;
use crate::base::text::{cut, secrets, words};
use crate::config::schema::Stage;
use crate::run::Context;
use crate::services::board::Card;
use crate::store::review::{self, SeenCard, Snapshot};
use crate::store::{outbox, runs, tasks};

/// So many cards are read one by one, where a query contradicts a write that it may lag behind.
const MOST_READS: usize = 20;

/// An org whose board gives no answer within `limit` has its known cards, and a line in `problems`.
/// What the boards say is stored for `known`.
pub async fn confirmed<'a>(
    contexts: impl IntoIterator<Item = &'a Context>,
    limit: Duration,
) -> Result<ToReview> {
    let (mut cards, mut problems) = (Vec::new(), Vec::new());
    for found in join_all(contexts.into_iter().map(|context| of_org(context, limit))).await {
        let found = found?;
        cards.extend(found.0);
        problems.extend(found.1);
    }
    Ok(ToReview::new(cards, problems))
}

/// One listed card as it is now, for one request. `None` if it no longer waits. Without an answer, the store decides.
pub async fn again(context: &Context, listed: &Waiting, limit: Duration) -> Result<Option<Waiting>> {
    let (org, id) = (&listed.org, &listed.task_id);
    let read = async { anyhow::Ok(context.tracker()?.card(id).await?) };
    if let Ok(Ok(card)) = tokio::time::timeout(limit, read).await
        && !card.and_then(|card| card.stage).is_some_and(is_waiting_stage)
        && !context.store().read(|db| outbox::has_pending_move(db, org, id))?
    {
        return Ok(None);
    }
    context.store().read(|db| known::again(db, listed))
}

async fn of_org(context: &Context, limit: Duration) -> Result<(Vec<Waiting>, Vec<String>)> {
    let (store, org) = (context.store(), &context.org().name);
    let asked = tokio::time::timeout(limit, ask(context)).await;
    let stored = store.read(|db| review::get(db, org))?;
    let known = store.read(|db| known::of_org(db, org, &stored))?;
    let (found, problems) =
        match asked.unwrap_or_else(|_| Err(anyhow!("no answer in {}", words::duration(limit)))) {
            Ok(found) => found,
            Err(error) => {
                let problem = format!(
                    "{org}: the board cannot be read, so these are the cards last known to wait: {error:#}"
                );
                return Ok((known, vec![problem]));
            }
        };
    let mut cards = store.read(|db| known::of_org(db, org, &found))?;
    cards.iter_mut().for_each(|card| card.confirmed = true);
    let is_news = found.cards != stored.cards
        || !cards.iter().map(|card| &card.task_id).eq(known.iter().map(|card| &card.task_id));
    if is_news && let Err(error) = store.write(|db| review::set(db, org, &found)) {
        tracing::debug!("the cards to review are not stored: {error:#}");
    }
    Ok((cards, problems))
}

/// Also returns the task files that could not be read.
async fn ask(context: &Context) -> Result<(Snapshot, Vec<String>)> {
    let (tracker, at) = (context.tracker()?, context.now());
    let (review, blocked) = (tracker.cards_in(Stage::Review).await?, tracker.cards_in(Stage::Blocked).await?);
    let listed = review.cards.into_iter().chain(blocked.cards);
    let mut listed: HashMap<_, _> = listed.map(|card| (card.id.clone(), card)).collect();
    correct(context, &mut listed).await?;
    let mut cards = BTreeMap::new();
    for (id, card) in listed {
        let address = context.address(&id)?;
        let task = context.store().read(|db| tasks::get(db, &address))?;
        // On a board with one host, a Blocked card that it never ran was put there by a person.
        if card.stage == Some(Stage::Blocked)
            && context.lease_backend.is_none()
            && context.store().read(|db| runs::latest(db, &task.key()))?.is_none()
        {
            continue;
        }
        let title = cut::line(&secrets::mask(&card.title), 200);
        cards.insert(id, SeenCard { title, url: card.url, was_removed: is_removed(&task) });
    }
    let problems = review.broken.iter().map(|problem| format!("not listed: {problem}")).collect();
    Ok((Snapshot { board: tracker.key(), at, cards }, problems))
}

/// Adds the effect of the worker's own status writes that are unsent, or too recent for a query.
async fn correct(context: &Context, listed: &mut HashMap<String, Card>) -> Result<()> {
    let (tracker, org) = (context.tracker()?, &context.org().name);
    let recently = clock::before(context.now(), tracker.query_lag() * 2);
    let mut moves = Vec::from_iter(context.store().read(|db| review::moves(db, org))?);
    moves.retain(|(id, moved)| {
        (moved.is_pending || moved.at > recently) && is_waiting_stage(moved.to) != listed.contains_key(id)
    });
    for (index, (id, moved)) in moves.into_iter().enumerate() {
        let card = if index < MOST_READS {
            tracker.card(&id).await?.map(|card| match moved.is_pending && card.stage == Some(moved.expect) {
                true => Card { stage: Some(moved.to), ..card },
                false => card,
            })
        } else {
            let address = context.address(&id)?;
            let task = context.store().read(|db| tasks::get(db, &address))?;
            Some(Card { title: task.title, url: task.url, stage: Some(moved.to), ..Card::default() })
        };
        match card.filter(|card| card.stage.is_some_and(is_waiting_stage)) {
            Some(card) => listed.insert(id, card),
            None => listed.remove(&id),
        };
    }
    Ok(())
}
