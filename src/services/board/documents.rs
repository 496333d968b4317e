//! What memory reads of a board: whole collections, first as a cheap listing and then row by row.

use super::Route;
use crate::base::clock::Time;
use crate::config::schema::{Collections, Stage};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BoardCollection {
    Tasks,
    ActivityLog,
    Knowledge,
    Anchor,
}

#[derive(Debug, Default)]
pub struct DocumentList {
    pub rows: Vec<BoardDocument>,
    /// Why rows may be missing. Then a row's absence does not mean that it was deleted.
    pub gap: Option<String>,
    /// What was left out, each with the reason.
    pub skipped: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct BoardDocument {
    pub id: String,
    /// A link, or a file's path.
    pub url: String,
    /// Differs after an edit, unless the row `is_just_edited`.
    pub stamp: String,
    /// Edited so recently that a further edit could leave the same stamp.
    pub is_just_edited: bool,
    /// A task's stage and route.
    pub task: Option<(Option<Stage>, Route)>,
    /// The content that came with the listing.
    pub known: Content,
}

#[derive(Clone, Debug, Default)]
pub struct Content {
    pub title: String,
    pub date: Time,
    /// An entry's `session:<id>`.
    pub token: Option<String>,
    /// The task that an entry is about.
    pub task_id: Option<String>,
    pub repo: Option<String>,
    pub text: String,
}

pub fn session_tokens(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !":-_".contains(c));
    words.filter(|word| word.strip_prefix("session:").is_some_and(|id| !id.is_empty())).map(String::from)
}

pub fn session_token(text: &str) -> Option<String> {
    session_tokens(text).next()
}

impl BoardCollection {
    /// Its key in `_schema.md`, and where it is, if it is among these.
    pub fn locate<T: Copy>(self, places: &Collections<T>) -> Option<(&'static str, T)> {
        Some(match self {
            BoardCollection::Tasks => ("tracker", places.tracker?),
            BoardCollection::ActivityLog => ("activity_log", places.activity_log?),
            BoardCollection::Knowledge => ("knowledge", places.knowledge?),
            BoardCollection::Anchor => ("anchor", places.anchor?),
        })
    }
}
