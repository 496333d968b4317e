//! Stores a step of the lifecycle: the claim, the run's outcome and the board writes that follow.

use anyhow::{Context as _, Result};

use super::lifecycle::{self, Event};
use super::report;
use crate::base::clock::Time;
use crate::model::{Address, Run, SessionState, Task, Write};
use crate::run::attention::{plans, questions, to_people};
use crate::run::journal;
use crate::store::{Db, inbox, outbox, sessions, tasks, watched};

pub fn apply(db: &Db, address: &Address, event: Event, mut run: Option<&mut Run>, now: Time) -> Result<Task> {
    let mut task = tasks::get(db, address)?;
    let was_never_ours = matches!(event, Event::Denied);
    let step = lifecycle::step(task.claim.clone().context("the task has no claim")?, event, now);
    if let Some(run) = run.as_deref_mut() {
        step.result.iter().for_each(|(outcome, reason)| run.decide(*outcome, reason, now));
        if step.report {
            run.report = Some(report::text(
                run,
                &super::handover::runs_so_far(db, &task, &task.session_id)?,
                &questions::open_for(db, run)?,
                &crate::store::proposals::of_claim(db, run.claim_id.as_deref())?,
            ));
        }
    }
    if step.claim.is_none() {
        questions::withdraw_all(db, &questions::scope(&task.key()), now)?;
        sessions::update(db, &task.session_id, |session| {
            session.result = None;
            if step.report {
                session.messages.clear();
            }
        })?;
    }
    if step.claim.is_none() || step.report || step.replace_session {
        journal::backfill(db, address, &task.session_id, now)?;
    }
    if let Some(run) = run.as_deref().filter(|_| step.report) {
        outbox::push(db, address, report::write(run, &task), now)?;
        to_people::queue_report(db, run, now)?;
    }
    if let Some((expect, to)) = step.move_card {
        outbox::push(db, address, Write::Move { expect, to }, now)?;
    }
    if step.claim.is_none() && step.move_card.is_none() && !was_never_ours {
        watched::add(db, address, now)?;
    }
    if step.replace_session {
        replace_session(db, &mut task, run.as_deref())?;
    }
    task.claim = step.claim;
    tasks::save(db, &task)?;
    Ok(task)
}

/// A session that never worked keeps its id. The new one stands where the old one stood with its plan.
fn replace_session(db: &Db, task: &mut Task, run: Option<&Run>) -> Result<()> {
    let SessionState { worked, plan, .. } = sessions::get(db, &task.session_id)?;
    if !worked {
        sessions::update(db, &task.session_id, |session| *session = Default::default())?;
        return plan.map_or(Ok(()), |state| plans::enter(db, &task.session_id, state));
    }
    let lost = std::mem::replace(&mut task.session_id, sessions::new_id());
    task.replaces_session = true;
    inbox::push(db, &task.session_id, &super::handover::text(db, task, &lost, run)?)?;
    inbox::forward(db, &lost, &task.session_id)?;
    plan.map_or(Ok(()), |state| plans::enter(db, &task.session_id, state))
}
