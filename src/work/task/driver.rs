//! Takes one task through a slot: claim or resume, run, hand back.

use std::time::Duration;

use anyhow::{Context as _, Result, bail};

use super::lifecycle::{CardState, Event};
use super::pull_request::reply;
use super::queue::{self, Blockers, Pick};
use super::work::TaskWork;
use super::{after, backlog, card_state, fall_over, fresh_start, identity, leasing, probe, transition};
use crate::base::clock;
use crate::base::text::cut;
use crate::config::schema::Stage;
use crate::model::{
    Address, Claim, Ending, Following, Phase, Round, Run, Stop, Task, Write, WriteResult, new_id,
};
use crate::run::{Context, RunHandle, execute};
use crate::services::board::Card;
use crate::services::lease::{Grant, LeaseState};
use crate::store::{outbox, tasks};

const AFTER_REFUSED_CLAIM: Duration = Duration::from_secs(600);

/// Returns its run, or none if the card turned out not to be ours to take.
pub async fn claim(context: &Context, handle: &RunHandle, pick: Pick) -> Result<Option<Run>> {
    probe::before_start(context, handle, &pick.repos()).await?;
    match context.shared.live.lend_slot_if_slow(handle.key(), plan_claim(context, pick)).await? {
        Some(planned) => take_and_run(context, handle, planned).await,
        None => Ok(None),
    }
}

pub(super) async fn take_and_run(
    context: &Context,
    handle: &RunHandle,
    planned: Planned,
) -> Result<Option<Run>> {
    let Planned { task, claim_id, grant, just_read, round } = planned;
    let (live, address) = (&context.shared.live, task.address());
    let claiming = async {
        if !live
            .lend_slot_if_slow(handle.key(), take_card(context, &task, claim_id, just_read, round))
            .await?
        {
            return Ok(None);
        }
        if grant.earlier.is_some() {
            let news = "Another host takes this card.";
            context.store().write(|db| leasing::mention_earlier_work(db, context, &task, &grant, news))?;
        }
        // Also between the claim's runs, and for its hand-back.
        let _awake = context.keep_awake();
        run_claim(context, handle, &address).await
    };
    leasing::keep_during(context, handle, &address.lane, claiming).await
}

/// A claim that has its lease, and is not on the board yet.
pub(super) struct Planned {
    pub task: Task,
    pub claim_id: String,
    pub grant: Grant,
    /// The card, if it cannot have changed since it was read.
    pub just_read: Option<Card>,
    /// With one, the card is taken from Review.
    pub round: Option<Round>,
}

async fn plan_claim(context: &Context, pick: Pick) -> Result<Option<Planned>> {
    let card = context.tracker()?.card(&pick.card.id).await?;
    let Some(card) = card.filter(|card| card.stage == Some(Stage::Ready)) else { return Ok(None) };
    let is_as_examined = (&card.route, &card.blocked_by, card.not_a_task, card.unreleased)
        == (&pick.card.route, &pick.card.blocked_by, pick.card.not_a_task, None);
    let pick = if is_as_examined {
        Ok(pick)
    } else {
        queue::examine(context, &card, &mut Blockers::default()).await?
    };
    let Ok(pick) = pick else { return Ok(None) };
    identity::before_claim(context, &card).await?;
    fresh_start::carry_out(context, &context.address(&card.id)?).await?;
    let claimed_status = context.tracker()?.stage_name(Stage::InProgress).await?;
    let task = Task { claimed_status, ..Pick { card: card.clone(), ..pick }.task(context)? };
    let claim_id = new_id();
    let Some(grant) = leasing::acquire(context, &task, &claim_id).await? else { return Ok(None) };
    // While the lease backend was asked, another host may have taken the card and finished it.
    let just_read = (is_as_examined && context.lease_backend.is_none()).then_some(card);
    Ok(Some(Planned { task, claim_id, grant, just_read, round: None }))
}

