//! The task part of a poll: finishes what was left over, then finds the next card. It needs no slot.

use anyhow::Result;

use super::lifecycle::Event;
use super::queue::{self, Pick, RemainingCards, Wait};
use super::{after, driver, identity, transition, waiting, work};
use crate::base::clock::Time;
use crate::base::text::cut;
use crate::config::schema::Stage;
use crate::model::{Item, Phase, Run, Task, Write, new_id};
use crate::run::Context;
use crate::run::admission::holds;
use crate::run::attention::questions;
use crate::services::board::Card;
use crate::store::{outbox, tasks};

/// Each notice costs two API calls. Further cards get theirs in later polls.
const NOTICES_PER_POLL: usize = 10;
const CARDS_BETWEEN_YIELDS: usize = 64;

#[derive(Default)]
pub struct Unfinished {
    /// Claims whose session may resume now.
    pub due: Vec<Task>,
    /// When a back-off ends, of a claim or of a write.
    pub wake_at: Option<Time>,

    /// Runs that had lost their owner, and now have an outcome.
    pub recovered: Vec<Run>,
    pub unsent: Vec<Item>,
}

/// Without `reads_answers`, no remote board is asked for answers to questions.
pub async fn unfinished(context: &Context, reads_answers: bool) -> Result<Unfinished> {
    let (org, outbox) = (&context.org().name, context.outbox()?);
    let mut found = Unfinished { wake_at: questions::expire(context)?, ..Unfinished::default() };
    let leases = super::leasing::maintain(context).await;
    let mut has_flushed = false;
    let claimed = context.store().read(|db| tasks::claimed(db, org))?;
    let unread = waiting::left_unread(context, &claimed, reads_answers)?;
    for task in claimed.iter().filter(|task| !unread.contains(&task.id)) {
        let Some(_reserved) = context.reserve_task(&task.id) else { continue };
        let task = &identity::follow(context, task.clone()).await?;
        if !std::mem::replace(&mut has_flushed, true) {
            outbox.flush().await?;
        }
        found.recovered.extend(work::recover_run(context, task).await?);
        let task = advance_claim(context, task).await?;
        match task.claim.as_ref().map(|claim| &claim.phase) {
            Some(Phase::Due { .. }) if task.is_open() => {}
            Some(Phase::Due { .. })
                if context.store().read(|db| outbox::has_pending_move(db, org, &task.id))? => {}
            Some(Phase::Due { .. })
                if context
                    .store()
                    .read(|db| holds::in_force(db, org, &task.repos(), context.now()))?
                    .is_some() => {}
            Some(Phase::Due { at }) if *at <= context.now() => found.due.push(task),
            Some(Phase::Due { at }) => found.wake_at = found.wake_at.into_iter().chain([*at]).min(),
            _ => {}
        }
    }
    after::recover(context).await?;
    outbox.flush().await?;
    found.unsent = context.store().read(|db| outbox::pending(db, org))?;
    let retries = found.unsent.iter().map(Item::due).filter(|due| *due > context.now());
    found.wake_at = retries.chain(found.wake_at).chain(leases?).min();
    Ok(found)
}

/// Advances a claim that has no live run.
pub(super) async fn advance_claim(context: &Context, task: &Task) -> Result<Task> {
    let (store, address) = (context.store(), task.address());
    let task = store.read(|db| tasks::get(db, &address))?;
    let apply = |event| store.write(|db| transition::apply(db, &address, event, None, context.now()));
    match task.claim.as_ref().map(|claim| &claim.phase) {
        Some(Phase::Claiming { write }) if driver::is_granted(context, &address, *write)? == Some(true) => {
            if task.claim.as_ref().is_some_and(|claim| claim.is_round) {
                return apply(Event::Kept);
            }
            tracing::info!(
                "{}: giving back \"{}\", which was claimed but never started",
                task.org,
                cut::line(&task.title, 80)
            );
            return apply(Event::GiveBack);
        }
        // One card that cannot be read must not hold up the others.
        Some(Phase::Waiting { questions }) => match waiting::read_card(context, &task, questions).await {
            Ok(Some(event)) => {
                apply(event)?;
                context.outbox()?.flush_lane(&task.id, None).await?;
            }
            Err(error) if !error.is::<crate::services::board::BoardError>() => return Err(error),
            _ => {}
        },
        _ => {}
    }
    store.read(|db| tasks::get(db, &address))
}

