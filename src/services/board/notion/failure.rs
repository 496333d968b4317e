//! What a refusal by Notion, or by the proxy in front of it, means.

use reqwest::StatusCode;

use super::replies::{ErrorBody, page_url};
use crate::base::text::{cut, secrets};
use crate::config::finding::Finding;
use crate::config::{Fixable, link};
use crate::model::EntryLink;
use crate::services::board::BoardError;

pub const HOW_TO_SHARE: &str = "share it with the integration (in Notion: •••, Connections)";

pub const HOW_TO_ADD: &str = "add it in Notion, or name the right one here";
const HOW_TO_ALLOW: &str = "let the integration read, update and insert content";

pub type Outcome<T> = Result<T, Failure>;

/// The first three are refusals that a caller may handle.
#[derive(Clone, Debug)]
pub enum Failure {
    /// The request does not fit the board, perhaps because a column has changed.
    Invalid(String),
    /// Missing, or not shared: Notion does not say which.
    NotFound(String),
    /// The integration lacks a capability.
    Forbidden {
        message: String,
        writing: bool,
    },
    /// The token is malformed, or Notion does not accept it.
    Token(Fixable),
    Board(BoardError),
}

impl Failure {
    pub fn finding(self, check: &str) -> Finding {
        match self {
            Failure::NotFound(cause) => Finding::fail(check, cause, format!("if it exists, {HOW_TO_SHARE}")),
            Failure::Forbidden { message, .. } => Finding::fail(check, message, HOW_TO_ALLOW),
            Failure::Token(Fixable { cause, fix }) => Finding::fail(check, cause, fix),
            other => BoardError::from(other).finding(check),
        }
    }

    /// For a write that carries text. Notion refuses text that is too large or that it cannot parse as invalid.
    pub fn blaming_text(self) -> Failure {
        match self {
            Failure::Invalid(message) => BoardError::TextRefused(message).into(),
            other => other,
        }
    }

    pub fn of_reply(status: StatusCode, body: &[u8], writing: bool) -> Failure {
        let error = serde_json::from_slice::<ErrorBody>(body).ok();
        let said = match &error {
            Some(error) => format!(
                "Notion answered {}: {}",
                status.as_u16(),
                cut::line(&secrets::mask(&error.message), 400)
            ),
            None => format!("the proxy in front of Notion answered {status}"),
        };
        let message = said.trim_end_matches('.').to_string();
        Failure::Board(match (status.as_u16(), error) {
            (500.., error) if writing => {
                let saved = error
                    .and_then(|error| link::dashed(error.additional_data["committed_resource_id"].as_str()?));
                BoardError::Unsure {
                    cause: message,
                    created: saved.map(|id| EntryLink { url: page_url(&id), id }),
                }
            }
            (403 | 413, None) | (413, _) if writing => BoardError::TextRefused(message),
            (400, Some(error)) if writing && error.message.contains("is archived") => {
                BoardError::Gone("the page is in Notion's trash".into())
            }
            (400, Some(_)) => return Failure::Invalid(message),
            (401, Some(_)) => return Failure::Token(Fixable::new(message, "check the org's Notion token")),
            (403, Some(_)) => return Failure::Forbidden { message, writing },
            (404, Some(_)) => return Failure::NotFound(message),
            _ => BoardError::Unavailable(message),
        })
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
            Failure::Invalid(message) => BoardError::Refused(message),
            Failure::NotFound(message) => {
                BoardError::Gone(format!("{message}; if it exists, {HOW_TO_SHARE}"))
            }
            Failure::Forbidden { message, writing } => {
                let message = format!("{message}; {HOW_TO_ALLOW}");
                if writing { BoardError::Refused(message) } else { BoardError::Unavailable(message) }
            }
            Failure::Token(error) => BoardError::Unavailable(error.to_string()),
            Failure::Board(error) => error,
        }
    }
}
