//! `cancel` and `release`, once the task's live run, if it has one, has been told to stop.

use std::time::Duration;

use anyhow::{Result, bail};

use super::lifecycle::Event;
use super::{poll, transition};
use crate::config::schema::Stage;
use crate::model::{Address, Ending, Outcome, Run, Stop, Write};
use crate::run::Context;
use crate::store::{outbox, runs, tasks};

const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
/// Covers the slowest stop of a run, and its hand-back to a board that is down.
const LOOKS: u32 = 6000;

/// Returns the run that it ended, if it ended one.
pub async fn end_claim(context: &Context, id: &str, stop: Stop) -> Result<Option<Run>> {
    let (store, address, asked_at) = (context.store(), context.address(id)?, context.now());
    // A released card can be claimed again at once, and that claim is not the one that was meant.
    let stopped_run = || {
        let runs = store.read(|db| runs::of_session(db, &tasks::get(db, &address)?.session_id))?;
        let is_it = |run: &Run| {
            run.ending == Some(Ending::Stopped(stop))
                && run.outcome.is_some()
                && run.ended_at >= Some(asked_at)
        };
        anyhow::Ok(runs.into_iter().find(is_it))
    };
    let mut looks = 0..LOOKS;
    let ended = loop {
        if let Some(run) = stopped_run()? {
            break Some(run);
        } else if let Some(_hold) = context.hold(id) {
            break end_idle_claim(context, &address, stop).await?;
        } else if looks.next().is_none() {
            bail!("the task's run has not ended yet; try again");
        }
        context.shared.clock.sleep(BETWEEN_LOOKS).await;
    };
    if let Some(error) = context.outbox()?.drain_lane(id, None).await?.and_then(|item| item.error) {
        bail!("it is done here, and the card follows when the board answers: {error}");
    }
    Ok(ended)
}

async fn end_idle_claim(context: &Context, address: &Address, stop: Stop) -> Result<Option<Run>> {
    let store = context.store();
    context.outbox()?.flush_lane(&address.lane, None).await?;
    let task = poll::settle(context, &store.read(|db| tasks::get(db, address))?, &mut Vec::new()).await?;
    let mut last = store.read(|db| runs::latest(db, &task.org, &task.id))?;
    match task.claim {
        Some(claim) if !claim.phase.is_between_runs() => {
            bail!("its claim has not reached the board yet; try again when that is back")
        }
        Some(_) => {
            let event = if stop == Stop::Released { Event::GiveBack } else { Event::Cancelled };
            store.write(|db| {
                let task = transition::apply(db, address, event, last.as_mut(), context.now())?;
                last.iter().try_for_each(|run| super::facts::owe(db, context, &task, run))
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

/// For a card that came back, or that a worker which is gone for good has left In progress.
async fn release_unclaimed(context: &Context, address: &Address, has_run_here: bool) -> Result<()> {
    let Some(card) = context.tracker()?.card(&address.lane).await? else {
        bail!("the board has no task `{}`", crate::base::text::cut::line(&address.lane, 100));
    };
    let expect = match card.stage {
        Some(Stage::Ready) => return Ok(()),
        Some(stage @ (Stage::Blocked | Stage::Review)) if has_run_here => stage,
        Some(Stage::InProgress) => Stage::InProgress,
        _ => bail!("the card is `{}`, and no worker put it there; set it to Ready on the board", card.status),
    };
    context
        .store()
        .write(|db| outbox::push(db, address, Write::Move { expect, to: Stage::Ready }, context.now()))
        .map(drop)
}
