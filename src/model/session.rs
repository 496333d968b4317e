//! What the worker remembers of a session between its runs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Provider, Totals};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionState {
    /// The runner that has its conversation, once it is `established`.
    pub provider: Provider,
    /// The CLI may have a conversation under this id, so the next run resumes it.
    pub established: bool,
    /// The runner's own id of the conversation, which a resume names.
    pub runner_id: Option<String>,
    pub worked: bool,
    /// The totals from which the CLI continues counting on a resume.
    pub totals: Totals,
    pub journal: JournalState,
    /// The latest that it gave in its current claim.
    pub result: Option<WorkResult>,
    /// Where the CLI keeps its transcripts.
    pub transcripts: Option<PathBuf>,
    /// A person has opened its task since its last run.
    pub was_opened: bool,
    /// `None` if it was never asked for a plan.
    pub plan: Option<PlanState>,
    /// The latest inbox messages that it took in, for a session on another runner. Empty with Claude alone.
    #[serde(rename = "heard", skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<String>,
}

/// In bytes.
const MESSAGES_LIMIT: usize = 200_000;

impl SessionState {
    /// The oldest go whole, since a cut could open a fence.
    pub fn keep_messages(&mut self, messages: impl IntoIterator<Item = String>) {
        self.messages.extend(messages);
        while self.messages.len() > 1 && self.messages.iter().map(String::len).sum::<usize>() > MESSAGES_LIMIT
        {
            self.messages.remove(0);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanState {
    /// It makes or revises its plan.
    Planning,
    /// Its plan has been put to a person.
    Proposed,
    Approved,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JournalState {
    #[default]
    Missing,
    /// Queued by the `journal` tool, as this write of the outbox.
    Queued(i64),
    /// The session wrote it on the board by itself.
    Found,
    Draft,
}

/// A message that waits in a session's inbox or an agent's mailbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InboxMessage {
    pub id: String,
    /// Ready to send: outside text in it is already fenced.
    pub text: String,
    /// How many agents' messages in a row led to it.
    #[serde(default)]
    pub hops: u32,
}

/// What a session says, through the `journal` tool, of how its work went.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkResult {
    Done,
    Partial,
    GaveUp,
    NoChangeNeeded,
}

impl WorkResult {
    pub fn flag(self) -> Option<String> {
        match self {
            WorkResult::Partial => Some("The session says that it did only part of the work.".into()),
            WorkResult::GaveUp => Some("The session says that it gave up.".into()),
            WorkResult::Done | WorkResult::NoChangeNeeded => None,
        }
    }
}
