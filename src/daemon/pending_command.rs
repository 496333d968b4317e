//! A command that waits for the turns it asked for.

use std::collections::HashSet;
use std::task::Poll;

use tokio::sync::oneshot;
use tokio::task::Id;

use super::Code;
use super::control::Reply;
use super::round::Turn;

pub struct Ticket {
    /// Turns that have not started yet.
    pub left: HashSet<Turn>,
    /// Every turn that it ever had, so that a retry is left to the next tick.
    had: HashSet<Turn>,
    /// Orgs that have had their task, and get more only while the tick has slots to fill.
    filling: HashSet<Turn>,
    is_full: bool,
    pub running: HashSet<Id>,
    pub reply: Reply,
    /// Whether its runs' outcomes decide its exit code.
    pub wants_outcomes: bool,
    /// Whether its turns end when its command leaves.
    pub is_attended: bool,
    sender: oneshot::Sender<Reply>,
}

impl Ticket {
    pub fn new(sender: oneshot::Sender<Reply>) -> Ticket {
        Ticket {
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

    pub fn add(&mut self, turn: Turn) {
        if self.had.insert(turn.clone()) {
            self.left.insert(turn);
        }
    }

    pub fn started(&mut self, turn: &Turn, id: Id) {
        if !self.left.remove(turn) {
            return;
        }
        self.running.insert(id);
        if matches!(turn, Turn::Org(_)) && !self.is_full {
            self.left.insert(turn.clone());
            self.filling.insert(turn.clone());
        }
    }

    pub fn stop_filling(&mut self) {
        self.is_full |= !self.filling.is_empty();
        let filling = std::mem::take(&mut self.filling);
        self.left.retain(|turn| !filling.contains(turn));
    }

    /// For a turn that came to nothing.
    pub fn give_back(&mut self, turn: &Turn) {
        self.filling.remove(turn);
        self.left.insert(turn.clone());
    }

    /// A turn that only fills spare slots may be held back without that being a failure.
    pub fn is_owed(&self, turn: &Turn) -> bool {
        !self.filling.contains(turn)
    }

    pub fn exclude(&mut self, turn: Turn) {
        self.had.insert(turn);
    }

    pub fn has_had(&self, turn: &Turn) -> bool {
        self.had.contains(turn)
    }

    pub fn complain(&mut self, code: Code, complaint: &str) {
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

/// Waits for an attended ticket's command to leave, and takes that ticket out.
pub async fn next_abandoned(tickets: &mut Vec<Ticket>) -> Ticket {
    std::future::poll_fn(|waker| {
        let is_abandoned =
            |ticket: &mut Ticket| ticket.is_attended && ticket.sender.poll_closed(waker).is_ready();
        tickets.extract_if(.., is_abandoned).next().map_or(Poll::Pending, Poll::Ready)
    })
    .await
}
