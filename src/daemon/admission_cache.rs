//! What admission last said of each org, so that many waiting jobs or many held orgs do not each ask at every event.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use crate::base::clock::{self, Time};
use crate::run::Context;
use crate::run::admission::conditions::{self, Conditions, Held};

const HELD_LASTS: Duration = Duration::from_secs(1);

/// Each with the times between which it holds.
#[derive(Default)]
pub struct Verdicts(HashMap<String, (Result<(), Held>, std::ops::Range<Time>)>);

impl Verdicts {
    pub fn of(&mut self, context: &Context, now: Time) -> Result<Result<(), Held>> {
        let org = &context.org().name;
        if let Some((verdict, _)) = self.0.get(org).filter(|(_, span)| span.contains(&now)) {
            return Ok(verdict.clone());
        }
        let verdict = conditions::admit(&Conditions::for_a_slot(context)?, now);
        let until = verdict.as_ref().err().and_then(Held::until).unwrap_or(Time::MAX_UTC);
        self.0.insert(org.clone(), (verdict.clone(), now..until.min(clock::after(now, HELD_LASTS))));
        Ok(verdict)
    }

    /// A yes counts only until the loop next waits, since a run or a command may then change the store.
    pub fn forget_admitted(&mut self) {
        self.0.retain(|_, (verdict, _)| verdict.is_err());
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
