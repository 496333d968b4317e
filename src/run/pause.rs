//! The one pause of all Claude work. It belongs to the account, so it spans orgs and restarts.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::clock::{self, Time};
use crate::session::Ending;
use crate::store::{Db, rows};

const FACT: &str = "pause";
const LOGIN_RETRY: Duration = Duration::from_secs(600);
/// For a limit that names no reset time, or one that has already passed.
const LIMIT_RETRY: Duration = Duration::from_secs(900);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub cause: Cause,
    pub reason: String,
    pub until: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    UsageLimit,
    Login,
}

pub fn current(db: &Db) -> Result<Option<Pause>> {
    rows::fact(db, FACT)
}

/// Starts the pause that an ending calls for, if it calls for one.
pub fn follow(db: &Db, ending: &Ending, now: Time) -> Result<()> {
    let (cause, until) = match ending {
        Ending::UsageLimit { resets_at, .. } => (
            Cause::UsageLimit,
            resets_at.filter(|reset| *reset > now).unwrap_or(clock::after(now, LIMIT_RETRY)),
        ),
        Ending::LoginRefused(_) => (Cause::Login, clock::after(now, LOGIN_RETRY)),
        _ => return Ok(()),
    };
    if current(db)?.is_none_or(|pause| pause.until <= until) {
        rows::set_fact(db, FACT, &Pause { cause, reason: ending.reason(), until })?;
    }
    Ok(())
}
