//! When a job is due, as pure functions.

use std::fmt;
use std::time::Duration;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, TimeDelta};
use croner::Cron;

use crate::base::clock::{self, Time, Tz};

const CRON_GRACE: Duration = Duration::from_secs(300);
/// A worker that is awake may still notice an occurrence this late.
const LEAST_GRACE: Duration = Duration::from_secs(15);
/// An attempt may lie this far ahead after the clock was set back, and still count.
const CLOCK_SETBACK: TimeDelta = TimeDelta::hours(26);
/// More occurrences than fit in the two hours that a clock can repeat.
const MOST_REPEATED: usize = 8000;

#[derive(Clone, Debug)]
pub enum Rule {
    At(NaiveTime),
    Every(Duration),
    Cron(Box<Cron>),
    Once(Time),
    /// It runs only as a step, or by `jobs run`.
    Never,
}

#[derive(Clone, Debug)]
pub struct Schedule {
    pub rule: Rule,
    pub zone: Tz,
    pub grace: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DueState {
    /// Not later than now if the job is due. `None` if it never runs again.
    pub next: Option<Time>,
    /// The first occurrence since the last attempt that is too old to be made up for.
    pub missed: Option<Time>,
}

impl DueState {
    pub fn is_due(&self, now: Time) -> bool {
        self.next.is_some_and(|next| next <= now)
    }
}

impl Schedule {
    /// The first occurrence after `time`. An interval has no occurrences of its own, and counts from `time`.
    pub fn after(&self, time: Time) -> Option<Time> {
        let local = time.with_timezone(&self.zone);
        match &self.rule {
            Rule::At(at) => {
                let days = local.date_naive().pred_opt()?.iter_days().take(4);
                days.filter_map(|day| clock::moment(day.and_time(*at), self.zone))
                    .find(|occurrence| *occurrence > time)
            }
            Rule::Every(interval) => Some(clock::after(time, *interval)),
            // A pattern for every hour keeps its pace through a change of the clocks.
            Rule::Cron(cron) if (0..24).all(|hour| cron.pattern.hour_match(hour).unwrap_or(false)) => {
                let occurrences = cron.iter_after(local.trunc_subsecs(0)).take(MOST_REPEATED);
                occurrences.map(|occurrence| occurrence.to_utc()).find(|occurrence| *occurrence > time)
            }
            Rule::Cron(cron) => {
                let shown =
                    cron.iter_after(local.naive_local().and_utc().trunc_subsecs(0)).take(MOST_REPEATED);
                shown
                    .filter_map(|shown| clock::moment(shown.naive_utc(), self.zone))
                    .find(|occurrence| *occurrence > time)
            }
            Rule::Once(at) => Some(*at).filter(|at| *at > time),
            Rule::Never => None,
        }
    }

    /// `known_since` is when the worker first saw the job: earlier occurrences were not its to miss.
    pub fn due_state(&self, last_attempt: Option<Time>, known_since: Option<Time>, now: Time) -> DueState {
        if let Rule::Every(_) = self.rule {
            return DueState { next: last_attempt.map_or(Some(now), |last| self.after(last)), missed: None };
        }
        let too_old = self.oldest_occurrence_to_run(now) - TimeDelta::milliseconds(1);
        let is_once = matches!(self.rule, Rule::Once(_));
        let watched_from = last_attempt.or(if is_once { Some(Time::UNIX_EPOCH) } else { known_since });
        DueState {
            next: self.after(last_attempt.map_or(too_old, |last| last.max(too_old))),
            missed: watched_from
                .and_then(|from| self.after(from))
                .filter(|occurrence| *occurrence <= too_old),
        }
    }

    /// An attempt that was recorded by a clock far ahead would keep the job from running until then.
    pub fn is_plausible(&self, attempt: Time, now: Time) -> bool {
        attempt - now
            < if matches!(self.rule, Rule::Every(_)) { TimeDelta::minutes(1) } else { CLOCK_SETBACK }
    }

    pub fn oldest_occurrence_to_run(&self, now: Time) -> Time {
        let ago = |span: Duration| clock::before(now, span.max(LEAST_GRACE));
        match (self.grace, &self.rule) {
            (Some(grace), _) => ago(grace),
            (None, Rule::At(_)) => clock::midnight(now, self.zone).min(ago(LEAST_GRACE)),
            (None, Rule::Cron(_)) => ago(CRON_GRACE),
            (None, _) => Time::UNIX_EPOCH,
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.rule {
            Rule::At(at) => write!(f, "daily at {} {}", at.format("%H:%M"), self.zone),
            Rule::Every(interval) => write!(f, "every {}", crate::base::text::words::duration(*interval)),
            Rule::Cron(cron) => write!(f, "cron {} {}", cron.as_str(), self.zone),
            Rule::Never => f.write_str("no schedule"),
            Rule::Once(at) => {
                write!(f, "once at {} {}", at.with_timezone(&self.zone).format("%Y-%m-%d %H:%M"), self.zone)
            }
        }
    }
}

pub const TIME_FORMS: &str = "a time such as `2027-01-31 09:00` or `2027-01-31T09:00:00Z`";

/// RFC 3339, or a date with or without a time of day in `zone`.
pub fn parse_time(text: &str, zone: Tz) -> Option<Time> {
    let text = text.split_whitespace().collect::<Vec<_>>().join("T").to_uppercase();
    let with_offset =
        DateTime::parse_from_rfc3339(&text).or_else(|_| DateTime::parse_from_str(&text, "%FT%R%#z"));
    let local = || {
        let timed =
            ["%FT%T%.f", "%FT%R"].iter().find_map(|form| NaiveDateTime::parse_from_str(&text, form).ok());
        timed.or_else(|| Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN)))
    };
    with_offset.ok().map(|time| time.to_utc()).or_else(|| clock::moment(local()?, zone))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn time(text: &str) -> Time {
        parse_time(text, Tz::UTC).unwrap()
    }

