//! What `status --json` prints. Users' scripts rely on these JSON keys.

use serde::Serialize;

use crate::base::clock::Time;
use crate::model::{Health, Provider, Window};
use crate::run::admission::budget::Meter;
use crate::run::admission::pause::Pause;
use crate::store::holder::Holder;
use crate::store::tally::Tally;
use crate::store::unmerged::Unmerged;
use crate::work::job::listing::Listed;

#[derive(Serialize)]
pub struct Overview {
    pub at: Time,
    pub worker: Holder,
    pub running: Vec<Running>,
    /// Open requests: questions and approvals, then alerts. Each kind oldest first.
    pub attention: Vec<OpenRequest>,
    pub attention_total: usize,
    /// The cards that wait for a verdict.
    pub to_review: super::review::ToReview,
    /// Done cards whose work is in no branch, newest first.
    pub not_merged: Vec<Unmerged>,
    pub orgs: Vec<OrgState>,
    /// The due ones first, then by their next time.
    pub jobs: Vec<Listed>,
    /// Job files that cannot be used.
    pub job_problems: Vec<String>,
    /// With today's cost.
    pub agents: Vec<super::agents::Listed>,
    pub agent_problems: Vec<String>,
    pub pauses: Vec<Pause>,
    pub today: Tally,
    pub budgets: Vec<Meter>,
    pub windows: Vec<Window>,
}

#[derive(Serialize)]
pub struct Running {
    pub id: String,
    pub kind: &'static str,
    pub org: String,
    pub title: String,
    pub url: Option<String>,
    pub started_at: Time,
    pub seconds: u64,
    pub doing: String,
    /// When it last wrote anything.
    pub active_at: Option<Time>,
}

#[derive(Serialize)]
pub struct OpenRequest {
    pub id: i64,
    pub kind: &'static str,
    #[serde(skip)]
    pub scope: String,
    pub org: Option<String>,
    pub title: String,
    pub body: String,
    pub run_id: Option<String>,
    /// The title of the task or job that asked.
    pub asked_by: Option<String>,
    pub opened_at: Time,
    pub expires_at: Option<Time>,
}

#[derive(Serialize)]
pub struct OrgState {
    pub name: String,
    /// Why no task may start on any runner.
    pub held: Option<Reason>,
    /// Those of its tasks. Left out if that is Claude alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub runners: Vec<RunnerState>,
    pub queue: Queue,
    pub unsent: Unsent,
    pub memory: Health,
}

#[derive(Serialize)]
pub struct RunnerState {
    pub name: Provider,
    /// Why nothing may start on it.
    pub held: Option<Reason>,
}

impl Overview {
    /// Whether tasks use any runner but Claude.
    pub fn has_other_runners(&self) -> bool {
        self.orgs.iter().any(|org| !org.runners.is_empty())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reason {
    pub reason: String,
    /// When it ends by itself, if that is known.
    pub until: Option<Time>,
    #[serde(skip)]
    pub is_no_slot: bool,
}

#[derive(Serialize)]
pub struct Queue {
    /// Claims between two runs, then the first Ready cards in the order of work.
    pub cards: Vec<Queued>,
    pub total: usize,
    /// When this list of Ready cards was first seen. `None` before the first poll.
    pub as_of: Option<Time>,
    /// Why the board could not be asked just now.
    pub error: Option<String>,
}

#[derive(Serialize)]
pub struct Queued {
    pub task_id: String,
    pub title: String,
    pub url: String,
    /// False for a Ready card.
    pub claimed: bool,
    /// It cannot start until a person changes something.
    pub needs_person: bool,
    pub reason: String,
    pub until: Option<Time>,
}

#[derive(Default, Serialize)]
pub struct Unsent {
    pub pending: usize,
    pub set_aside: usize,
    pub oldest: Option<Time>,
    pub error: Option<String>,
}
