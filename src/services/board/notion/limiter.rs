//! Keeps all requests that one token makes in this process within Notion's rate.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const BURST: u32 = 30;
const LONGEST_PAUSE: Duration = Duration::from_secs(24 * 3600);

static BY_TOKEN: Mutex<BTreeMap<String, Arc<Limiter>>> = Mutex::new(BTreeMap::new());

pub struct Limiter(Mutex<Budget>);

struct Budget {
    interval: Duration,
    /// When the whole burst will be available again.
    refilled: Instant,
    paused_until: Instant,
}

impl Budget {
    /// Counts a request, and returns how long it has to wait.
    fn book(&mut self, now: Instant) -> Duration {
        self.refilled = self.refilled.max(now) + self.interval;
        (self.refilled - now).saturating_sub(self.interval * BURST)
    }
}

impl Limiter {
    pub fn of(token: &str, per_minute: u32) -> Arc<Limiter> {
        let (interval, now) = (Duration::from_secs(60) / per_minute.max(1), Instant::now());
        let fresh = || Arc::new(Limiter(Mutex::new(Budget { interval, refilled: now, paused_until: now })));
        let limiter = BY_TOKEN.lock().entry(token.into()).or_insert_with(fresh).clone();
        limiter.0.lock().interval = interval;
        limiter
    }

    /// Waits until a request may be sent. Fails with the rest of a pause that ends after `deadline`.
    pub async fn admit(&self, deadline: Instant) -> Result<(), Duration> {
        loop {
            let (until, now) = (self.0.lock().paused_until, Instant::now());
            if until > now {
                if until > deadline {
                    return Err(Duration::from_secs((until - now).as_secs_f64().ceil() as u64));
                }
                tokio::time::sleep(until - now).await;
                continue;
            }
            let wait = self.0.lock().book(now);
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
            if self.0.lock().paused_until <= Instant::now() {
                return Ok(());
            }
        }
    }

    pub fn pause(&self, length: Duration) {
        let mut budget = self.0.lock();
        budget.paused_until = budget.paused_until.max(Instant::now() + length.min(LONGEST_PAUSE));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_free_and_then_requests_are_spaced() {
        let (now, interval) = (Instant::now(), Duration::from_millis(400));
        let mut budget = Budget { interval, refilled: now, paused_until: now };
        for start in [now, now + Duration::from_secs(3600)] {
            assert!((0..30).all(|_| budget.book(start).is_zero()));
            assert_eq!([budget.book(start), budget.book(start)], [interval, interval * 2]);
        }
    }
}