/// Sets it In progress, and says whether it is now ours.
async fn take_card(
    context: &Context,
    planned: &Task,
    id: String,
    just_read: Option<Card>,
    round: Option<Round>,
) -> Result<bool> {
    let (store, address) = (context.store(), planned.address());
    let write = store.write(|db| {
        if planned.claim.is_some() || outbox::next_in_lane(db, &address.org, &address.lane)?.is_some() {
            return Ok(None);
        }
        let (stored, is_round) = (tasks::get(db, &address)?, round.is_some());
        // A person got in since the claim was planned.
        if stored.is_open() || (stored.wants_fresh_start && !is_round) {
            return Ok(None);
        }
        let write = outbox::push(
            db,
            &address,
            Write::Move {
                expect: if is_round { Stage::Review } else { Stage::Ready },
                to: Stage::InProgress,
            },
            context.now(),
        )?;
        backlog::remove(db, &address.org, &address.lane)?;
        let claim = Some(Claim { id, phase: Phase::Claiming { write }, used: Default::default(), is_round });
        // A poll of its pull requests may have stored something since the claim was planned.
        let following = Following { planned: round, ..stored.following };
        tasks::save(db, &Task { claim, following, ..planned.clone() }).map(|()| Some(write))
    })?;
    let Some(write) = write else { return Ok(false) };
    let stuck = context.outbox()?.drain_lane(&address.lane, just_read).await?;
    match is_granted(context, &address, write)? {
        Some(true) if leasing::confirm(context, &address.lane).await? => Ok(true),
        Some(true) => store
            .write(|db| transition::apply(db, &address, Event::Denied, None, context.now()))
            .map(|_| false),
        Some(false) => match store.read(|db| tasks::get(db, &address))?.refused {
            Some((_, cause)) => bail!("the board refused a claim: {cause}"),
            None => Ok(false),
        },
        None => {
            bail!("a claim did not get through: {}", stuck.and_then(|item| item.error).unwrap_or_default())
        }
    }
}

/// `None` while the claim's write is pending. A claim whose write did not land is ended here.
pub(super) fn is_granted(context: &Context, address: &Address, write: i64) -> Result<Option<bool>> {
    let item = context.store().read(|db| outbox::item(db, write))?;
    let refusal = match item.map(|item| (item.result, item.error)) {
        Some((None, _)) => return Ok(None),
        Some((Some(WriteResult::Landed), _)) => return Ok(Some(true)),
        Some((Some(WriteResult::SetAside), error)) => error,
        Some((Some(WriteResult::Dropped), _)) | None => None,
    };
    context.store().write(|db| {
        transition::apply(db, address, Event::Denied, None, context.now())?;
        let until = clock::after(context.now(), AFTER_REFUSED_CLAIM);
        tasks::update(db, address, |task| task.refused = refusal.map(|cause| (until, cause)))
    })?;
    Ok(Some(false))
}

pub async fn resume(context: &Context, handle: &RunHandle, address: &Address) -> Result<Option<Run>> {
    let task = context.store().read(|db| tasks::get(db, address))?;
    if !matches!(&task.claim, Some(Claim { phase: Phase::Due { at }, .. }) if *at <= context.now())
        || task.is_open()
    {
        return Ok(None);
    }
    let resuming = async {
        probe::before_start(context, handle, &task.repos()).await?;
        let card = context
            .shared
            .live
            .lend_slot_if_slow(handle.key(), card_state::read(context, &task, false))
            .await;
        match card.with_context(|| format!("the task \"{}\" cannot resume", cut::line(&task.title, 80)))? {
            CardState::Ours => return run_claim(context, handle, address).await,
            // The next poll follows it.
            CardState::Renamed => return Ok(None),
            _ => {}
        }
        tracing::info!("{}: task {} is not resumed, since its card has moved", task.org, task.id);
        context.store().write(|db| transition::apply(db, address, Event::Moved, None, context.now()))?;
        context
            .shared
            .live
            .lend_slot_if_slow(handle.key(), context.outbox()?.drain_lane(&task.id, None))
            .await?;
        Ok(None)
    };
    leasing::keep_during(context, handle, &task.id, resuming).await
}

async fn run_claim(context: &Context, handle: &RunHandle, address: &Address) -> Result<Option<Run>> {
    let stored_task = || context.store().read(|db| tasks::get(db, address));
    loop {
        let mut work = TaskWork { context, task: stored_task()? };
        let Some(mut run) = execute(context, handle, &mut work).await? else { return Ok(None) };
        let task = stored_task()?;
        // A lost session is replaced at once, and its run says nothing of how the claim went.
        let is_replaced =
            run.ending == Some(Ending::SessionLost) || run.session_id.as_ref() != Some(&task.session_id);
        if is_replaced && task.claim.is_some() {
            continue;
        }
        let is_due =
            matches!(&task.claim, Some(Claim { phase: Phase::Due { at }, .. }) if *at <= context.now());
        if is_due && handle.check_stopped().is_ok() && fall_over::goes_on_at_once(context, &task, &run)? {
            continue;
        }
        let hand_back = async {
            context.outbox()?.drain_lane(&address.lane, None).await?;
            for dependent in &work.task.dependents {
                context.outbox()?.flush_lane(dependent, None).await?;
            }
            // `after` may publish the work, which a host that has lost the card must not do.
            if run.after.is_some() && matches!(leasing::renew(context, &task.id).await, Ok(LeaseState::Lost))
            {
                handle.stop(Stop::LeaseLost);
            }
            after::perform(context, handle, &task, &mut run).await?;
            handle.unless_stopped(reply::after_run(context, address)).await.ok();
            anyhow::Ok(())
        };
        context.shared.live.lend_slot_if_slow(handle.key(), hand_back).await?;
        return Ok(Some(run));
    }
}
