//! A write that waits, and what each answer from the board means for it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::clock::{self, Time};
use crate::config::schema::{Fact, Stage};
use crate::services::board::{BoardError, Entry, Note, Proposal};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// Facts are not worth holding up the card's next claim for.
const RETRIES_OF_FACTS: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    pub org: String,
    pub board: String,
    /// Writes of one lane keep their order. It is a card's id, or the token of an entry without a card.
    pub lane: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Write {
    /// Dropped if the card is not in `expect`. Blocked means Review on a board without it.
    Move { expect: Stage, to: Stage },
    Note {
        note: Note,
        /// The worker's own words alone, for when the full text is refused.
        plain: String,
        /// The session whose entry the note links to, once that entry exists.
        journal: Option<String>,
    },
    Entry {
        entry: Entry,
        /// Something other than this outbox may have written the entry.
        look_first: bool,
    },
    /// Files a task, or brings the open one with the same token up to date.
    Proposal(Proposal),
    /// The card's cost, branch and outcome. It follows the status.
    Facts(Vec<(Fact, String)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Landed,
    /// A person's change came first.
    Dropped,
    /// It can never succeed; its text is kept.
    SetAside,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: i64,
    pub address: Address,
    pub write: Write,
    pub queued_at: Time,
    pub fate: Option<Fate>,
    pub failures: u32,
    pub not_before: Time,
    /// The board's own demand, which a restart does not lift.
    pub forbidden_until: Option<Time>,
    /// When the last try was sent, for as long as nobody knows whether it was saved.
    pub unsure_since: Option<Time>,
    pub text_refused: bool,
    pub error: Option<String>,
}

impl Write {
    pub fn replaces(&self, earlier: &Write) -> bool {
        match (self, earlier) {
            (Write::Move { .. }, Write::Move { .. }) | (Write::Facts(_), Write::Facts(_)) => true,
            (Write::Entry { entry, .. }, Write::Entry { entry: earlier, .. }) => entry.token == earlier.token,
            (Write::Proposal(proposal), Write::Proposal(earlier)) => proposal.token == earlier.token,
            _ => false,
        }
    }

    pub fn text(&self) -> Option<String> {
        match self {
            Write::Move { .. } => None,
            Write::Facts(facts) => Some(
                facts
                    .iter()
                    .map(|(fact, value)| format!("{}: {value}", fact.key()))
                    .collect::<Vec<_>>()
                    .join("\n"),
            ),
            Write::Note { note, .. } => Some(note.text.clone()),
            Write::Entry { entry, .. } => Some(format!("{}\n\n{}", entry.title, entry.body)),
            Write::Proposal(proposal) => Some(format!("{}\n\n{}", proposal.title, proposal.body)),
        }
    }
}

impl Fate {
    pub fn name(self) -> &'static str {
        ["landed", "dropped", "set_aside"][self as usize]
    }
}

impl Item {
    pub fn describe(&self) -> String {
        let what = match &self.write {
            Write::Move { to, .. } => format!("the move to {}", to.default_name()),
            Write::Note { .. } => "a comment".into(),
            Write::Entry { .. } => "the journal entry".into(),
            Write::Proposal(_) => "the proposed task".into(),
            Write::Facts(_) => "the update of the properties".into(),
        };
        format!("{what} for {}", self.address.lane)
    }

    pub fn due(&self) -> Time {
        self.forbidden_until.map_or(self.not_before, |until| until.max(self.not_before))
    }

    pub(super) fn fail(&mut self, error: &BoardError, now: Time) {
        self.error = Some(error.to_string());
        let is_move = matches!(self.write, Write::Move { .. });
        let is_entry = matches!(self.write, Write::Entry { .. } | Write::Proposal(_));
        let is_facts = matches!(self.write, Write::Facts(_));
        match error {
            BoardError::RetryAfter(wait) => self.forbidden_until = Some(clock::after(now, *wait)),
            BoardError::Schema(_) | BoardError::TextRefused(_) if is_facts => {
                self.fate = Some(Fate::SetAside)
            }
            BoardError::Unavailable(_) | BoardError::Unsure { .. }
                if is_facts && self.failures >= RETRIES_OF_FACTS =>
            {
                self.fate = Some(Fate::SetAside)
            }
            BoardError::TextRefused(_) if !is_move && !self.text_refused => self.text_refused = true,
            // A status has no text of ours to fall back from, and must not be given up.
            BoardError::TextRefused(_) if is_move => self.retry_later(now),
            // Mended bindings let it through. An entry does not wait for that, since it would hold up its card.
            BoardError::Schema(_) if !is_entry => self.retry_later(now),
            BoardError::Unavailable(_) | BoardError::Unsure { .. } => self.retry_later(now),
            BoardError::Gone(_) if !is_entry => self.fate = Some(Fate::Dropped),
            _ => self.fate = Some(Fate::SetAside),
        }
    }

    fn retry_later(&mut self, now: Time) {
        self.failures += 1;
        self.not_before = clock::after(now, clock::backoff(FIRST_RETRY, self.failures, LONGEST_RETRY));
    }
}
