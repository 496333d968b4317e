//! What a refusal by Linear means. Its errors may come with any status, 200 included.

use std::time::Duration;

use serde_json::Value;

use crate::base::text::{cut, secrets};
use crate::services::board::BoardError;

pub const HOW_TO_FIX_KEY: &str =
    "put a personal API key with read and write access in LINEAR_API_KEY, or in the org's `linear_token_env`";

pub type Outcome<T> = Result<T, Failure>;

#[derive(Clone, Debug)]
pub enum Failure {
    /// Something with the chosen id was made before.
    Exists,
    Invalid(String),
    Key(String),
    /// Nothing was written, and it may work at once.
    Passing(String),
    Board(BoardError),
}

impl Failure {
    /// `wait` is what a rate limit asks for, if this is one.
    pub fn of_answer(status: u16, body: &Value, is_write: bool, wait: Duration) -> Failure {
        let error = &body["errors"][0];
        let detail = |key: &str| error["extensions"][key].as_str().unwrap_or_default();
        let message = error["message"].as_str().unwrap_or_default();
        let whole = format!("{message}. {}", detail("userPresentableMessage"));
        let said = match message {
            "" => format!("Linear answered {status} with no result"),
            _ => format!(
                "Linear answered: {}",
                cut::line(&secrets::mask(whole.trim_end_matches(['.', ' '])), 400)
            ),
        };
        let says = |words: &str| whole.to_lowercase().contains(words);
        Failure::Board(match (status, detail("type")) {
            (429, _) | (_, "ratelimited") => BoardError::RetryAfter(wait),
            _ if detail("code") == "RATELIMITED" => BoardError::RetryAfter(wait),
            (401, _) | (_, "authentication error") => return Failure::Key(said),
            _ if is_write && (says("conflict on insert") || says("already exists")) => {
                return Failure::Exists;
            }
            _ if message.starts_with("Entity not found") => {
                BoardError::Gone(format!("{said}; it is deleted, or in a team that the key cannot see"))
            }
            (_, "forbidden") if is_write => BoardError::Refused(format!("{said}; {HOW_TO_FIX_KEY}")),
            (_, "forbidden") => return Failure::Key(said),
            (_, "usage limit exceeded") => BoardError::Unavailable(format!(
                "{said}; archive some issues, or change the workspace's plan"
            )),
            (_, "lock timeout") => return Failure::Passing(said),
            (_, "invalid input" | "graphql error" | "user error") => return Failure::Invalid(said),
            (403 | 413, "") if is_write => BoardError::TextRefused(said),
            (300..500, _) => BoardError::Unavailable(said),
            _ => return Failure::unanswered(said, is_write),
        })
    }

    pub fn unanswered(cause: String, is_write: bool) -> Failure {
        if is_write { BoardError::Unsure { cause, created: None }.into() } else { Failure::Passing(cause) }
    }
}

impl From<BoardError> for Failure {
    fn from(error: BoardError) -> Self {
        Failure::Board(error)
    }
}

impl From<Failure> for BoardError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Exists => BoardError::Refused("Linear has that already".into()),
            Failure::Invalid(message) => BoardError::Refused(message),
            Failure::Key(message) => BoardError::Unavailable(format!("{message}; {HOW_TO_FIX_KEY}")),
            Failure::Passing(message) => BoardError::Unavailable(message),
            Failure::Board(error) => error,
        }
    }
}
