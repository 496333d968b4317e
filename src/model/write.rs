//! A write to a board, as the outbox stores it.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::base::clock::Time;
use crate::config::schema::{Fact, Stage};

/// Something that the worker says on a card.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    /// One word such as `run:<id>`, unique on the card, by which the note is found again.
    pub marker: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// `session:<id>`
    pub token: String,
    pub title: String,
    pub body: String,
    pub task_id: Option<String>,
    pub draft: bool,
}

/// A card to file: one that a session proposes, or one that a person adds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// `<kind>:<hex digits>`, by which the card is found again. The kind `proposal` is for a session's.
    pub token: String,
    pub title: String,
    pub body: String,
    /// Names of repositories. Empty leaves them to the project.
    #[serde(default)]
    pub repos: Vec<String>,
    /// The board's id of a project.
    #[serde(default)]
    pub project: Option<String>,
    /// Ids of cards, or tokens of earlier proposals.
    #[serde(default)]
    pub blocked_by: Vec<String>,
    #[serde(default)]
    pub priority: Option<f64>,
    /// The id of the card that this one was split from.
    #[serde(default)]
    pub parent: Option<String>,
    /// Files it in Ready. Only a person's command or job file may ask for that.
    #[serde(default)]
    pub is_ready: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EntryLink {
    pub id: String,
    pub url: String,
}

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
    /// A comment that a person gave through a command. It is read back as that person's.
    Feedback {
        /// One word, unique on the card.
        marker: String,
        text: String,
        #[serde(default)]
        author: Option<String>,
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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WriteResult {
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
    #[serde(rename = "fate")]
    pub result: Option<WriteResult>,
    pub failures: u32,
    pub not_before: Time,
    /// From the board's `Retry-After`, which a restart does not lift.
    pub forbidden_until: Option<Time>,
    /// When the last try was sent, for as long as nobody knows whether it was saved.
    pub unsure_since: Option<Time>,
    /// A request was sent, and its answer was never stored.
    #[serde(default)]
    pub is_unanswered: bool,
    pub text_refused: bool,
    pub error: Option<String>,
}

impl Proposal {
    /// The start of a session's token.
    pub const PROPOSED: &str = "proposal:";
    /// The same, as a title shows it.
    pub const IN_TITLE: &str = "[proposal:";
    /// The start of the token of a task that a person added. It is used once.
    pub const ADDED: &str = "added:";

    /// The start of a recurring task's token.
    pub const RECURRING: &str = "job:";

    /// A card's title without the token that ends it on Notion.
    pub fn plain_title(title: &str) -> &str {
        let is_token = |text: &str| {
            let digits = text.strip_prefix(Proposal::PROPOSED).or(text.strip_prefix(Proposal::RECURRING));
            digits.is_some_and(|digits| digits.len() == 10 && digits.chars().all(|c| c.is_ascii_hexdigit()))
        };
        let split = title.strip_suffix(']').and_then(|rest| rest.rsplit_once(" ["));
        split.filter(|(_, token)| is_token(token)).map_or(title, |(plain, _)| plain)
    }

    pub fn is_added(&self) -> bool {
        self.token.starts_with(Proposal::ADDED)
    }

    pub fn stage(&self) -> Stage {
        if self.is_ready { Stage::Ready } else { Stage::Unreleased }
    }
}

impl Note {
    const FEEDBACK: &str = "feedback:";

    /// Only the marker says that it is a person's, since no text of a note can forge a marker.
    pub fn feedback(marker: &str, text: String, author: Option<&str>) -> Note {
        let in_word = |c: char| if c.is_alphanumeric() { c } else { '-' };
        let name = |name: &str| format!("@{}", name.trim().chars().take(80).map(in_word).collect::<String>());
        let marker = format!("{}{marker}{}", Note::FEEDBACK, author.map(name).unwrap_or_default());
        let signature = Note::signature(&marker).map_or(String::new(), |line| format!("\n\n{line}"));
        Note { marker, text: text + &signature }
    }

    /// The last line of feedback that has an author, since a board may hide the marker.
    pub fn signature(marker: &str) -> Option<String> {
        Note::author_of_feedback(marker).map(|name| format!("(from {name})"))
    }

    pub fn is_feedback(marker: &str) -> bool {
        marker.starts_with(Note::FEEDBACK)
    }

    pub fn author_of_feedback(marker: &str) -> Option<String> {
        marker.rsplit_once('@').map(|(_, name)| name.into())
    }
}

impl Write {
    /// A comment that links to no journal entry.
    pub fn note(marker: String, text: String, plain: &str) -> Write {
        Write::Note { note: Note { marker, text }, plain: plain.into(), journal: None }
    }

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
            Write::Feedback { text, .. } => Some(text.clone()),
            Write::Entry { entry, .. } => Some(format!("{}\n\n{}", entry.title, entry.body)),
            Write::Proposal(proposal) => Some(format!("{}\n\n{}", proposal.title, proposal.body)),
        }
    }
}

impl WriteResult {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Item {
    pub fn describe(&self) -> String {
        let what = match &self.write {
            Write::Move { to, .. } => format!("the move to {}", to.default_name()),
            Write::Note { .. } => "a comment".into(),
            Write::Feedback { .. } => "a person's comment".into(),
            Write::Entry { .. } => "the journal entry".into(),
            Write::Proposal(proposal) if proposal.token.starts_with(Proposal::PROPOSED) => {
                "the proposed task".into()
            }
            Write::Proposal(_) => "the new task".into(),
            Write::Facts(_) => "the update of the properties".into(),
        };
        format!("{what} for {}", self.address.lane)
    }

    /// A dropped status write, other than a claim that is known not to have been saved.
    pub fn may_strand_its_card(&self) -> bool {
        let Write::Move { expect, .. } = self.write else { return false };
        self.result == Some(WriteResult::Dropped) && (expect != Stage::Ready || self.unsure_since.is_some())
    }

    pub fn due(&self) -> Time {
        self.forbidden_until.map_or(self.not_before, |until| until.max(self.not_before))
    }
}
