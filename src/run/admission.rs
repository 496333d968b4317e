//! The one place that says whether a Claude run may start now, and if not, why.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;

use super::Context;
use super::pause::{self, Cause, Pause};
use crate::clock::Time;
use crate::config::Config;
use crate::process::find_program;
use crate::store::space;
use crate::text::words;

#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// Those that cover the org.
    pub pauses: Vec<Pause>,
    /// The program of `claude.bin`, if it cannot be found.
    pub missing_cli: Option<String>,
    pub low_space: Option<LowSpace>,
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
    NoSlot,
}

impl Conditions {
    pub fn gather(context: &Context, free_slots: usize) -> Result<Conditions> {
        let config = &context.config;
        let is_missing = |name: &&String| find_program(name, &config.root, &config.vars).is_none();
        let mut pauses = context.store().read(pause::all)?;
        pauses.retain(|pause| {
            pause.covers(&context.org().name) && !(pause.cause == Cause::Overage && config.allow_overage)
        });
        Ok(Conditions {
            pauses,
            missing_cli: config.claude_bin.first().filter(is_missing).cloned(),
            low_space: LowSpace::find(config),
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
            Held::NoSlot => f.write_str("every session slot is busy"),
        }
    }
}
