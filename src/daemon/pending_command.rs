//! A command that waits for the runs it asked for.

use std::collections::HashSet;
use std::task::Poll;

use tokio::sync::oneshot;
use tokio::task::Id;

use super::Code;
use super::control::Reply;
use super::rotation::Candidate;

pub struct PendingCommand {
    /// Candidates that have not started yet.
    pub left: HashSet<Candidate>,
    /// Every candidate that was ever added, so that a retry is left to the next tick.
    had: HashSet<Candidate>,
    /// Orgs that have started a task, and start more only while the tick has free slots.
    filling: HashSet<Candidate>,
    is_full: bool,
    pub running: HashSet<Id>,
    pub reply: Reply,
    /// Whether its runs' outcomes decide its exit code.
    pub wants_outcomes: bool,
    /// Whether its runs are cancelled when the caller disconnects.
    pub is_attended: bool,
    sender: oneshot::Sender<Reply>,
}

impl PendingCommand {
    pub fn new(sender: oneshot::Sender<Reply>) -> PendingCommand {
        PendingCommand {
            left: HashSet::new(),
            had: HashSet::new(),
            filling: HashSet::new(),
            is_full: false,
            running: HashSet::new(),
            reply: Reply::default(),
            wants_outcomes: true,
            is_attended: false,
            sender,
        }
    }

    pub fn add(&mut self, candidate: Candidate) {
        if self.had.insert(candidate.clone()) {
            self.left.insert(candidate);
        }
    }

    pub fn started(&mut self, candidate: &Candidate, id: Id) {
        if !self.left.remove(candidate) {
            return;
        }
        self.running.insert(id);
        if matches!(candidate, Candidate::Org(_)) && !self.is_full {
            self.left.insert(candidate.clone());
            self.filling.insert(candidate.clone());
        }
    }

    pub fn stop_filling(&mut self) {
        self.is_full |= !self.filling.is_empty();
        let filling = std::mem::take(&mut self.filling);
        self.left.retain(|candidate| !filling.contains(candidate));
    }

    /// For a candidate that started no run.
    pub fn give_back(&mut self, candidate: &Candidate) {
        self.filling.remove(candidate);
        self.left.insert(candidate.clone());
    }

    /// False for a candidate that only fills spare slots. It is no failure if that one cannot start.
    pub fn is_required(&self, candidate: &Candidate) -> bool {
        !self.filling.contains(candidate)
    }

    pub fn exclude(&mut self, candidate: Candidate) {
        self.had.insert(candidate);
    }

    pub fn has_had(&self, candidate: &Candidate) -> bool {
        self.had.contains(candidate)
    }

    pub fn report(&mut self, code: Code, complaint: &str) {
        self.reply.code = self.reply.code.max(code);
        if !self.reply.complaints.iter().any(|other| other == complaint) {
            self.reply.complaints.push(complaint.to_string());
        }
    }

    pub fn is_done(&self) -> bool {
        self.left.is_empty() && self.running.is_empty()
    }

    pub fn answer(self) {
        // The command may have been interrupted.
        let _ = self.sender.send(self.reply);
    }
}

/// Waits until the caller of an attended command disconnects, and removes that command.
pub async fn next_abandoned(commands: &mut Vec<PendingCommand>) -> PendingCommand {
    std::future::poll_fn(|waker| {
        let is_abandoned = |command: &mut PendingCommand| {
            command.is_attended && command.sender.poll_closed(waker).is_ready()
        };
        commands.extract_if(.., is_abandoned).next().map_or(Poll::Pending, Poll::Ready)
    })
    .await
}
