//! Keeps sending within Telegram's rate for each chat.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

const EACH_MESSAGE: Duration = Duration::from_secs(1);
/// Lets a quiet chat have three messages at once.
const BURST: Duration = Duration::from_secs(2);

/// For each busy chat, when its messages so far would have gone at the steady rate.
#[derive(Default)]
pub struct Pace(HashMap<i64, Instant>);

impl Pace {
    pub fn wait(&self, chat: i64, now: Instant) -> Duration {
        self.0.get(&chat).map_or(Duration::ZERO, |until| until.saturating_duration_since(now + BURST))
    }

    pub fn count(&mut self, chat: i64, now: Instant) {
        self.0.retain(|_, until| *until > now);
        *self.0.entry(chat).or_insert(now) += EACH_MESSAGE;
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
