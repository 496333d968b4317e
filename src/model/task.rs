//! What the worker keeps about a task across its claims.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Address, Following, Kind, Provider, PullRequest, RunKey, Workspace};
use crate::base::clock::Time;
use crate::base::text::cut;
use crate::config::Org;
use crate::config::task_settings::TaskSettings;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub org: String,
    pub board: String,
    pub id: String,
    pub title: String,
    pub url: String,
    pub session_id: String,
    /// The session replaces one that had worked here and was lost.
    pub replaces_session: bool,
    /// Those that it left for another runner, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_sessions: Vec<String>,
    pub workspace: Option<Workspace>,
    /// Set when an earlier task had this id, so that the two get different folders and branches.
    pub workspace_name: Option<String>,
    pub claim: Option<Claim>,
    /// How the board spelled In progress at the last claim.
    pub claimed_status: Option<String>,
    /// As its card had them at the last claim.
    pub card_settings: Vec<(String, String)>,
    pub seen: Seen,
    pub following: Following,
    /// The ids of the card's comments when its last question was posted, if they could be read.
    pub before_question: Option<Vec<String>>,
    /// The last reason that was posted on the card for not claiming it.
    #[serde(rename = "told")]
    pub last_notice: Option<String>,
    /// Set when the board refused a claim, so that it is not asked again on every poll.
    pub refused: Option<(Time, String)>,
    /// The latest of each repository.
    pub pull_requests: Vec<PullRequest>,
    /// `accept` or the forge has merged its work, and no claim has begun since.
    pub is_merged: bool,
    /// The ids of its card's blockers at the last claim.
    pub blockers: Vec<String>,
    /// The ids of the tasks that have started on top of its work.
    pub dependents: Vec<String>,
    /// Its next claim from Ready gets a new session and a new workspace.
    pub wants_fresh_start: bool,
    /// For the first report after a fresh start: where the earlier try is.
    pub fresh_start_note: Option<String>,
    /// Those of earlier tries that a fresh start could not remove. `gc` lists and discards them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_workspaces: Vec<Workspace>,
}

impl Task {
    pub fn key(&self) -> RunKey {
        RunKey::new(&self.org, Kind::Task, &self.id)
    }

    pub fn workspace_name(&self) -> &str {
        self.workspace_name.as_ref().unwrap_or(&self.id)
    }

    /// For messages.
    pub fn label(&self) -> String {
        format!("{}: the task \"{}\" ({})", self.org, cut::line(&self.title, 80), self.id)
    }

    pub fn address(&self) -> Address {
        Address { org: self.org.clone(), board: self.board.clone(), lane: self.id.clone() }
    }

    /// The first repository, whose settings count.
    pub fn repo(&self) -> Option<&str> {
        Some(&self.workspace.as_ref()?.trees.first()?.repo)
    }

    pub fn repos(&self) -> Vec<String> {
        let trees = self.workspace.iter().flat_map(|workspace| &workspace.trees);
        trees.filter(|tree| !tree.retired).map(|tree| tree.repo.clone()).collect()
    }

    pub fn settings<'a>(&self, org: &'a Org) -> &'a TaskSettings {
        org.tasks_in(self.repo().unwrap_or_default())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub id: String,
    pub phase: Phase,
    #[serde(default)]
    pub used: Used,
    /// It took the card from Review, for news on its pull request.
    #[serde(default)]
    pub is_round: bool,
}

/// What counts against the claim's limits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Used {
    pub attempts: u32,
    /// How often a failed check went back to the session.
    pub check_rounds: u32,
    /// A rejected conversation has been replaced.
    pub has_restarted: bool,
    pub time: Duration,
    pub cost_usd: f64,
    pub tokens: u64,
    /// The runners that it left because they were down.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub down: Vec<Provider>,
    pub prompted: bool,
    pub worked: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// This write of the outbox moves the card to In progress.
    Claiming {
        write: i64,
    },
    Running {
        run: String,
    },
    /// The same session resumes then.
    Due {
        at: Time,
    },
    /// The card is handed back, and the session resumes when one of these requests is answered.
    Waiting {
        questions: Vec<i64>,
    },
}

impl Phase {
    pub fn is_between_runs(&self) -> bool {
        !matches!(self, Phase::Claiming { .. } | Phase::Running { .. })
    }
}

/// Fingerprints of what the session has been shown of its card.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Seen {
    pub claim_id: String,
    pub body: String,
    pub comments: Vec<String>,
    pub files: Vec<String>,
}
