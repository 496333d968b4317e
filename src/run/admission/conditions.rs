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
use crate::run::Context;
use crate::run::seats::Occupant;
use crate::store::{Store, runs, space};

#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// Those that cover the org.
    pub pauses: Vec<Pause>,
    /// The program of `claude.bin`, if it cannot be found.
    pub missing_cli: Option<String>,
    pub low_space: Option<LowSpace>,
    /// The worker's and the org's.
    pub meters: Vec<Meter>,
    pub hours: Vec<(Hours, Tz)>,
    pub free_slots: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LowSpace {
    folder: PathBuf,
    free: u64,
    wanted: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Held {
    Paused(Pause),
    NoCli(String),
    LowSpace(LowSpace),
    Budget(Meter),
    Closed(Hours, Time),
    NoSlot,
}

impl Conditions {
    /// For the event loop: also counts the runs that are seated.
    pub fn for_a_slot(context: &Context) -> Result<Conditions> {
        let (config, org, seated) = (&context.config, context.org(), context.shared.seats.occupants());
        let of_org = context.shared.seats.held_by(&org.name);
        let free = config
            .max_sessions
            .saturating_sub(seated.len())
            .min(org.max_sessions.unwrap_or(usize::MAX).saturating_sub(of_org));
        let mut conditions = Conditions::gather(context, free)?;
        // One probe at a time.
        if !seated.is_empty() && conditions.pauses.iter().any(Pause::needs_proof) {
            conditions.free_slots = 0;
        }
        if !shares::has_room(&conditions.meters, &seated) {
            conditions.free_slots = 0;
        }
        for meter in conditions.meters.iter().filter(|meter| meter.key == Measure::DayRuns) {
            let live = context.store().read(runs::live)?;
            let is_recorded = |other: &Occupant| {
                live.iter().any(|run| run.org == other.org && run.subject == other.subject)
            };
            let starting =
                seated.iter().filter(|other| meter.covers(&other.org) && !is_recorded(other)).count();
            if meter.used + starting as f64 >= meter.limit {
                conditions.free_slots = 0;
            }
        }
        Ok(conditions)
    }

    pub fn gather(context: &Context, free_slots: usize) -> Result<Conditions> {
        Conditions::of(&context.config, context.store(), context.org(), free_slots, context.now())
    }

    pub fn of(config: &Config, store: &Store, org: &Org, free_slots: usize, now: Time) -> Result<Conditions> {
        let is_missing = |name: &&String| find_program(name, &config.root, &config.vars).is_none();
        let mut pauses = store.read(pause::all)?;
        pauses.retain(|pause| {
            pause.covers(&org.name) && !(pause.cause == Cause::Overage && config.allow_overage)
        });
        Ok(Conditions {
            pauses,
            missing_cli: config.claude_bin.first().filter(is_missing).cloned(),
            low_space: LowSpace::find(config),
            meters: store.read(|db| budget::meters(db, config, [org], now))?,
            hours: [&config.budget, &org.budget]
                .iter()
                .filter_map(|budget| Some((budget.hours?, config.timezone)))
                .collect(),
            free_slots,
        })
    }
}

pub fn admit(conditions: &Conditions, now: Time) -> Result<(), Held> {
    let holding = conditions.pauses.iter().filter(|pause| pause.holds_at(now));
    if let Some(pause) = holding.max_by_key(|pause| pause.until.unwrap_or(Time::MAX_UTC)) {
        return Err(Held::Paused(pause.clone()));
    }
    if let Some(program) = &conditions.missing_cli {
        return Err(Held::NoCli(program.clone()));
    }
    if let Some(low) = &conditions.low_space {
        return Err(Held::LowSpace(low.clone()));
    }
    if let Some(meter) =
        conditions.meters.iter().filter(|meter| meter.is_reached()).max_by_key(|meter| meter.resets_at)
    {
        return Err(Held::Budget(meter.clone()));
    }
    let closed =
        |(hours, zone): &(Hours, Tz)| Some(Held::Closed(*hours, budget::closed_until(*hours, *zone, now)?));
    conditions.hours.iter().find_map(closed).map_or(Ok(()), Err)?;
    if conditions.free_slots == 0 {
        return Err(Held::NoSlot);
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

impl Held {
    /// When it ends by itself, if that is known.
    pub fn until(&self) -> Option<Time> {
        match self {
            Held::Paused(pause) => pause.until,
            Held::Budget(meter) => Some(meter.resets_at),
            Held::Closed(_, until) => Some(*until),
            Held::NoCli(_) | Held::LowSpace(_) | Held::NoSlot => None,
        }
    }
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Held::Paused(pause) => pause.fmt(f),
            Held::NoCli(program) => {
                write!(f, "`{program}` is not on PATH; install Claude Code, or set `claude.bin`")
            }
            Held::LowSpace(low) => low.fmt(f),
            Held::Budget(meter) => write!(f, "held until {}: {meter}", clock::rfc3339(meter.resets_at)),
            Held::Closed(hours, until) => {
                write!(f, "held until {}: the budget's `hours` are {hours}", clock::rfc3339(*until))
            }
            Held::NoSlot => f.write_str("every session slot is busy"),
        }
    }
}
