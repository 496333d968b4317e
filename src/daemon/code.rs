//! The documented exit codes.

use serde::{Deserialize, Serialize};

use crate::config::{Problem, Usage};
use crate::model::Outcome;
use crate::services::board::BoardError;

/// In rising order of severity. A command with several results exits with the greatest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Code {
    #[default]
    Fine,
    Flagged,
    Failed,
    BadInput,
}

impl Code {
    pub fn number(self) -> u8 {
        match self {
            Code::Fine => 0,
            Code::Failed => 1,
            Code::BadInput => 2,
            Code::Flagged => 3,
        }
    }

    pub fn of_error(error: &anyhow::Error) -> Code {
        let is_problem = error.is::<Problem>()
            || error.is::<Usage>()
            || matches!(error.downcast_ref(), Some(BoardError::Schema(_)));
        if is_problem { Code::BadInput } else { Code::Failed }
    }

    pub fn of_outcome(outcome: Option<Outcome>) -> Code {
        match outcome {
            Some(Outcome::Done | Outcome::Waiting | Outcome::Cancelled) => Code::Fine,
            Some(Outcome::Flagged) => Code::Flagged,
            Some(Outcome::Failed | Outcome::Interrupted | Outcome::Paused) | None => Code::Failed,
        }
    }
}
