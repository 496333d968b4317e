//! Why each task waits: what the last poll found, and what admission says now.

use anyhow::Result;

use super::{Queue, Queued, Reason};
use crate::base::clock::Time;
use crate::model::{Person, Phase};
use crate::run::admission::conditions::WaitReason;
use crate::store::holder::State;
use crate::store::{Db, tasks};
use crate::work::task::backlog::Backlog;
use crate::work::task::queue::Wait;

impl Reason {
    fn new(reason: impl Into<String>) -> Reason {
        Reason { reason: reason.into(), until: None, is_no_slot: false }
    }

    pub(super) fn of(held: &WaitReason, reader: &Person) -> Reason {
        let reason = match held {
            WaitReason::Paused(pause) => format!("paused: {}", pause.as_seen_by(reader).reason),
            WaitReason::Budget(meter) if !reader.may_see(meter.org.as_deref()) => {
                "the worker's budget is spent".into()
            }
            WaitReason::Budget(meter) => meter.to_string(),
            WaitReason::Closed(hours, _) => format!("the budget's `hours` are {hours}"),
            other => other.to_string(),
        };
        Reason { reason, until: held.until(), is_no_slot: *held == WaitReason::NoSlot }
    }
}

pub fn of_org(
    db: &Db,
    org: &str,
    backlog: Backlog,
    held: Option<&Reason>,
    worker: State,
    now: Time,
) -> Result<Queue> {
    let mut is_first = true;
    let mut start_reason = || match held {
        Some(held) => held.clone(),
        None if worker != State::Running => Reason::new("the worker is not running"),
        None if std::mem::take(&mut is_first) => Reason::new("next"),
        None => Reason::new("behind the tasks above"),
    };
    let (claims, mut cards) = (tasks::claimed(db, org)?, Vec::new());
    for task in &claims {
        let Reason { reason, until, .. } = match task.claim.as_ref().map(|claim| &claim.phase) {
            Some(Phase::Due { .. }) if task.is_open() => Reason::new(Wait::Open.to_string()),
            Some(Phase::Due { at })
                if *at > now && held.is_none_or(|held| held.until.is_some_and(|end| end < *at)) =>
            {
                Reason { until: Some(*at), ..Reason::new("backing off before its session resumes") }
            }
            Some(Phase::Due { .. }) => start_reason(),
            Some(Phase::Waiting { .. }) => Reason::new("waits for an answer"),
            Some(Phase::Claiming { .. }) => Reason::new("its claim is being written to the board"),
            Some(Phase::Running { .. }) | None => continue,
        };
        let (task_id, title, url) = (task.id.clone(), task.title.clone(), task.url.clone());
        cards.push(Queued { task_id, title, url, claimed: true, needs_person: false, reason, until });
    }
    for card in backlog.cards.into_iter().filter(|card| claims.iter().all(|task| task.id != card.id)) {
        let Reason { mut reason, until, .. } = card.wait.map_or_else(&mut start_reason, Reason::new);
        if card.has_unchecked_blockers {
            reason.push_str("; it has blockers, which are read at its turn");
        }
        cards.push(Queued {
            task_id: card.id,
            title: card.title,
            url: card.url,
            claimed: false,
            needs_person: card.needs_person,
            reason,
            until,
        });
    }
    Ok(Queue { total: cards.len() + backlog.more, cards, as_of: backlog.as_of, error: None })
}
