//! The one place that says whether a Claude run may start now, and if not, why.

use std::fmt;

use anyhow::Result;

use super::Context;
use super::pause::{self, Cause, Pause};
use crate::clock::Time;
use crate::process::find_program;

#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// Those that cover the org.
    pub pauses: Vec<Pause>,
    /// The program of `claude.bin`, if it cannot be found.
    pub missing_cli: Option<String>,
    pub free_slots: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Held {
    Paused(Pause),
    NoCli(String),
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
    if conditions.free_slots == 0 {
        return Err(Held::NoSlot);
    }
    Ok(())
}

impl Held {
    /// When it ends by itself, if that is known.
    pub fn until(&self) -> Option<Time> {
        match self {
            Held::Paused(pause) => pause.until,
            Held::NoCli(_) | Held::NoSlot => None,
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
            Held::NoSlot => f.write_str("every session slot is busy"),
        }
    }
}
