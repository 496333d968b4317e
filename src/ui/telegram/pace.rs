//! Keeps sending within Telegram's rate for each chat, and spaces the retries of a chat that fails.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::health;
use crate::services::telegram::Failure;

const EACH_MESSAGE: Duration = Duration::from_secs(1);
/// Lets a quiet chat have three messages at once.
const BURST: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Pace {
    /// For each busy chat, when its messages so far would have gone at the steady rate.
    busy: HashMap<i64, Instant>,
    /// For each failing chat, its failures in a row and the time of its next try.
    failing: HashMap<i64, (u32, Instant)>,
}

impl Pace {
    pub fn wait(&self, chat: i64, now: Instant) -> Duration {
        let for_rate = self.busy.get(&chat).map(|until| until.saturating_duration_since(now + BURST));
        let for_retry = self.failing.get(&chat).map(|(_, at)| at.saturating_duration_since(now));
        for_rate.max(for_retry).unwrap_or_default()
    }

    pub fn count(&mut self, chat: i64, now: Instant) {
        self.busy.retain(|_, until| *until > now);
        *self.busy.entry(chat).or_insert(now) += EACH_MESSAGE;
    }

    pub fn note_failure(&mut self, chat: i64, failure: &Failure, now: Instant) {
        let failures = self.failing.get(&chat).map_or(1, |(failures, _)| failures.saturating_add(1));
        self.failing.insert(chat, (failures, now + health::retry_wait(failure, failures)));
    }

    pub fn forget_failures(&mut self, is_over: impl Fn(i64) -> bool) {
        self.failing.retain(|chat, _| !is_over(*chat));
    }

    pub fn is_any_failing(&self) -> bool {
        !self.failing.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_three_messages_a_chat_gets_one_a_second() {
        let (mut pace, now) = (Pace::default(), Instant::now());
        let waits = [(); 4].map(|()| {
            pace.count(7, now);
            pace.wait(7, now).as_secs()
        });
        assert_eq!((waits, pace.wait(8, now)), ([0, 0, 1, 2], Duration::ZERO));
    }
}
