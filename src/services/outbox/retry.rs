//! Decides from the board's error whether a write is retried, dropped or set aside.

use std::time::Duration;

use crate::base::clock::{self, Time};
use crate::model::{Item, Write, WriteResult};
use crate::services::board::BoardError;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// Facts get few retries, because a pending write delays the card's next claim.
const RETRIES_OF_FACTS: u32 = 2;

impl Item {
    pub(super) fn fail(&mut self, error: &BoardError, now: Time) {
        self.error = Some(error.to_string());
        let is_move = matches!(self.write, Write::Move { .. });
        let is_entry = matches!(self.write, Write::Entry { .. } | Write::Proposal(_));
        let is_facts = matches!(self.write, Write::Facts(_));
        match error {
            BoardError::RetryAfter(wait) => self.forbidden_until = Some(clock::after(now, *wait)),
            BoardError::Schema(_) | BoardError::TextRefused(_) if is_facts => {
                self.result = Some(WriteResult::SetAside)
            }
            BoardError::Unavailable(_) | BoardError::Unsure { .. }
                if is_facts && self.failures >= RETRIES_OF_FACTS =>
            {
                self.result = Some(WriteResult::SetAside)
            }
            BoardError::TextRefused(_) if !is_move && !self.text_refused => self.text_refused = true,
            // A status has no text of ours to fall back from, and must not be given up.
            BoardError::TextRefused(_) if is_move => self.retry_later(now),
            // It succeeds once the bindings are corrected. An entry does not wait for that, since it would hold up its card.
            BoardError::Schema(_) if !is_entry => self.retry_later(now),
            BoardError::Unavailable(_) | BoardError::Unsure { .. } => self.retry_later(now),
            BoardError::Gone(_) if !is_entry => self.result = Some(WriteResult::Dropped),
            _ => self.result = Some(WriteResult::SetAside),
        }
    }

    fn retry_later(&mut self, now: Time) {
        self.failures += 1;
        self.not_before = clock::after(now, clock::backoff(FIRST_RETRY, self.failures, LONGEST_RETRY));
    }
}