    fn daily(at: &str, zone: Tz) -> Schedule {
        Schedule { rule: Rule::At(clock::parse_time_of_day(at).unwrap()), zone, grace: None }
    }

    fn cron(pattern: &str, zone: Tz) -> Schedule {
        Schedule { rule: Rule::Cron(Box::new(pattern.parse().unwrap())), zone, grace: None }
    }

    #[test]
    fn on_the_nights_the_clocks_change_an_occurrence_comes_once() {
        let zone = Tz::named("Europe/Helsinki").unwrap();
        for schedule in [daily("3:17", zone), cron("17 3 * * *", zone)] {
            let two = |from| {
                let first = schedule.after(time(from)).unwrap();
                [first, schedule.after(first).unwrap()]
            };
            assert_eq!(two("2027-03-27 12:00"), ["2027-03-28 01:00", "2027-03-29 00:17"].map(time));
            assert_eq!(two("2027-10-30 12:00"), ["2027-10-31 00:17", "2027-11-01 01:17"].map(time));
            assert_eq!(schedule.after(time("2027-10-31 01:05")), Some(time("2027-11-01 01:17")));
        }
    }

    #[test]
    fn a_pattern_with_several_times_follows_the_same_rule_unless_it_is_for_every_hour() {
        let zone = Tz::named("America/New_York").unwrap();
        for (pattern, from, expected) in [
            (
                "30 1,13 * * *",
                "2027-11-07 00:00",
                ["2027-11-07 05:30", "2027-11-07 18:30", "2027-11-08 06:30"],
            ),
            (
                "30 2,14 * * *",
                "2027-03-14 00:00",
                ["2027-03-14 07:00", "2027-03-14 18:30", "2027-03-15 06:30"],
            ),
            (
                "0,30 2 * * *",
                "2027-03-14 00:00",
                ["2027-03-14 07:00", "2027-03-15 06:00", "2027-03-15 06:30"],
            ),
            ("30 * * * *", "2027-11-07 05:00", ["2027-11-07 05:30", "2027-11-07 06:30", "2027-11-07 07:30"]),
            ("30 * * * *", "2027-03-14 06:00", ["2027-03-14 06:30", "2027-03-14 07:30", "2027-03-14 08:30"]),
        ] {
            let schedule = cron(pattern, zone);
            let occurrences = std::iter::successors(Some(time(from)), |last| schedule.after(*last));
            assert_eq!(Vec::from_iter(occurrences.skip(1).take(3)), expected.map(time), "{pattern}");
        }
    }

    #[test]
    fn a_daily_job_is_made_up_for_until_midnight() {
        let due_state =
            |last: &str, now| daily("03:17", Tz::UTC).due_state(Some(time(last)), None, time(now));
        let at =
            |next: &str, missed: Option<&str>| DueState { next: Some(time(next)), missed: missed.map(time) };
        assert_eq!(due_state("2027-01-01 03:17", "2027-01-02 23:00"), at("2027-01-02 03:17", None));
        assert_eq!(due_state("2027-01-02 03:17", "2027-01-02 23:00"), at("2027-01-03 03:17", None));
        assert_eq!(
            due_state("2027-01-01 03:17", "2027-01-03 01:00"),
            at("2027-01-03 03:17", Some("2027-01-02 03:17"))
        );
        assert_eq!(
            due_state("2027-01-01 03:17", "2027-01-09 09:00"),
            at("2027-01-09 03:17", Some("2027-01-02 03:17"))
        );
    }

    #[test]
    fn a_new_cron_job_has_missed_nothing() {
        let (schedule, now) = (cron("0 3 * * *", Tz::UTC), time("2027-01-02 10:00"));
        let expected = DueState { next: Some(time("2027-01-03 03:00")), missed: None };
        assert_eq!(schedule.due_state(None, Some(now), now), expected);
        assert!(schedule.due_state(None, None, time("2027-01-02 03:04")).is_due(time("2027-01-02 03:04")));
    }

    proptest! {
        #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_daily_job_has_one_occurrence_for_each_date(
            zone in proptest::sample::select(Tz::all()),
            minute in prop_oneof![0..240_u32, 0..1440_u32],
        ) {
            let at = NaiveTime::from_hms_opt(minute / 60, minute % 60, 0).unwrap();
            let schedule = Schedule { rule: Rule::At(at), zone, grace: None };
            let mut occurrence = schedule.after(time("2026-12-30")).unwrap();
            for date in occurrence.with_timezone(&zone).date_naive().iter_days().skip(1).take(370) {
                let last = occurrence;
                occurrence = schedule.due_state(Some(last), None, last).next.unwrap();
                let shown = |time: Time| time.with_timezone(&zone).naive_local();
                // The first moment at which the wall clock has reached that date's time.
                prop_assert!(shown(occurrence) >= date.and_time(at) && shown(occurrence - TimeDelta::seconds(1)) < date.and_time(at));
                prop_assert!(shown(occurrence - TimeDelta::hours(1)) < date.and_time(at));
                prop_assert!(schedule.due_state(Some(last), None, occurrence).is_due(occurrence));
            }
        }
    }
}
