//! The state of an org's memory, in the words that a run's record, the log and `doctor` share.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::clock::{self, Time};
use crate::base::text::{cut, secrets, words};
use crate::config::finding::Finding;

/// One missed nightly refresh shows by the next afternoon.
const STALE_AFTER: Duration = Duration::from_secs(36 * 3600);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HealthState {
    #[default]
    Ok,
    Stale,
    Missing,
    Corrupt,
    Slow,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    pub state: HealthState,
    pub cause: Option<String>,
    /// Unknown for an outside program, and for a mirror that was never built.
    pub age_seconds: Option<u64>,
    /// Whether `agent_ctx_bin` was asked.
    pub outside: bool,
}

impl Health {
    pub fn fault(state: HealthState, cause: impl fmt::Display) -> Health {
        Health { state, cause: Some(cut::line(&secrets::mask(&cause.to_string()), 400)), ..Health::default() }
    }

    pub fn of_refresh(refreshed_at: Option<Time>, now: Time) -> Health {
        let Some(age) = refreshed_at.map(|time| clock::between(time, now)) else {
            return Health::fault(
                HealthState::Missing,
                "no `mirror` has run to its end, so memory is incomplete",
            );
        };
        let state = if age > STALE_AFTER { HealthState::Stale } else { HealthState::Ok };
        Health { state, age_seconds: Some(age.as_secs()), ..Health::default() }
    }

    /// A refresh that failed shows at once, and not only when the mirror has grown old.
    pub fn after_failure(self, failure: Option<String>) -> Health {
        let Some(failure) = failure else { return self };
        let state = if self.state == HealthState::Ok { HealthState::Stale } else { self.state };
        Health {
            age_seconds: self.age_seconds,
            ..Health::fault(state, format!("its last refresh failed: {failure}"))
        }
    }

    /// `None` when all is well.
    pub fn fix(&self, org: &str) -> Option<String> {
        Some(match self.state {
            HealthState::Ok => return None,
            _ if self.outside => {
                "fix that program, or remove `agent_ctx_bin` to use the built-in memory".into()
            }
            HealthState::Stale => {
                format!("run `agent-worker mirror {org}`, and see that a job does so every night")
            }
            HealthState::Missing | HealthState::Corrupt => format!("run `agent-worker mirror {org}`"),
            HealthState::Slow | HealthState::Failed => {
                "check the disk and the permissions of `mirror/` in `state_dir`".into()
            }
        })
    }

    pub fn complaint(&self, org: &str) -> Option<String> {
        self.fix(org).map(|fix| format!("{self}; {fix}"))
    }

    pub fn finding(&self, org: &str) -> Finding {
        let finding = match self.fix(org) {
            Some(fix) => Finding::warn("memory", self.to_string(), fix),
            None => Finding::ok("memory", self.to_string()),
        };
        Finding { org: Some(org.into()), ..finding }
    }
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.outside { "`agent_ctx_bin` " } else { "the mirror " })?;
        f.write_str(match self.state {
            HealthState::Ok => "works",
            HealthState::Stale => "is stale",
            HealthState::Missing => "is missing",
            HealthState::Corrupt => "is corrupt",
            HealthState::Slow => "is too slow",
            HealthState::Failed => "failed",
        })?;
        if let Some(age) = self.age_seconds {
            write!(f, " ({} old)", words::duration(Duration::from_secs(age)))?;
        }
        self.cause.iter().try_for_each(|cause| write!(f, ": {cause}"))
    }
}
