//! When an agent with unread mail may take its next turn.

use std::time::Duration;

use crate::base::clock::{self, Time};
use crate::model::{Ending, Fault, Outcome, Run, Stop};

pub const TURNS_PER_HOUR: usize = 20;
const HOUR: Duration = Duration::from_secs(3600);
const FIRST_RETRY: Duration = Duration::from_secs(30);
/// After this many paid tries, the mail that they read counts as read.
const MOST_TRIES: usize = 3;

#[derive(Debug, PartialEq)]
pub enum Pace {
    Now,
    Retry(Time),
    TooManyTurns(Time),
}

/// `latest` are its last `TURNS_PER_HOUR` turns, newest first.
pub fn next_turn(latest: &[Run], now: Time) -> Pace {
    let frees_up = latest.get(TURNS_PER_HOUR - 1).map(|run| clock::after(run.started_at, HOUR));
    if let Some(time) = frees_up.filter(|time| *time > now) {
        return Pace::TooManyTurns(time);
    }
    let setbacks = latest.iter().take_while(|run| is_setback(run)).count() as u32;
    let is_first_crash = setbacks == 1 && matches!(latest[0].ending, Some(Ending::Fault(Fault::Crash, _)));
    let ended = latest.first().and_then(|run| run.ended_at).filter(|_| setbacks > 0 && !is_first_crash);
    let retry = ended.map(|ended| clock::after(ended, clock::backoff(FIRST_RETRY, setbacks, HOUR)));
    retry.filter(|time| *time > now).map_or(Pace::Now, Pace::Retry)
}

/// Whether mail that `run` could not finish with has had its tries. `earlier` is newest first.
pub fn is_given_up(run: &Run, earlier: &[Run]) -> bool {
    let paid = earlier.iter().take_while(|run| is_setback(run)).filter(|run| run.worked).count();
    run.outcome == Some(Outcome::Failed)
        || (matches!(run.ending, Some(Ending::Fault(..))) && paid + usize::from(run.worked) >= MOST_TRIES)
}

fn is_setback(run: &Run) -> bool {
    matches!(run.outcome, Some(Outcome::Interrupted | Outcome::Cancelled))
        && run.ending != Some(Ending::Stopped(Stop::Shutdown))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_are_capped_by_the_hour_and_retries_slow_down() {
        let (now, later) =
            (Time::UNIX_EPOCH, |seconds| clock::after(Time::UNIX_EPOCH, Duration::from_secs(seconds)));
        let turns = |outcome, count| {
            vec![Run { outcome: Some(outcome), ended_at: Some(now), ..Run::default() }; count]
        };
        assert_eq!(next_turn(&turns(Outcome::Done, 19), now), Pace::Now);
        assert_eq!(next_turn(&turns(Outcome::Done, 20), now), Pace::TooManyTurns(later(3600)));
        assert_eq!(next_turn(&turns(Outcome::Done, 20), later(3600)), Pace::Now);
        assert_eq!(next_turn(&turns(Outcome::Interrupted, 2), now), Pace::Retry(later(60)));
    }
}