/// Takes cards off the front of `rest` until one can be claimed.
pub async fn next_pick(
    context: &Context,
    rest: &mut RemainingCards,
    waits: &mut Vec<(Card, Wait)>,
) -> Result<Option<Pick>> {
    let mut notices = 0;
    rest.blockers.forget_done();
    while let Some(card) = rest.cards.pop_front() {
        let mut examined = queue::examine(context, &card, &mut rest.blockers).await?;
        if matches!(examined, Err(Wait::Claimed)) && end_superseded_claim(context, &card).await? {
            examined = queue::examine(context, &card, &mut rest.blockers).await?;
        }
        match rest.apply_kept(&card, examined) {
            Ok(pick) => return Ok(Some(pick)),
            Err(wait) => {
                let cause = match &wait {
                    Wait::NoWorkplace(cause) => Some(cause.as_str()),
                    Wait::Unreleased(cause) => Some(*cause),
                    _ => None,
                };
                if let Some(cause) = cause
                    && (notices < NOTICES_PER_POLL || context.tracker()?.is_local())
                {
                    notices += usize::from(post_notice_once(context, &card, cause).await?);
                }
                waits.push((card, wait));
            }
        }
        if waits.len().is_multiple_of(CARDS_BETWEEN_YIELDS) {
            tokio::task::yield_now().await;
        }
    }
    Ok(None)
}

/// A card that a person set to Ready between two runs starts a new claim.
async fn end_superseded_claim(context: &Context, card: &Card) -> Result<bool> {
    let Some(_reserved) = context.reserve_task(&card.id) else { return Ok(false) };
    let address = context.address(&card.id)?;
    let claim = context.store().read(|db| tasks::get(db, &address))?.claim;
    if !claim.is_some_and(|claim| claim.phase.is_between_runs()) || !is_ready(context, card).await? {
        return Ok(false);
    }
    context.store().write(|db| transition::apply(db, &address, Event::Moved, None, context.now()))?;
    context.outbox()?.flush_lane(&card.id, None).await?;
    Ok(true)
}

async fn is_ready(context: &Context, card: &Card) -> Result<bool> {
    let now = context.tracker()?.card(&card.id).await?;
    Ok(now.is_some_and(|now| {
        now.stage == Some(Stage::Ready) && (&now.route, now.unreleased) == (&card.route, card.unreleased)
    }))
}

/// Returns whether it posted the notice now.
async fn post_notice_once(context: &Context, card: &Card, cause: &str) -> Result<bool> {
    let address = context.address(&card.id)?;
    if context.store().read(|db| tasks::get(db, &address))?.last_notice.as_deref() == Some(cause)
        || !is_ready(context, card).await?
    {
        return Ok(false);
    }
    tracing::warn!("{}: \"{}\" stays Ready: {cause}", address.org, cut::line(&card.title, 80));
    let text = format!("Not started: {cause}\nThe card stays Ready, and is taken once that is fixed.");

    let plain = "Not started, and the card stays Ready. The log of the worker says why.";
    let note = Write::note(format!("notice:{}", new_id()), text, plain);
    context.store().write(|db| {
        tasks::update(db, &address, |task| task.last_notice = Some(cause.to_string()))?;
        outbox::push(db, &address, note, context.now())
    })?;
    context.outbox()?.flush_lane(&card.id, None).await.map(|_| true)
}
