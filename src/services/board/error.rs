//! How a call to a board can fail.

use std::time::Duration;

use crate::config::Problem;
use crate::config::finding::Finding;
use crate::model::EntryLink;

pub type BoardResult<T> = Result<T, BoardError>;

/// The kind tells the caller what to do next. Each message says what happened and, where known, the fix.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum BoardError {
    /// Nothing was written, and a later try may work: an outage, a refused token, a task file mid-edit.
    #[error("{0}")]
    Unavailable(String),
    /// Nothing was written, and nothing may be tried for this long.
    #[error("the board asks to wait {}s", .0.as_secs())]
    RetryAfter(Duration),
    /// The write may have been saved.
    #[error("{cause}")]
    Unsure { cause: String, created: Option<EntryLink> },
    /// The board, or a proxy in front of it, refused this text; other text may pass.
    #[error("{0}")]
    TextRefused(String),
    /// The page is missing, trashed or not shared.
    #[error("{0}")]
    Gone(String),
    /// The same request will never work. From `repos`: the card's workplace cannot be resolved.
    #[error("{0}")]
    Refused(String),
    /// The bindings do not fit the board.
    #[error("{0}")]
    Schema(Problem),
}

impl BoardError {
    pub fn finding(&self, check: &str) -> Finding {
        let fix = "see that the board can be reached, and try again";
        match self {
            BoardError::Schema(problem) => Finding::of_problem(check, problem),
            other => Finding::fail(check, other.to_string(), fix),
        }
    }
}
