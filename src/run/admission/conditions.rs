//! The one place that says whether a Claude run may start now, and if not, why.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;

use super::budget::{self, Measure, Meter};
use super::pause::{self, Cause, Pause};
use super::shares;
use crate::base::clock::{self, Time, Tz};
use crate::base::process::find_program;
use crate::base::text::words;
use crate::config::budget::Hours;
use crate::config::{Config, Org};
use crate::model::Run;
use crate::run::live::{LiveRun, SlotState};
use crate::run::{Context, Shared};
use crate::store::{Store, runs, space};

/// When this many of an org's runs wait for its board, the board is slow, and no more of its cards are claimed.
const MOST_LENT: usize = 2;

#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// The pauses that cover the org.
    pub pauses: Vec<Pause>,
    /// The program of `claude.bin`, if it cannot be found.
    pub missing_cli: Option<String>,
    pub low_space: Option<LowSpace>,
    /// The worker's budgets and the org's.
    pub meters: Vec<Meter>,
    pub hours: Vec<(Hours, Tz)>,
    /// False also while the live runs have all the budget, or one of them tests whether an outage is over.
    pub has_slot: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LowSpace {
    folder: PathBuf,
    free: u64,
    wanted: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WaitReason {
    Paused(Pause),
    NoCli(String),
    LowSpace(LowSpace),
    Budget(Meter),
    Closed(Hours, Time),
    NoSlot,
}

impl Conditions {
    /// Any process gets the same conditions, since it can read the holder's live runs.
    pub fn of(config: &Config, shared: &Shared, org: &Org) -> Result<Conditions> {
        let (store, live) = (&shared.store, shared.live.in_slots());
        let is_missing = |name: &&String| find_program(name, &config.root, &config.vars).is_none();
        let mut pauses = store.read(pause::all)?;
        pauses.retain(|pause| {
            pause.covers(&org.name, crate::model::Provider::Claude)
                && !(pause.cause == Cause::Overage && config.allow_overage)
        });
        pauses.iter_mut().for_each(|pause| {
            let runner = shared.runner(pause.provider).ok();
            pause.end_at_new_login(|| runner?.login_changed_at(config))
        });
        let meters = store.read(|db| budget::meters(db, config, [org], shared.clock.now()))?;
        let is_probing = shared.live.slots_used(None) > 0 && pauses.iter().any(Pause::needs_proof);
        let has_slot = shared.live.slots_used(None) < config.max_sessions
            && shared.live.count(Some(&org.name), &[SlotState::Lent]) < MOST_LENT
            && org.max_sessions.is_none_or(|cap| shared.live.slots_used(Some(&org.name)) < cap)
            && !is_probing
            && shares::has_room(&meters, &live)
            && has_run_left(store, &meters, &live)?;
        Ok(Conditions {
            pauses,
            missing_cli: config.claude_bin.first().filter(is_missing).cloned(),
            low_space: LowSpace::find(config),
            meters,
            hours: [&config.budget, &org.budget]
                .iter()
                .filter_map(|budget| Some((budget.hours?, config.timezone)))
                .collect(),
            has_slot,
        })
    }
}

/// Runs that have a slot and no record yet count toward `day_runs` too.
fn has_run_left(store: &Store, meters: &[Meter], live: &[LiveRun]) -> Result<bool> {
    for meter in meters.iter().filter(|meter| meter.key == Measure::DayRuns) {
        let recorded: Vec<_> = store.read(runs::live)?.iter().map(Run::key).collect();
        let starting = live.iter().filter(|run| meter.covers(&run.key.org) && !recorded.contains(&run.key));
        if meter.used + starting.count() as f64 >= meter.limit {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Why no session may start in this org now, if none may.
pub fn wait_reason(context: &Context) -> Result<Option<WaitReason>> {
    Ok(admit(&Conditions::of(&context.config, &context.shared, context.org())?, context.now()).err())
}

pub fn admit(conditions: &Conditions, now: Time) -> Result<(), WaitReason> {
    let holding = conditions.pauses.iter().filter(|pause| pause.holds_at(now));
    if let Some(pause) = holding.max_by_key(|pause| pause.until.unwrap_or(Time::MAX_UTC)) {
        return Err(WaitReason::Paused(pause.clone()));
    }
    if let Some(program) = &conditions.missing_cli {
        return Err(WaitReason::NoCli(program.clone()));
    }
    if let Some(low) = &conditions.low_space {
        return Err(WaitReason::LowSpace(low.clone()));
    }
    if let Some(meter) =
        conditions.meters.iter().filter(|meter| meter.is_reached()).max_by_key(|meter| meter.resets_at)
    {
        return Err(WaitReason::Budget(meter.clone()));
    }
    let closed = |(hours, zone): &(Hours, Tz)| {
        Some(WaitReason::Closed(*hours, budget::closed_until(*hours, *zone, now)?))
    };
    conditions.hours.iter().find_map(closed).map_or(Ok(()), Err)?;
    if !conditions.has_slot {
        return Err(WaitReason::NoSlot);
    }
    Ok(())
}

impl LowSpace {
    pub fn find(config: &Config) -> Option<LowSpace> {
        [&config.state_dir, &config.workspaces_dir].into_iter().find_map(|folder| {
            let ((_, free), wanted) = (space::free(folder)?, config.disk.min_free);
            (free < wanted).then(|| LowSpace { folder: folder.clone(), free, wanted })
        })
    }
}

impl fmt::Display for LowSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (free, wanted, folder) =
            (words::bytes(self.free), words::bytes(self.wanted), self.folder.display());
        write!(
            f,
            "only {free} of disk space is free for {folder}, and `disk.min_free` is {wanted}; see `agent-worker gc`"
        )
    }
}

impl WaitReason {
    /// When it ends by itself, if that is known.
    pub fn until(&self) -> Option<Time> {
        match self {
            WaitReason::Paused(pause) => pause.until,
            WaitReason::Budget(meter) => Some(meter.resets_at),
            WaitReason::Closed(_, until) => Some(*until),
            WaitReason::NoCli(_) | WaitReason::LowSpace(_) | WaitReason::NoSlot => None,
        }
    }
}

impl fmt::Display for WaitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            WaitReason::Paused(pause) => pause.fmt(f),
            WaitReason::NoCli(program) => {
                write!(f, "`{program}` is not on PATH; install Claude Code, or set `claude.bin`")
            }
            WaitReason::LowSpace(low) => low.fmt(f),
            WaitReason::Budget(meter) => write!(f, "held until {}: {meter}", clock::rfc3339(meter.resets_at)),
            WaitReason::Closed(hours, until) => {
                write!(f, "held until {}: the budget's `hours` are {hours}", clock::rfc3339(*until))
            }
            WaitReason::NoSlot => f.write_str("every session slot is busy"),
        }
    }
}
