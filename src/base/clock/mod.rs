//! Wall-clock time, behind a value that tests can replace.

pub mod awake;
mod zone;

use std::time::Duration;

use chrono::{DateTime, NaiveDateTime, NaiveTime, SecondsFormat, TimeDelta, TimeZone, Utc};

pub type Time = DateTime<Utc>;

#[derive(Clone, Debug, Default)]
pub enum Clock {
    #[default]
    System,
    #[cfg(test)]
    Fake(std::sync::Arc<parking_lot::Mutex<FakeTime>>),
}

/// It follows tokio's paused clock while `running_since` is set, and otherwise stands still.
#[cfg(test)]
#[derive(Debug)]
pub struct FakeTime {
    base: Time,
    running_since: Option<tokio::time::Instant>,
}

impl Clock {
    pub fn now(&self) -> Time {
        match self {
            Clock::System => Utc::now(),
            #[cfg(test)]
            Clock::Fake(time) => {
                let time = time.lock();
                after(time.base, time.running_since.map_or(Duration::ZERO, |since| since.elapsed()))
            }
        }
    }

    #[cfg(test)]
    pub fn fake() -> Clock {
        let time = FakeTime { base: "2027-01-04T22:00:00Z".parse().unwrap(), running_since: None };
        Clock::Fake(std::sync::Arc::new(parking_lot::Mutex::new(time)))
    }

    /// Moves the wall clock alone, and says whether it follows the current runtime's clock from now on.
    #[cfg(test)]
    pub fn advance(&self, by: Duration, runs: bool) {
        let base = after(self.now(), by);
        if let Clock::Fake(time) = self {
            *time.lock() = FakeTime { base, running_since: runs.then(tokio::time::Instant::now) };
        }
    }
}

pub fn after(time: Time, wait: Duration) -> Time {
    TimeDelta::from_std(wait).ok().and_then(|wait| time.checked_add_signed(wait)).unwrap_or(Time::MAX_UTC)
}

/// Zero when `to` is not later than `from`.
pub fn between(from: Time, to: Time) -> Duration {
    (to - from).to_std().unwrap_or_default()
}

pub fn rfc3339(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// `first` after one failure, and twice as long after each further one, up to `longest`.
pub fn backoff(first: Duration, failures: u32, longest: Duration) -> Duration {
    first.saturating_mul(1 << failures.saturating_sub(1).min(20)).min(longest.max(first))
}

pub fn before(time: Time, span: Duration) -> Time {
    TimeDelta::from_std(span).ok().and_then(|span| time.checked_sub_signed(span)).unwrap_or(Time::UNIX_EPOCH)
}

/// A wall-clock time that repeats gives its first instance. One that is skipped gives the end of the gap.
pub fn moment(local: NaiveDateTime, zone: Tz) -> Option<Time> {
    zone.from_local_datetime(&local).earliest().map(|time| time.to_utc()).or_else(|| zone.end_of_gap(local))
}

/// The start of the day that `time` is in.
pub fn midnight(time: Time, zone: Tz) -> Time {
    moment(time.with_timezone(&zone).date_naive().and_time(NaiveTime::MIN), zone).unwrap_or(time)
}

pub fn parse_time_of_day(text: &str) -> Option<NaiveTime> {
    let text: String = text.split_whitespace().collect();
    ["%H:%M", "%H:%M:%S", "%I:%M%p"].iter().find_map(|form| NaiveTime::parse_from_str(&text, form).ok())
}

pub use zone::Tz;
