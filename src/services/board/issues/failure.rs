//! What a forge's failure means for a board's caller.

use crate::services::board::BoardError;
use crate::services::forge::{Failure, ForgeError};

/// For a read. A refusal is about the token or the repository, which a person can put right.
impl From<Failure> for BoardError {
    fn from(failure: Failure) -> BoardError {
        match failure.error {
            ForgeError::Limited(wait) => BoardError::RetryAfter(wait),
            error => BoardError::Unavailable(error.to_string()),
        }
    }
}

pub fn of_write(failure: Failure) -> BoardError {
    let cause = failure.error.to_string();
    match (&failure.error, failure.status) {
        (ForgeError::Unavailable(_), _) => BoardError::Unsure { cause, created: None },
        (_, Some(410)) => BoardError::Gone(cause),
        (_, Some(400 | 413 | 422)) => BoardError::TextRefused(cause),
        (_, Some(412)) => BoardError::Refused(cause),
        _ => failure.into(),
    }
}

/// For a later step of a write whose first step has been saved.
pub fn half_done(error: BoardError) -> BoardError {
    BoardError::Unsure { cause: error.to_string(), created: None }
}
