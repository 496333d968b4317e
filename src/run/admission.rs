//! The one place that says whether a Claude run may start now, and if not, why.

use std::fmt;

use anyhow::Result;

use super::Context;
use super::pause::{self, Pause};
use crate::clock::{self, Time};
use crate::process::find_program;

#[derive(Clone, Debug, Default)]
pub struct Conditions {
    pub pause: Option<Pause>,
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
        Ok(Conditions {
            pause: context.store().read(pause::current)?,
            missing_cli: config.claude_bin.first().filter(is_missing).cloned(),
            free_slots,
        })
    }
}

pub fn admit(conditions: &Conditions, now: Time) -> Result<(), Held> {
    if let Some(pause) = conditions.pause.as_ref().filter(|pause| now < pause.until) {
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
            Held::Paused(pause) => Some(pause.until),
            Held::NoCli(_) | Held::NoSlot => None,
        }
    }
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Held::Paused(pause) => {
                write!(f, "paused until {}: {}", clock::rfc3339(pause.until), pause.reason)
            }
            Held::NoCli(program) => {
                write!(f, "`{program}` is not on PATH; install Claude Code, or set `claude.bin`")
            }
            Held::NoSlot => f.write_str("every session slot is busy"),
        }
    }
}
