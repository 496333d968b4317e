//! A claim's lease, where several hosts share the board. Without a lease backend, all of this does nothing.

use std::convert::Infallible;
use std::pin::pin;

use anyhow::Result;
use tokio::time::{Instant, sleep, timeout_at};

use super::queue::{self, Blockers};
use crate::base::clock::{self, Time};
use crate::config::paths;
use crate::config::schema::Stage;
use crate::model::{Claim, Lease, Phase, Stop, Task, Write, new_id};
use crate::run::admission::choice::Choice;
use crate::run::admission::conditions::{self, WaitReason};
use crate::run::{Context, RunHandle};
use crate::services::board::{BoardError, Card};
use crate::services::lease::{Grant, LeaseBackend, LeaseState};
use crate::store::{Db, leases, outbox, tasks};

/// `None` when another host has the card. The caller has reserved the task.
pub async fn acquire(context: &Context, task: &Task, claim_id: &str) -> Result<Option<Grant>> {
    let Some(lease_backend) = &context.lease_backend else { return Ok(Some(Grant::default())) };
    if !release_if_spent(context, &task.id).await? {
        return Ok(None);
    }
    let workspace = task
        .workspace
        .iter()
        .flat_map(|workspace| workspace.trees.first())
        .map(|tree| paths::text(&tree.path))
        .collect();
    let mut lease = Lease {
        task_id: task.id.clone(),
        claim_id: claim_id.into(),
        session_id: task.session_id.clone(),
        workspace,
        fence: 0,
    };
    context.store().write(|db| leases::save(db, &task.org, &lease))?;
    let Some(grant) = lease_backend.acquire(&lease).await? else {
        return release_if_spent(context, &task.id).await.map(|_| None);
    };
    lease.fence = grant.fence;
    context.store().write(|db| leases::save(db, &task.org, &lease)).map(|()| Some(grant))
}

fn lease_of(context: &Context, task_id: &str) -> Result<Option<Lease>> {
    context.store().read(|db| leases::get(db, &context.org().name, task_id))
}

pub async fn confirm(context: &Context, task_id: &str) -> Result<bool> {
    let Some(lease_backend) = &context.lease_backend else { return Ok(true) };
    match lease_of(context, task_id)? {
        Some(lease) => lease_backend.confirm(&lease).await,
        None => Ok(false),
    }
}

pub async fn renew(context: &Context, task_id: &str) -> Result<LeaseState> {
    let Some(lease_backend) = &context.lease_backend else { return Ok(LeaseState::Held) };
    match lease_of(context, task_id)? {
        Some(lease) => lease_backend.renew(&lease).await,
        // The claim is from before the board was shared.
        None => Ok(LeaseState::Held),
    }
}

/// Renews the lease for as long as `work` lasts, and then gives it back if it is spent.
pub async fn keep_during<T>(
    context: &Context,
    handle: &RunHandle,
    task_id: &str,
    work: impl Future<Output = T>,
) -> T {
    let result = tokio::select! {
        biased;
        result = work => result,
        never = keep_or_stop(context, handle, task_id) => match never {},
    };
    if let Err(error) = release_if_spent(context, task_id).await {
        tracing::warn!("{}: the lease of task {task_id} is given back later: {error:#}", context.org().name);
    }
    result
}

/// Stops the run while half of the lease's term is still left, so that it is over before another host can begin.
async fn keep_or_stop(context: &Context, handle: &RunHandle, task_id: &str) -> Infallible {
    let Some(term) = context.lease_backend.as_ref().and_then(|lease_backend| lease_backend.term()) else {
        return std::future::pending().await;
    };
    let mut safe_until = Instant::now() + term / 2;
    loop {
        let (asked_at, mut renewal) = (Instant::now(), pin!(renew(context, task_id)));
        let answer = match timeout_at(safe_until, &mut renewal).await {
            Ok(answer) => answer,
            // The hand-back still needs the lease, so the renewals go on.
            Err(_) => {
                handle.stop(Stop::LeaseLost);
                renewal.await
            }
        };
        match answer {
            Ok(LeaseState::Held) => safe_until = asked_at + term / 2,
            Err(_) if Instant::now() + term / 8 < safe_until => {}
            _ => handle.stop(Stop::LeaseLost),
        }
        sleep(term / 8).await;
    }
}

