//! The one place that says whether a session may start now, and if not, why.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;

use super::budget::{self, Measure, Meter};
use super::pause::{self, Cause, Pause};
use super::runner_list::Choice;
use super::shares;
use crate::base::clock::{self, Time, Tz};
use crate::base::process::find_program;
use crate::base::text::words;
use crate::config::budget::Hours;
use crate::config::{Config, Org};
use crate::model::{Kind, Provider, Run};
use crate::run::live::{LiveRun, SlotState};
use crate::run::{Context, Shared};
use crate::store::{Store, runs, space};

/// When this many of an org's runs wait for its board, the board is slow, and no more of its cards are claimed.
const MOST_LENT: usize = 2;

#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// The pauses that cover the org.
    pub pauses: Vec<Pause>,
    /// The runners whose program cannot be found, each with its name.
    pub missing_clis: Vec<(Provider, String)>,
    /// The runners on which a live run tests whether an outage or a refused login is over.
    pub probing: Vec<Provider>,
    /// Those of the org's tasks.
    pub choices: Vec<Choice>,
    pub low_space: Option<LowSpace>,
    /// The worker's budgets and the org's.
    pub meters: Vec<Meter>,
    pub hours: Vec<(Hours, Tz)>,
    /// False while the live runs have all of a dollar budget.
    pub has_share: bool,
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
    NoCli(Provider, String),
    LowSpace(LowSpace),
    Budget(Meter),
    Closed(Hours, Time),
    NoSlot,
}

impl Conditions {
    /// Any process gets the same conditions, since it can read the holder's live runs.
    pub fn of(config: &Config, shared: &Shared, org: &Org) -> Result<Conditions> {
        Conditions::beside(config, shared, org, 0)
    }

    /// For work that holds a slot, and so does not wait for one.
    pub fn in_slot(context: &Context) -> Result<Conditions> {
        let conditions = Conditions::beside(&context.config, &context.shared, context.org(), 1)?;
        Ok(Conditions { has_slot: true, has_share: true, ..conditions })
    }

    /// Whether nothing holds this runner in particular.
    pub fn is_available(&self, choice: &Choice, now: Time) -> bool {
        let runner = choice.runner;
        !self.pauses.iter().any(|pause| pause.holds_at(now) && pause.covers(runner, choice.model.as_ref()))
            && self.missing_cli(runner).is_none()
            && !self.meters.iter().any(|meter| meter.runner.is_some() && meter.holds(runner))
            && !self.probing.contains(&runner)
    }

    pub fn missing_cli(&self, runner: Provider) -> Option<WaitReason> {
        let (_, program) = self.missing_clis.iter().find(|(missing, _)| *missing == runner)?;
        Some(WaitReason::NoCli(runner, program.clone()))
    }

