//! The record of one run.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::{
    After, AfterState, Change, Check, CheckResult, Ending, Health, Listener, Provider, PullRequest, Stop,
    Totals, WorkResult,
};
use crate::base::clock::{self, Time};
use crate::base::text::words;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    #[default]
    Task,
    Job,
    Agent,
    /// A one-off session on an agent's behalf.
    Subagent,
}

/// What a run is for. At most one run with a key is live.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunKey {
    pub org: String,
    pub kind: Kind,
    /// A task's id, or the name of a job or an agent.
    pub subject: String,
}

/// What a session is in its agent's family, which decides its tools.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Home,
    Root,
    Child,
    /// With its depth, from 1.
    Subagent(u32),
    /// It summarizes an agent's history.
    #[serde(rename = "scribe")]
    Summarizer,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Done,
    Flagged,
    Failed,
    Interrupted,
    Paused,
    Waiting,
    Cancelled,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub id: String,
    pub kind: Kind,
    pub org: String,
    /// A task's id, or the name of a job or an agent.
    pub subject: String,
    /// Set if it is a step of a flow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<StepOf>,
    pub role: Option<Role>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listener: Option<Listener>,
    pub provider: Provider,
    pub title: String,
    pub url: Option<String>,
    pub claim_id: Option<String>,
    pub session_id: Option<String>,
    pub repo: Option<String>,
    pub branch: Option<String>,
    /// The working directory.
    pub workspace: Option<PathBuf>,
    /// Its children have the token of the org's tracker.
    pub holds_token: bool,
    /// Its session could change nothing.
    pub read_only: bool,
    /// It makes its task's plan, and does not carry the task out.
    pub is_plan: bool,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// Time that does not count toward `timeout`: the machine slept, or the run waited for a slot.
    pub idle: Duration,
    /// Set just before the session gets its first message.
    pub prompted: bool,
    pub worked: bool,
    /// As recall found it. `None` for a run without a fresh prompt.
    pub memory: Option<Health>,
    /// Known once its processes are gone. The outcome follows when the board has been consulted.
    pub ending: Option<Ending>,
    pub outcome: Option<Outcome>,
    pub reason: Option<String>,
    pub model: Option<String>,
    pub turns: u64,
    /// What `max_tokens` counts.
    pub tokens: u64,
    /// Without a price it is unpriced, which is not free.
    pub spent: Option<Totals>,
    pub summary: String,
    /// The summary is a final answer, and not something said on the way.
    pub has_final_answer: bool,
    pub result: Option<WorkResult>,
    /// The `model` setting that it ran with.
    pub asked_model: Option<String>,
    /// Those that `publish` opened or updated for its work.
    pub pull_requests: Vec<PullRequest>,
    pub actions: Vec<String>,
    pub denials: Vec<Denial>,
    /// `None` when they could not be listed.
    pub changes: Option<Vec<Change>>,
    /// `None` for a job, and for a task whose run ended before it began.
    pub check: Option<Check>,
    pub after: Option<After>,
    /// Reasons to flag the run.
    pub flags: Vec<String>,
    /// Remarks for the report that do not flag the run.
    pub notes: Vec<String>,
    pub report: Option<String>,
}

/// A run's place in a flow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepOf {
    /// The flow's name. An agent's turn has the agent as its subject.
    pub job: String,
    /// The same for all the runs of one pass through the flow.
    pub attempt: String,
    /// From 1.
    pub number: u32,
    pub of: u32,
    pub label: String,
}

/// Random, so that a few characters of it are already unique.
pub fn new_id() -> String {
    uuid::Uuid::new_v4().simple().to_string().chars().take(12).collect()
}

impl RunKey {
    /// A subagent shares the key of its agent.
    pub fn new(org: &str, kind: Kind, subject: &str) -> RunKey {
        let kind = if kind == Kind::Subagent { Kind::Agent } else { kind };
        RunKey { org: org.into(), kind, subject: subject.into() }
    }
}

impl fmt::Display for RunKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.org, self.kind.name(), self.subject)
    }
}