/// A lease goes back once its claim has ended and its last write has landed. Says whether the task now has none.
pub async fn release_if_spent(context: &Context, task_id: &str) -> Result<bool> {
    let Some(lease_backend) = &context.lease_backend else { return Ok(true) };
    let Some(lease) = lease_of(context, task_id)? else { return Ok(true) };
    let address = context.address(task_id)?;
    let is_in_use = |db: &Db| {
        Ok(tasks::get(db, &address)?.claim.is_some()
            || outbox::next_in_lane(db, &address.org, task_id)?.is_some())
    };
    if context.store().read(is_in_use)? {
        return Ok(false);
    }
    lease_backend.release(&lease).await?;
    context.store().write(|db| leases::remove(db, &address.org, task_id)).map(|()| true)
}

/// Maintains leases that have no live run, and takes over the cards of dead hosts. Returns when to call again.
pub async fn maintain(context: &Context) -> Result<Option<Time>> {
    let Some(lease_backend) = &context.lease_backend else { return Ok(None) };
    lease_backend.check().await?;
    lease_backend.announce().await?;
    let held = || context.store().read(|db| leases::all(db, &context.org().name));
    for lease in held()? {
        let Some(_reserved) = context.reserve_task(&lease.task_id) else { continue };
        if !release_if_spent(context, &lease.task_id).await? && lease_backend.term().is_some() {
            lease_backend.renew(&lease).await?;
        }
    }
    for task_id in lease_backend.abandoned().await? {
        let Some(_reserved) = context.reserve_task(&task_id) else { continue };
        match take_over(context, &**lease_backend, &task_id).await {
            // One card that cannot be read must not hold up the others.
            Err(error) if error.is::<BoardError>() => {
                tracing::warn!("{}: task {task_id} cannot be taken over yet: {error}", context.org().name)
            }
            result => result?,
        }
    }
    let has_leases = !held()?.is_empty();
    Ok(lease_backend.term().filter(|_| has_leases).map(|term| clock::after(context.now(), term / 4)))
}

async fn take_over(context: &Context, lease_backend: &dyn LeaseBackend, task_id: &str) -> Result<()> {
    // A host that is paused or out of budget would only keep the card from the others.
    let waits = conditions::wait_reason(context, &Choice::of_org(context.org()))?;
    if waits.is_some_and(|reason| reason != WaitReason::NoSlot) {
        return Ok(());
    }
    let Some(card) = in_progress(context, task_id).await? else {
        return lease_backend.dismiss(task_id).await;
    };
    let Ok(pick) = queue::examine(context, &card, &mut Blockers::default()).await? else { return Ok(()) };
    let (mut task, id) = (pick.task(context)?, new_id());
    let Some(grant) = acquire(context, &task, &id).await? else { return Ok(()) };
    // Its host may have woken up and finished it since the card was read.
    if in_progress(context, task_id).await?.is_none() || !confirm(context, task_id).await? {
        return release_if_spent(context, task_id).await.map(drop);
    }
    tracing::warn!("{}: taking over task {}, whose host has stopped renewing its lease", task.org, task.id);
    context.store().write(|db| {
        mention_earlier_work(
            db,
            context,
            &task,
            &grant,
            "The host that had this card has gone silent, so another takes over.",
        )?;
        task.claim = Some(Claim {
            id,
            phase: Phase::Due { at: context.now() },
            used: Default::default(),
            is_round: false,
        });
        tasks::save(db, &task)
    })
}

async fn in_progress(context: &Context, task_id: &str) -> Result<Option<Card>> {
    match context.tracker()?.card(task_id).await {
        Err(BoardError::Gone(_)) => Ok(None),
        card => Ok(card?.filter(|card| card.stage == Some(Stage::InProgress))),
    }
}

pub fn mention_earlier_work(
    db: &Db,
    context: &Context,
    task: &Task,
    grant: &Grant,
    plain: &str,
) -> Result<()> {
    let Some((host, workspace)) = &grant.earlier else { return Ok(()) };
    let text = format!("{plain}\nThe earlier work is on {host}, in {workspace}");
    let note = Write::note(format!("notice:{}", new_id()), text, plain);
    outbox::push(db, &task.address(), note, context.now()).map(drop)
}