    fn beside(config: &Config, shared: &Shared, org: &Org, own_slots: usize) -> Result<Conditions> {
        let (store, live) = (&shared.store, shared.live.in_slots());
        let missing = |runner| {
            let program = config.bin_of(runner).first()?;
            find_program(program, &config.root, &config.vars).is_none().then(|| (runner, program.clone()))
        };
        let mut pauses = store.read(pause::all)?;
        pauses.retain(|pause| {
            pause.org.as_ref().is_none_or(|own| *own == org.name)
                && !(pause.cause == Cause::Overage && config.allows_overage(pause.provider))
        });
        pauses.iter_mut().for_each(|pause| {
            let runner = shared.runner(pause.provider).ok();
            pause.end_at_new_login(|| runner?.login_changed_at(config))
        });
        let meters = store.read(|db| budget::meters(db, config, [org], shared.clock.now()))?;
        let probing = probing(store, &pauses, shared.live.slots_used(None).saturating_sub(own_slots))?;
        let has_slot = shared.live.slots_used(None) < config.max_sessions
            && shared.live.count(Some(&org.name), &[SlotState::Lent]) < MOST_LENT
            && org.max_sessions.is_none_or(|cap| shared.live.slots_used(Some(&org.name)) < cap)
            && has_run_left(store, &meters, &live)?;
        Ok(Conditions {
            pauses,
            missing_clis: Provider::ALL.into_iter().filter_map(missing).collect(),
            probing,
            choices: Choice::of_org(org),
            has_share: shares::has_room(&meters, &live),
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

/// A run that has no record yet may turn out to be on any runner.
fn probing(store: &Store, pauses: &[Pause], slots_used: usize) -> Result<Vec<Provider>> {
    let mut runners: Vec<_> =
        pauses.iter().filter(|pause| pause.needs_proof()).map(|pause| pause.provider).collect();
    if !runners.is_empty() {
        let mut live = store.read(runs::live)?;
        live.retain(|run| run.session_id.is_some() && run.kind != Kind::Subagent);
        runners.retain(|runner| slots_used > live.iter().filter(|run| run.provider != *runner).count());
    }
    Ok(runners)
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

/// Why no session may start on any of these now, if none may.
pub fn wait_reason(context: &Context, choices: &[Choice]) -> Result<Option<WaitReason>> {
    let conditions = Conditions::of(&context.config, &context.shared, context.org())?;
    Ok(choose(&conditions, choices, context.now()).err())
}

/// Whether any task of the org may start.
pub fn admit(conditions: &Conditions, now: Time) -> Result<(), WaitReason> {
    choose(conditions, &conditions.choices, now).map(drop)
}

pub fn admit_on(conditions: &Conditions, choice: &Choice, now: Time) -> Result<(), WaitReason> {
    let runner = choice.runner;
    let paused = |model| {
        let holding =
            conditions.pauses.iter().filter(|pause| pause.holds_at(now) && pause.covers(runner, model));
        holding.max_by_key(|pause| pause.until.unwrap_or(Time::MAX_UTC)).cloned().map(WaitReason::Paused)
    };
    paused(None).or_else(|| conditions.missing_cli(runner)).map_or(Ok(()), Err)?;
    if let Some(low) = &conditions.low_space {
        return Err(WaitReason::LowSpace(low.clone()));
    }
    if let Some(meter) =
        conditions.meters.iter().filter(|meter| meter.holds(runner)).max_by_key(|meter| meter.resets_at)
    {
        return Err(WaitReason::Budget(meter.clone()));
    }
    let closed = |(hours, zone): &(Hours, Tz)| {
        Some(WaitReason::Closed(*hours, budget::closed_until(*hours, *zone, now)?))
    };
    conditions.hours.iter().find_map(closed).map_or(Ok(()), Err)?;
    if !conditions.has_slot
        || conditions.probing.contains(&runner)
        || (runner.is_priced() && !conditions.has_share)
    {
        return Err(WaitReason::NoSlot);
    }
    paused(choice.model.as_ref()).map_or(Ok(()), Err)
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
            WaitReason::NoCli(..) | WaitReason::LowSpace(_) | WaitReason::NoSlot => None,
        }
    }
}

impl fmt::Display for WaitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            WaitReason::Paused(pause) => pause.fmt(f),
            WaitReason::NoCli(runner, program) => {
                write!(
                    f,
                    "`{program}` is not on PATH; install {}, or set `{}.bin`",
                    runner.program(),
                    runner.name()
                )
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

/// The first runner that is available. Without one, the reason that ends first.
pub fn choose(conditions: &Conditions, choices: &[Choice], now: Time) -> Result<Provider, WaitReason> {
    let admit = |choice: &Choice| admit_on(conditions, choice, now).map(|()| choice.runner);
    if let Some(choice) = choices.iter().find(|choice| conditions.is_available(choice, now)) {
        return admit(choice);
    }
    let end = |reason: &WaitReason| (*reason != WaitReason::NoSlot, reason.until().unwrap_or(Time::MAX_UTC));
    Err(choices.iter().filter_map(|choice| admit(choice).err()).min_by_key(end).unwrap_or(WaitReason::NoSlot))
}