impl Role {
    /// The depth of the subagents that it starts. `None` if it may start none.
    pub fn depth_of_child(self) -> Option<u32> {
        match self {
            Role::Home | Role::Root | Role::Child => Some(1),
            Role::Subagent(1) => Some(2),
            Role::Subagent(_) | Role::Summarizer => None,
        }
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Outcome {
    /// For a run that is not retried.
    pub fn of(ending: &Ending) -> Outcome {
        match ending {
            Ending::Finished => Outcome::Done,
            Ending::TurnLimit
            | Ending::CostLimit
            | Ending::TokenLimit
            | Ending::TimeLimit
            | Ending::Failed(_) => Outcome::Failed,
            Ending::UsageLimit { .. } | Ending::LoginRefused(_) | Ending::BudgetSpent | Ending::Held(_) => {
                Outcome::Paused
            }
            Ending::Fault(..) | Ending::SessionLost | Ending::Stopped(Stop::Shutdown) => Outcome::Interrupted,
            Ending::Stopped(_) => Outcome::Cancelled,
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Run {
    /// Whether its `after` command has no result yet.
    pub fn is_after_pending(&self) -> bool {
        self.after.as_ref().is_some_and(|after| matches!(after.state, AfterState::Due | AfterState::Running))
    }

    pub fn new(kind: Kind, org: &str, subject: &str, title: &str, now: Time) -> Run {
        Run {
            id: new_id(),
            kind,
            org: org.into(),
            subject: subject.into(),
            title: title.into(),
            started_at: now,
            ..Run::default()
        }
    }

    pub fn key(&self) -> RunKey {
        RunKey::new(&self.org, self.kind, &self.subject)
    }

    /// Its title, with its place in a flow.
    pub fn heading(&self) -> String {
        let Some(StepOf { job, number, of, label, .. }) = &self.step else { return self.title.clone() };
        format!("{job} {number}/{of}: {label}")
    }

    pub fn task_id(&self) -> Option<&str> {
        (self.kind == Kind::Task).then_some(&self.subject)
    }

    /// What a reader of a finished run should know at a glance: whether its work was checked, and denied tools.
    pub fn caveats(&self) -> Vec<String> {
        let is_finished = matches!(self.outcome, Some(Outcome::Done | Outcome::Flagged));
        let check = self.check.as_ref().filter(|_| is_finished).map(|check| match check.result {
            CheckResult::Passed => "checked",
            CheckResult::Failed => "check failed",
            CheckResult::NotChecked => "not checked",
        });
        let denied = (!self.denials.is_empty())
            .then(|| format!("{} denied", words::count(self.denials.len(), "tool call")));
        check.map(String::from).into_iter().chain(denied).collect()
    }

    pub fn cost_usd(&self) -> Option<f64> {
        self.spent.as_ref().and_then(Totals::price)
    }

    pub fn duration(&self, now: Time) -> Duration {
        clock::between(self.started_at, self.ended_at.unwrap_or(now))
    }

    pub fn end(&mut self, ending: Ending, now: Time) {
        (self.ending, self.ended_at) = (Some(ending), Some(now));
    }

    pub fn decide(&mut self, outcome: Outcome, reason: &str, now: Time) {
        self.outcome = Some(outcome);
        self.reason = Some(crate::base::text::secrets::mask(reason)).filter(|reason| !reason.is_empty());
        self.ended_at.get_or_insert(now);
    }

    /// For the log.
    pub fn label(&self) -> String {
        format!(
            "{}: {} \"{}\" (run {})",
            self.org,
            self.kind.name(),
            crate::base::text::cut::line(&self.heading(), 80),
            self.id
        )
    }

    pub fn log_outcome(&self) {
        let line = format!("{} is {}", self.label(), self.outcome.map_or("live", Outcome::name));
        match (&self.reason, self.outcome) {
            (Some(reason), Some(Outcome::Failed)) => tracing::error!("{line}: {reason}"),
            (Some(reason), Some(Outcome::Flagged | Outcome::Interrupted | Outcome::Paused)) => {
                tracing::warn!("{line}: {reason}")
            }
            (Some(reason), _) => tracing::info!("{line}: {reason}"),
            (None, _) => tracing::info!("{line}"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Denial {
    pub call: String,
    /// A line for `config.yaml`.
    pub allow_with: String,
    /// Why the approval gate denied it. Then that line would not help.
    pub gate: Option<String>,
    /// What `allowed_tools` needs to admit it.
    pub rules: Vec<String>,
    /// What `add_dirs` needs. Until there is `advice`, every path that the call names.
    pub folders: Vec<String>,
    /// What to do, as a sentence.
    pub advice: String,
}
