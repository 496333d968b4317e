//! Caches each org's admission result, so that waiting work does not query the store at every event.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use crate::base::clock::{self, Time};
use crate::run::Context;
use crate::run::admission::conditions::{self, WaitReason};

const REFUSAL_LIFE: Duration = Duration::from_secs(1);

/// Each result with the period in which it is valid.
#[derive(Default)]
pub struct AdmissionCache(HashMap<String, (Result<(), WaitReason>, std::ops::Range<Time>)>);

impl AdmissionCache {
    pub fn of(&mut self, context: &Context, now: Time) -> Result<Result<(), WaitReason>> {
        let org = &context.org().name;
        if let Some((answer, _)) = self.0.get(org).filter(|(_, span)| span.contains(&now)) {
            return Ok(answer.clone());
        }
        let answer = conditions::wait_reason(context)?.map_or(Ok(()), Err);
        let until = answer.as_ref().err().and_then(WaitReason::until).unwrap_or(Time::MAX_UTC);
        self.0.insert(org.clone(), (answer.clone(), now..until.min(clock::after(now, REFUSAL_LIFE))));
        Ok(answer)
    }

    /// A yes counts only until the loop next waits, since a run or a command may then change the store.
    pub fn forget_admitted(&mut self) {
        self.0.retain(|_, (answer, _)| answer.is_err());
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
