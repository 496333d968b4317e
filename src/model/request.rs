//! What waits for a person: a question, an approval or an alert.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::run::Run;
use crate::base::clock::{self, Time};
use crate::base::text::words;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RequestKind {
    /// A condition that a person should fix. It closes when the condition is gone.
    #[default]
    Alert,
    /// A session's question. Its run ends, and resumes on the answer.
    Question,
    /// A tool call that waits for a yes or a no.
    Approval,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    Answered(String),
    Expired,
    /// By the session itself, or because its claim or run has ended.
    Withdrawn,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub id: i64,
    pub kind: RequestKind,
    /// Who raises and closes it. A key is open at most once in its scope.
    pub scope: String,
    pub key: String,
    pub org: Option<String>,
    pub title: String,
    pub body: String,
    /// A question whose body is a plan, which the answer `approve` releases.
    pub is_plan: bool,
    /// What an approval is for. Its `body` has the same as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<AskedCall>,
    /// An open alert that a person has seen. It is in no list, and does not alert again.
    pub is_dismissed: bool,
    pub opened_at: Time,
    pub expires_at: Option<Time>,
    pub closed_at: Option<Time>,
    /// `None` while it is open, and for an alert.
    pub resolution: Option<Resolution>,
    /// The person who answered, if the answer came with a name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<String>,
    /// The run that asked.
    pub run_id: Option<String>,
}

/// A tool call that waits for approval, with its secrets masked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AskedCall {
    pub tool: String,
    pub input: serde_json::Value,
    pub subagent: Option<String>,
    /// Why the `action-gate` engine did not let it go.
    pub why: Option<String>,
}

impl RequestKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Request {
    /// A request that the run opens now, and that expires after `life`.
    pub fn of_run(kind: RequestKind, run: &Run, now: Time, life: Duration) -> Request {
        let (org, run_id) = (Some(run.org.clone()), Some(run.id.clone()));
        let expires_at = Some(clock::after(now, life));
        Request { kind, org, run_id, opened_at: now, expires_at, ..Request::default() }
    }

    pub fn has_expired(&self, now: Time) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= now)
    }

    /// Identifies what an alert says, apart from figures such as its age or the free space.
    pub fn version(&self) -> String {
        words::digest(&self.title.replace(|c: char| c.is_ascii_digit(), ""), 12)
    }

    pub fn answer(&self) -> Option<&str> {
        match &self.resolution {
            Some(Resolution::Answered(text)) => Some(text),
            _ => None,
        }
    }

    /// For the middle of a sentence.
    pub fn answerer(&self) -> &str {
        self.answered_by.as_deref().unwrap_or("a person")
    }

    pub fn state(&self) -> &'static str {
        match (&self.resolution, self.closed_at) {
            (_, None) => "open",
            (Some(Resolution::Answered(_)), _) => "answered",
            (Some(Resolution::Expired), _) => "expired",
            (Some(Resolution::Withdrawn), _) => "withdrawn",
            (None, _) => "cleared",
        }
    }
}
