//! A task as a board gives it: the card, its text and its comments.

use super::Attachment;
use crate::base::clock::Time;
use crate::base::text::words;
use crate::config::Problem;
use crate::config::schema::Stage;
use crate::model::{Note, Task};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Card {
    pub id: String,
    pub title: String,
    /// A link, or a file's path.
    pub url: String,
    /// As the board spells it.
    pub status: String,
    pub stage: Option<Stage>,
    /// Lower goes first; none goes last.
    pub priority: Option<f64>,
    pub created: Time,
    /// Ids of cards.
    pub blocked_by: Vec<String>,
    pub route: Route,
    /// Its settings, by their keys in the configuration, with the values as typed.
    pub settings: Vec<(String, String)>,
    pub last_editor: Option<String>,
    /// Why it is plainly no task that a person wrote, with the fix.
    pub not_a_task: Option<&'static str>,
    /// Why it is not released although it is Ready, with the fix.
    pub unreleased: Option<&'static str>,
}

/// What a card itself says about its workplace. Equal routes lead to equal repositories.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Route {
    /// Each filled property of the workplace path, by its position there, with its names or ids.
    pub filled: Vec<(usize, Vec<String>)>,
}

#[derive(Debug, Default)]
pub struct Listing {
    pub cards: Vec<Card>,
    /// Task files that could not be read.
    pub broken: Vec<Problem>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    /// Markdown, without the worker's own notes.
    pub text: String,
    /// The properties that the worker has no use for itself, as `name: value` lines.
    pub properties: String,
    /// A sentence for each part that could not be read.
    pub missing: Vec<String>,
    /// Those that came with the text. Their links in it have lost the signature, which changes on every read.
    pub files: Vec<Attachment>,
}

#[derive(Debug, Default)]
pub struct InlineComments {
    pub comments: Vec<Comment>,
    /// The card has more blocks than are looked at.
    pub incomplete: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comment {
    /// Stays the same while other comments come and go.
    pub id: String,
    pub text: String,
    /// The board's id of whoever wrote it, if the board records that.
    pub author: Option<String>,
    /// The paired person for whom the worker posted it.
    pub signed_by: Option<String>,
    pub by_worker: bool,
    /// The text that an inline comment is on.
    pub passage: Option<String>,
    pub files: Vec<Attachment>,
}

impl Comment {
    /// Turns a note that the worker posted for a person into that person's comment.
    pub fn into_feedback(self, marker: &str) -> Comment {
        let unsigned = Note::signature(marker).and_then(|line| self.text.trim_end().strip_suffix(&line));
        let text = unsigned.map_or(&self.text[..], str::trim_end).into();
        let author = Note::author_of_feedback(marker);
        Comment { text, signed_by: author.clone(), author, by_worker: false, ..self }
    }
}

impl Card {
    /// A card that still has the status that its claim gave it is In progress, even if the bindings have changed.
    pub fn with_claim_of(self, task: &Task) -> Card {
        let is_unmoved = task.claimed_status.as_ref().is_some_and(|status| words::same(status, &self.status));
        Card { stage: self.stage.or(is_unmoved.then_some(Stage::InProgress)), ..self }
    }
}

/// Whether it is blank, or a title that an app or a template gives to a new page.
pub fn is_placeholder(title: &str) -> bool {
    const NAMES: [&str; 6] = ["untitled", "newpage", "newtask", "newnote", "template", "tasktemplate"];
    let letters: String = title.chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase).collect();
    let title = title.trim();
    let is_within = |open, close| {
        title.strip_prefix(open).is_some_and(|rest| rest.find(close) == rest.len().checked_sub(2))
    };
    title.is_empty() || NAMES.contains(&letters.as_str()) || is_within("{{", "}}") || is_within("<%", "%>")
}
