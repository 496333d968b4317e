//! The calls behind `Org` and `Card`.

use std::any::Any;

use serde_json::{Value, json};

use crate::support::NewCard;

/// The binding for a tracker that has no journal of its own.
pub const FOLDER_JOURNAL: &str = "activity_log: ./log";

/// An id is the one that the worker uses. A person here has write access.
pub trait Tracker: Any + Send + Sync {
    /// The whole of `_schema.md`.
    fn schema_md(&self) -> String;

    /// Merged into `config.yaml`.
    fn config(&self) -> Value {
        json!({})
    }

    /// Merged into the org's entry there.
    fn org_config(&self) -> Value {
        json!({})
    }

    /// The variable with the worker's token, and its value.
    fn token(&self) -> Option<(String, String)>;

    /// Returns its id. It is younger than the one before, and gets its status last.
    fn add(&self, card: &NewCard) -> String;

    fn ids(&self) -> Vec<String>;

    /// Its title and body.
    fn text(&self, id: &str) -> String;

    fn status(&self, id: &str) -> String;

    /// The worker's comments, oldest first.
    fn notes(&self, id: &str) -> Vec<String>;

    fn move_to(&self, id: &str, status: &str);

    fn comment(&self, id: &str, text: &str);

    fn trash(&self, id: &str);

    fn is_trashed(&self, id: &str) -> bool;

    /// The worker's, oldest first, each as `GET /path`. A folder gets none.
    fn requests(&self) -> Vec<String>;

    /// The next write whose body holds `text` is saved, and answered with a 503. Not on a folder.
    fn lose_answer_to(&self, text: &str);

    /// How many answers were lost that way.
    fn lost_answers(&self) -> usize;
}

/// A comment on an issue, less the last line, in which the worker signs it.
pub fn without_signature(comment: &str) -> String {
    comment.rsplit_once("— agent-worker ").map_or(comment, |(text, _)| text).trim().to_string()
}
