//! A clock that stands still while the machine sleeps or the process is stopped. Time limits of runs use it.
//!
//! A suspend already stops the monotonic clock, and SIGSTOP does not. So this clock counts only short gaps
//! between two readings, and `sleep_until` keeps reading it. It means nothing while nobody waits on it.

use std::cell::Cell;
use std::ops::Add;
use std::time::Duration;

/// Longer in unit tests, where the simulation would spend its time on ticks.
pub const TICK: Duration = Duration::from_millis(if cfg!(test) { 20_000 } else { 500 });

thread_local! {
    static LAST_READING: Cell<(tokio::time::Instant, Instant)> = Cell::new((tokio::time::Instant::now(), Instant(Duration::ZERO)));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(Duration);

impl Instant {
    pub fn now() -> Instant {
        let ((read_at, reading), now) = (LAST_READING.get(), tokio::time::Instant::now());
        let reading = reading + (now - read_at).min(2 * TICK);
        LAST_READING.set((now, reading));
        reading
    }

    pub fn saturating_duration_since(self, earlier: Instant) -> Duration {
        self.0.saturating_sub(earlier.0)
    }

    pub fn elapsed(self) -> Duration {
        Instant::now().saturating_duration_since(self)
    }
}

impl Add<Duration> for Instant {
    type Output = Instant;

    fn add(self, span: Duration) -> Instant {
        Instant(self.0.saturating_add(span))
    }
}

pub async fn sleep_until(end: Instant) {
    while Instant::now() < end {
        tokio::time::sleep(end.saturating_duration_since(Instant::now()).min(TICK)).await;
    }
}

/// `None` if `end` comes first.
pub async fn timeout_at<T>(end: Instant, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        value = work => Some(value),
        () = sleep_until(end) => None,
    }
}
