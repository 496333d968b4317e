//! Caches each org's conditions, so that waiting work does not query the store at every event.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;

use crate::base::clock::{self, Time};
use crate::model::Provider;
use crate::run::Context;
use crate::run::admission::choice::{self, Choice};
use crate::run::admission::conditions::{Conditions, WaitReason};

const REFUSAL_LIFE: Duration = Duration::from_secs(1);

struct Cached {
    conditions: Conditions,
    valid: Range<Time>,
    has_admitted: bool,
}

#[derive(Default)]
pub struct AdmissionCache(HashMap<String, Cached>);

impl AdmissionCache {
    pub fn of(&mut self, context: &Context, choices: &[Choice], now: Time) -> Result<Result<(), WaitReason>> {
        let org = context.org();
        let mut cached = match self.0.remove(&org.name).filter(|cached| cached.valid.contains(&now)) {
            Some(cached) => cached,
            None => Cached {
                conditions: Conditions::of(&context.config, &context.shared, org)?,
                valid: now..clock::after(now, REFUSAL_LIFE),
                has_admitted: false,
            },
        };
        let answer = choice::choose(&cached.conditions, choices, now).map(drop);
        let until = answer.as_ref().err().and_then(WaitReason::until).unwrap_or(Time::MAX_UTC);
        cached.valid.end = cached.valid.end.min(until);
        cached.has_admitted |= answer.is_ok();
        self.0.insert(org.name.clone(), cached);
        Ok(answer)
    }

    /// As the last call of `of` found it.
    pub fn missing_cli(&self, org: &str, runner: Provider) -> Option<WaitReason> {
        self.0.get(org)?.conditions.missing_cli(runner)
    }

    /// A yes counts only until the loop next waits, since a run or a command may then change the store.
    pub fn forget_admitted(&mut self) {
        self.0.retain(|_, cached| !cached.has_admitted);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
