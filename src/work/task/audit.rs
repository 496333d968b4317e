//! Checks at each poll that no card is stuck unnoticed, whatever the cause.
//!
//! Every claim is live, or has a planned retry, a pending write or an open request. One that has ended left its
//! card where the worker or a person put it. Otherwise a comment or an alert tells a person.

use std::time::Duration;

use anyhow::Result;

use crate::base::clock;
use crate::config::schema::Stage;
use crate::config::{Config, Problem};
use crate::model::{Phase, Task, Write, new_id};
use crate::run::attention::questions;
use crate::run::{Context, Shared};
use crate::services::board::{BoardError, Card};
use crate::store::watched::{self, Watched};
use crate::store::{Db, outbox, requests, tasks};

/// A card that is gone may come back from the trash, still In progress.
const WATCHED_FOR: Duration = Duration::from_secs(30 * 86_400);
/// On a board that costs API calls.
const POLLS_BETWEEN_CHECKS: u32 = 10;

/// Called at each poll. It asks the board only about cards whose claim ended in an unusual way.
pub async fn of_org(context: &Context) -> Result<()> {
    let (store, org) = (context.store(), &context.org().name);
    super::probe::watch_host(context).await?;
    // The poll itself reports a board that does not answer.
    let checked = check_watched(context)
        .await
        .or_else(|error| if error.is::<BoardError>() || error.is::<Problem>() { Ok(()) } else { Err(error) });
    let alerts = store.read(|db| {
        let mut alerts = Vec::new();
        for task in tasks::claimed(db, org)? {
            if context.shared.live.handle(&task.key()).is_none() && !has_next_step(db, &task)? {
                alerts.push((
                    task.id.clone(),
                    format!("{} is claimed, and cannot go on; see `agent-worker status`", task.label()),
                ));
            }
        }
        alerts.extend(
            watched::all(db, org)?.into_iter().filter_map(|card| Some((card.address.lane, card.problem?))),
        );
        Ok(alerts)
    })?;
    checked.and(set_alerts(&context.shared, &format!("stuck:{org}"), Some(org), &alerts))
}

/// Called when the settings are read. No poll covers an org that has left them.
pub fn of_settings(config: &Config, shared: &Shared) -> Result<()> {
    let mut claimed = shared.store.read(tasks::all_claimed)?;
    claimed.retain(|task| config.orgs.iter().all(|org| org.name != task.org));
    let alert = |task: &Task| {
        let message = format!(
            "{} is claimed, and its org is no longer in the configuration; put the org back, or move the card yourself",
            task.label()
        );
        (task.key().to_string(), message)
    };
    set_alerts(shared, "stuck", None, &Vec::from_iter(claimed.iter().map(alert)))
}

/// An idle worker writes nothing.
fn set_alerts(shared: &Shared, scope: &str, org: Option<&str>, alerts: &[(String, String)]) -> Result<()> {
    let open = shared.store.read(|db| requests::open_in(db, scope))?;
    let new: Vec<_> = alerts.iter().filter(|(key, _)| open.iter().all(|alert| alert.key != *key)).collect();
    if new.is_empty() && open.len() == alerts.len() {
        return Ok(());
    }
    new.iter().for_each(|(_, message)| tracing::error!("{message}"));
    shared.store.write(|db| requests::set_alerts(db, scope, org, alerts, shared.clock.now()))
}

fn has_next_step(db: &Db, task: &Task) -> Result<bool> {
    Ok(match task.claim.as_ref().map(|claim| &claim.phase) {
        Some(Phase::Due { .. }) => true,
        Some(Phase::Waiting { questions: asked })
            if questions::any_answered(db, asked)?
                || !requests::open_in(db, &questions::scope(&task.key()))?.is_empty() =>
        {
            true
        }
        _ => outbox::next_in_lane(db, &task.org, &task.id)?.is_some(),
    })
}

async fn check_watched(context: &Context) -> Result<()> {
    let (store, now) = (context.store(), context.now());
    // One query serves all the cards that were read before.
    let mut in_progress: Option<Vec<Card>> = None;
    for card in store.read(|db| watched::all(db, &context.org().name))? {
        let address = &card.address;
        let Some(_reserved) = context.reserve_task(&address.lane) else { continue };
        let (task, unsent) = store.read(|db| {
            Ok((tasks::get(db, address)?, outbox::next_in_lane(db, &address.org, &address.lane)?))
        })?;
        // A claim whose write was dropped ends at the next poll, and may have left its card In progress.
        if task.claim.as_ref().is_some_and(|claim| matches!(claim.phase, Phase::Claiming { .. })) {
            continue;
        }
        let tracker = context.tracker()?;
        let is_over =
            task.claim.is_some() || task.workspace.is_none() || clock::between(card.since, now) > WATCHED_FOR;
        let after = if is_over {
            None
        } else if unsent.is_some() || (!tracker.is_local() && card.next_check.is_some_and(|at| at > now)) {
            continue;
        } else if card.next_check.is_none() || card.problem.is_some() || tracker.is_local() {
            check(context, &task, &card).await?
        } else {
            if in_progress.is_none() {
                in_progress = Some(tracker.cards_in(Stage::InProgress).await?.cards);
            }
            let is_back = in_progress.iter().flatten().any(|found| found.id == task.id);
            if is_back { check(context, &task, &card).await? } else { Some(card.clone()) }
        };
        let next_check = Some(if tracker.is_local() {
            card.since
        } else {
            clock::after(now, context.config.poll * POLLS_BETWEEN_CHECKS)
        });
        let after = after.map(|after| Watched { next_check, ..after });
        if after.as_ref() != Some(&card) {
            store.write(|db| watched::replace(db, address, after))?;
        }
    }
    Ok(())
}

/// Reads the card. `None` once it needs no more watching.
async fn check(context: &Context, task: &Task, watched: &Watched) -> Result<Option<Watched>> {
    let (tracker, label) = (context.tracker()?, task.label());
    let keep = |problem| Ok(Some(Watched { problem, ..watched.clone() }));
    if tracker.key() != task.board {
        return keep(Some(format!(
            "{label} was under way on a board that `_schema.md` no longer names; move its card yourself"
        )));
    }
    let Some(card) = tracker.card(&task.id).await?.map(|card| card.with_claim_of(task)) else {
        if watched.next_check.is_some() && watched.problem.is_none() {
            return keep(None);
        }
        let moved = super::identity::find_moved(context, task).await?;
        return keep(moved.map(|card| {
            format!("{label} seems to be {} now, and nothing works on it; set that card to Ready", card.url)
        }));
    };
    match card.stage {
        // On a shared board, another host may have it.
        Some(Stage::InProgress) if context.lease_backend.is_none() => keep(Some(format!(
            "{label} is In progress, and nothing works on it; set it to Ready to go on, or move it"
        ))),
        Some(_) => Ok(None),
        None => {
            let plain = "The worker has let go of this card, because its status is none of the stages in `_schema.md`. If a stage was renamed, name it there. Set the card to Ready to go on.";
            let note = Write::note(format!("notice:{}", new_id()), plain.into(), plain);
            context.store().write(|db| {
                outbox::push(db, &task.address(), note, context.now())?;
                watched::replace(db, &task.address(), None)
            })?;
            context.outbox()?.flush_lane(&task.id, None).await.map(|_| None)
        }
    }
}
