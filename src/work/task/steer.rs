//! `cancel` and `release`: stops the task's live run, if it has one, and ends its claim.

use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use tokio::time::Instant;

use super::lifecycle::Event;
use super::{poll, transition, work};
use crate::config::schema::Stage;
use crate::model::{Address, Ending, Kind, Outcome, Phase, Proposal, Run, RunKey, Stop, Write};
use crate::run::Context;
use crate::run::attention::alerts;
use crate::store::{outbox, proposals, runs, tasks};

/// Covers the slowest stop of a run, and its hand-back to a board that is down.
const STOP_TIMEOUT: Duration = Duration::from_secs(300);
/// How long a poll may keep a task reserved.
const POLL_TIMEOUT: Duration = Duration::from_secs(30);

/// Returns the run that it ended, if it ended one.
pub async fn end_claim(context: &Context, id: &str, stop: Stop) -> Result<Option<Run>> {
    let (store, address, asked_at) = (context.store(), context.address(id)?, context.now());
    let key = RunKey::new(&address.org, Kind::Task, id);
    let reserved = tokio::time::timeout(STOP_TIMEOUT, context.shared.live.stop(key.clone(), stop)).await;
    let _reserved = reserved.ok().context("the task's run has not ended yet; try again")?;
    let was_stopped = |run: &Run| {
        run.ending == Some(Ending::Stopped(stop)) && run.outcome.is_some() && run.ended_at >= Some(asked_at)
    };
    let ended = match store.read(|db| runs::latest(db, &key))?.filter(was_stopped) {
        Some(run) => Some(run),
        None => end_idle_claim(context, &address, stop).await?,
    };
    drain(context, id).await.map(|()| ended)
}

/// Sends what a command has queued. If that answers the task's question, the answer counts at once.
pub async fn send_writes(context: &Context, id: &str) -> Result<()> {
    drain(context, id).await?;
    let (address, give_up) = (context.address(id)?, Instant::now() + POLL_TIMEOUT);
    loop {
        let task = context.store().read(|db| tasks::get(db, &address))?;
        let is_waiting =
            task.claim.as_ref().is_some_and(|claim| matches!(claim.phase, Phase::Waiting { .. }));
        if !is_waiting || Instant::now() > give_up {
            return Ok(());
        }
        if let Some(_reserved) = context.reserve_task(id) {
            return poll::advance_claim(context, &task).await.map(drop);
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

async fn drain(context: &Context, id: &str) -> Result<()> {
    if let Some(error) = context.outbox()?.drain_lane(id, None).await?.and_then(|item| item.error) {
        bail!("it is done here, and the card follows when the board answers: {error}");
    }
    Ok(())
}

async fn end_idle_claim(context: &Context, address: &Address, stop: Stop) -> Result<Option<Run>> {
    let store = context.store();
    context.outbox()?.flush_lane(&address.lane, None).await?;
    let task = store.read(|db| tasks::get(db, address))?;
    work::recover_run(context, &task).await?;
    let task = poll::advance_claim(context, &task).await?;
    let mut last = store.read(|db| runs::latest(db, &task.key()))?;
    match task.claim {
        Some(claim) if !claim.phase.is_between_runs() => {
            bail!("its claim has not reached the board yet; try again when that is back")
        }
        Some(claim) => {
            // A claim that has had no run yet must not change the outcome of an earlier one.
            last.take_if(|run| run.claim_id.as_ref() != Some(&claim.id));
            let event = if stop == Stop::Released { Event::GiveBack } else { Event::Cancelled };
            store.write(|db| {
                let task = transition::apply(db, address, event, last.as_mut(), context.now())?;
                last.iter().try_for_each(|run| {
                    runs::save(db, run)?;
                    alerts::of_run(db, run, context.now())?;
                    super::facts::queue(db, context, &task, run)
                })
            })?;
            Ok(last)
        }
        None if stop == Stop::Released => {
            release_unclaimed(context, address, last.is_some()).await.map(|()| None)
        }
        None => bail!(
            "there is nothing to cancel: this worker has no claim on the task, and its last run is {}",
            last.and_then(|run| run.outcome).map_or("unknown", Outcome::name)
        ),
    }
}

/// For a card that is unreleased, that came back, or that a worker which is gone for good has left In progress.
async fn release_unclaimed(context: &Context, address: &Address, has_run_here: bool) -> Result<()> {
    let Some(card) = context.tracker()?.card(&address.lane).await? else {
        bail!("the board has no task `{}`", crate::base::text::cut::line(&address.lane, 100));
    };
    let expect = match card.stage {
        // A proposal that got Ready under the worker's own token is not released yet.
        Some(Stage::Ready) if card.title.contains(Proposal::IN_TITLE) => {
            return context.store().write(|db| proposals::mark_released(db, &address.org, &card.id));
        }
        Some(Stage::Ready) => return Ok(()),
        Some(stage @ (Stage::Blocked | Stage::Review)) if has_run_here => stage,
        Some(stage @ (Stage::Unreleased | Stage::InProgress)) => stage,
        _ => bail!("the card is `{}`, and no worker put it there; set it to Ready on the board", card.status),
    };
    context
        .store()
        .write(|db| outbox::push(db, address, Write::Move { expect, to: Stage::Ready }, context.now()))
        .map(drop)
}
