//! How far the worker has followed a task's pull requests.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::PullRequest;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Following {
    /// By `PullRequest::key`.
    pub pulls: BTreeMap<String, Followed>,
    /// Since a person last spoke.
    pub rounds: u32,
    /// The alert for the cap on rounds has been raised.
    pub is_capped: bool,
    /// Stored with a round's claim. Its first run takes it, so a claim that is denied handles nothing.
    pub planned: Option<Round>,
    pub replies: Vec<PendingReply>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Followed {
    pub end: Option<PullEnd>,
    /// The keys of the events that a session was given, or that are ignored.
    pub handled: BTreeSet<String>,
    /// As they were when the last round began.
    pub heads: Heads,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heads {
    pub on_forge: String,
    pub published: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullEnd {
    Merged,
    Closed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Round {
    /// For the session.
    pub message: String,
    pub parts: Vec<RoundPart>,
    pub has_person_spoken: bool,
}

/// What a round handles of one pull request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RoundPart {
    pub request: PullRequest,
    pub head: String,
    pub events: Vec<String>,
    pub needs_reply: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PendingReply {
    pub request: PullRequest,
    pub claim_id: String,
}

impl PullRequest {
    pub fn key(&self) -> String {
        format!("{}#{}", self.project, self.number)
    }
}

impl Following {
    pub fn end_of(&self, request: &PullRequest) -> Option<PullEnd> {
        self.pulls.get(&request.key())?.end
    }

    pub fn has_handled(&self, request: &PullRequest, event: &str) -> bool {
        self.pulls.get(&request.key()).is_some_and(|pull| pull.handled.contains(event))
    }

    pub fn of(&mut self, request: &PullRequest) -> &mut Followed {
        self.pulls.entry(request.key()).or_default()
    }

    pub fn restart_count(&mut self) {
        (self.rounds, self.is_capped) = (0, false);
    }

    /// Counts the planned round, marks its events as handled, and returns its message.
    pub fn begin_round(&mut self, claim_id: &str) -> Option<String> {
        let round = self.planned.take()?;
        if round.has_person_spoken {
            self.restart_count();
        }
        (self.rounds, self.is_capped) = (self.rounds + 1, false);
        for RoundPart { request, head, events, needs_reply } in round.parts {
            let pull = self.of(&request);
            pull.handled.extend(events);
            pull.heads = Heads { on_forge: head, published: request.head.clone() };
            self.replies.extend(needs_reply.then(|| PendingReply { request, claim_id: claim_id.into() }));
        }
        Some(round.message)
    }
}
