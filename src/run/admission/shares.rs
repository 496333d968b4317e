//! How parallel runs share what is left of a budget.
//! A run's cost is known only when it ends, so a share is reserved for it when it starts.

use anyhow::Result;

use super::budget::{self, Meter};
use crate::model::{Kind, Role, Run};
use crate::run::live::LiveRun;
use crate::run::{Context, RunHandle};

/// Smaller shares would be spent on resuming, so fewer runs go at once when a budget is nearly used.
const LEAST_SHARE_USD: f64 = 1.0;
/// Tolerance for `MARGIN`, which must not keep the last run from starting.
const CENT: f64 = 0.01;
/// Claude Code fails a final answer that exactly meets its limit, so limits are this much higher.
const MARGIN: f64 = 1e-6;
/// The share of an unpriced run. Zero would say that it still waits for one.
const NO_SHARE: f64 = 1e-9;

/// What one budget has left after the shares of the live runs.
struct Pool {
    unreserved: f64,
    /// Set aside for runs whose session has yet to start.
    awaited: f64,
    shares: usize,
}

impl Pool {
    fn of(meter: &Meter, others: &[LiveRun]) -> Option<Pool> {
        let mut pool = Pool { unreserved: meter.usd_left()?, awaited: 0.0, shares: 0 };
        for other in others.iter().filter(|other| meter.covers(&other.key.org)) {
            if other.share > 0.0 {
                (pool.unreserved, pool.shares) = (pool.unreserved - other.share, pool.shares + 1);
            } else {
                pool.awaited += LEAST_SHARE_USD;
            }
        }
        Some(pool)
    }

    fn spare(&self) -> f64 {
        self.unreserved - self.awaited
    }
}

/// Whether one more run can have a share. A run that would be alone takes whatever is left.
pub fn has_room(meters: &[Meter], live: &[LiveRun]) -> bool {
    let shared = meters.iter().filter(|meter| live.iter().any(|other| meter.covers(&other.key.org)));
    shared.filter_map(|meter| Pool::of(meter, live)).all(|pool| pool.spare() > LEAST_SHARE_USD - CENT)
}

/// The most that a run which starts now may spend. `slots` is the number of runs that divide a budget.
fn allowance(meters: &[Meter], others: &[LiveRun], slots: impl Fn(&Meter) -> usize) -> Option<f64> {
    let share = |meter: &Meter| {
        let pool = Pool::of(meter, others)?;
        let even = pool.unreserved / slots(meter).saturating_sub(pool.shares).max(1) as f64;
        Some(even.min(pool.spare()).max(LEAST_SHARE_USD).min(pool.unreserved).max(0.0))
    };
    meters.iter().filter_map(share).reduce(f64::min)
}

/// The cost limit that budgets put on a session that starts now. The amount is set aside for it.
pub fn take(context: &Context, handle: &RunHandle, run: &Run, own_limit: Option<f64>) -> Result<Option<f64>> {
    // An unpriced turn has set nothing aside, so a priced subagent of it takes a share of its own.
    let inherited = handle.parent().and_then(|parent| *parent.subagent_budget());
    if !run.provider.is_priced() {
        *handle.subagent_budget() = inherited;
        if inherited.is_none() {
            context.shared.live.set_share(handle.key(), NO_SHARE);
        }
        return Ok(None);
    }
    let available = if inherited.is_some() { inherited } else { available(context, run)? };
    let Some(available) = available else { return Ok(None) };
    // The runner enforces a limit that is fixed at its start, so the subagents' half is set aside now.
    let parts = if run.role.and_then(Role::depth_of_child).is_some() { 2.0 } else { 1.0 };
    let limit = (available / parts + MARGIN).min(own_limit.unwrap_or(f64::INFINITY));
    *handle.subagent_budget() = Some(limit * (parts - 1.0));
    if inherited.is_none() {
        context.shared.live.set_share(handle.key(), limit * parts);
    }
    Ok(Some(limit))
}

/// Called once the run's cost is booked. A subagent whose price was lost counts as having spent its `limit`.
pub fn give_back(context: &Context, handle: &RunHandle, run: &Run, limit: Option<f64>) {
    if handle.parent().is_none() {
        context.shared.live.set_share(handle.key(), 0.0);
    }
    let spent = run.cost_usd().or(limit.filter(|_| run.prompted)).unwrap_or(0.0);
    for ancestor in std::iter::successors(handle.parent(), |handle| handle.parent()) {
        ancestor.subagent_budget().iter_mut().for_each(|left| *left = (*left - spent).max(0.0));
    }
}

/// Only a task resumes after spending its share, so any other run gets all that is unreserved.
fn available(context: &Context, run: &Run) -> Result<Option<f64>> {
    let (config, mut others) = (&context.config, context.shared.live.in_slots());
    others.retain(|other| other.key != run.key());
    let slots = |meter: &Meter| {
        let orgs = config.orgs.iter().filter(|org| meter.covers(&org.name));
        let of_orgs: usize = orgs.map(|org| org.max_sessions.unwrap_or(config.max_sessions)).sum();
        if run.kind == Kind::Task { of_orgs.min(config.max_sessions) } else { 1 }
    };
    let meters = context.store().read(|db| budget::meters(db, config, [context.org()], context.now()))?;
    Ok(allowance(&meters, &others, slots))
}
#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::Time;
    use crate::model::RunKey;
    use crate::run::admission::budget::Measure;

    fn left(usd: f64, org: Option<&str>) -> [Meter; 1] {
        let org = org.map(String::from);
        [Meter {
            org,
            key: Measure::DayUsd,
            window: None,
            runner: None,
            used: 0.0,
            limit: usd,
            resets_at: Time::MAX_UTC,
        }]
    }

    fn live(allowances: &[f64]) -> Vec<LiveRun> {
        let run =
            |usd: &f64| LiveRun { key: RunKey::new("a", Kind::Task, "t"), share: *usd, ..LiveRun::default() };
        allowances.iter().map(run).collect()
    }

    #[test]
    fn reserved_money_is_not_given_twice() {
        for (usd, others, slots, expected) in [
            (40.0, &[][..], 8, Some(5.0)),
            (40.0, &[5.0, 0.0], 8, Some(5.0)),
            (4.0, &[], 8, Some(1.0)),
            (0.5, &[], 8, Some(0.5)),
            (40.0, &[5.0, 0.0], 1, Some(34.0)),
            (2.0, &[2.0], 2, None),
            (2.5, &[1.0, 0.0], 8, None),
        ] {
            let (meters, others) = (left(usd, None), live(others));
            let given = allowance(&meters, &others, |_| slots).filter(|_| has_room(&meters, &others));
            assert_eq!(given, expected, "${usd} beside {others:?}");
        }
    }

    #[test]
    fn an_orgs_budget_is_not_shared_with_other_orgs() {
        let (meters, others) = (left(0.5, Some("b")), live(&[3.0, 0.0]));
        assert!(has_room(&meters, &others));
        assert_eq!(allowance(&meters, &others, |_| 8), Some(0.5));
    }
}
