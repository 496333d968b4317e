//! Each budget's limit, and how much of it is used.

use std::fmt;

use anyhow::Result;
use chrono::{Datelike, Days, NaiveDate, NaiveTime};
use serde::Serialize;

use super::windows;
use crate::base::clock::{self, Time, Tz};
use crate::config::budget::{Budget, Hours};
use crate::config::{Config, Org};
use crate::model::Provider;
use crate::store::{Db, costs};

/// Sums of prices that differ by less are equal.
const NOISE: f64 = 1e-7;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    DayUsd,
    WeekUsd,
    DayRuns,
    Reserve,
}

/// One limit and its use so far. Users' scripts rely on these keys.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Meter {
    /// `None` for the worker's own.
    pub org: Option<String>,
    pub key: Measure,
    /// The subscription window that a reserve is of.
    pub window: Option<String>,
    /// Whose window that is. Any other meter holds every runner.
    #[serde(skip_serializing_if = "is_claude_or_all")]
    pub runner: Option<Provider>,
    pub used: f64,
    pub limit: f64,
    pub resets_at: Time,
}

fn is_claude_or_all(runner: &Option<Provider>) -> bool {
    runner.unwrap_or_default() == Provider::Claude
}

impl Meter {
    pub fn holds(&self, runner: Provider) -> bool {
        self.is_reached() && self.runner.is_none_or(|own| own == runner)
    }

    /// See `Window::label`.
    pub fn window_label(&self, has_other_runners: bool) -> String {
        self.runner.unwrap_or_default().qualify(self.window.as_deref().unwrap_or_default(), has_other_runners)
    }

    pub fn is_reached(&self) -> bool {
        self.used > self.limit - NOISE
    }

    pub fn covers(&self, org: &str) -> bool {
        self.org.as_ref().is_none_or(|own| own == org)
    }

    pub fn usd_left(&self) -> Option<f64> {
        matches!(self.key, Measure::DayUsd | Measure::WeekUsd).then_some(self.limit - self.used)
    }

    /// A key for its alert, which stays the same until the budget resets.
    pub fn name(&self) -> String {
        let (org, window) = (self.org.as_deref().unwrap_or_default(), self.window_label(false));
        format!("{org}/{:?}/{window}/{}", self.key, self.resets_at.timestamp() / 3600)
    }
}

impl fmt::Display for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Meter { used, limit, .. } = self;
        let owner = self.org.as_ref().map_or("the worker".into(), String::clone);
        match self.key {
            Measure::DayUsd => write!(f, "{owner}'s budget `day_usd` has ${used:.4} of ${limit} used"),
            Measure::WeekUsd => write!(f, "{owner}'s budget `week_usd` has ${used:.4} of ${limit} used"),
            Measure::DayRuns => write!(f, "{owner}'s budget `day_runs` has {used} of {limit} used"),
            Measure::Reserve => write!(
                f,
                "the subscription's {} window is {:.0}% used, and {owner}'s budget has a `reserve` of {:.0}%",
                self.window_label(false),
                used * 100.0,
                (1.0 - limit) * 100.0
            ),
        }
    }
}

/// The worker's meters, and those of `orgs`.
pub fn meters<'a>(
    db: &Db,
    config: &Config,
    orgs: impl IntoIterator<Item = &'a Org>,
    now: Time,
) -> Result<Vec<Meter>> {
    let mut meters = of_budget(db, &config.budget, None, config.timezone, now)?;
    for org in orgs {
        meters.extend(of_budget(db, &org.budget, Some(&org.name), config.timezone, now)?);
    }
    Ok(meters)
}

fn of_budget(db: &Db, budget: &Budget, org: Option<&str>, zone: Tz, now: Time) -> Result<Vec<Meter>> {
    let today = now.with_timezone(&zone).date_naive();
    let monday = today - Days::new(today.weekday().num_days_from_monday().into());
    let start = |day: NaiveDate| clock::moment(day.and_time(NaiveTime::MIN), zone).unwrap_or(now);
    let mut meters = Vec::new();
    let mut add = |key, window: Option<(Provider, String)>, used, limit, resets_at| {
        let (runner, window) = window.unzip();
        meters.push(Meter { org: org.map(String::from), key, window, runner, used, limit, resets_at })
    };
    for (key, limit, first, days) in [
        (Measure::DayUsd, budget.day_usd, today, 1),
        (Measure::WeekUsd, budget.week_usd, monday, 7),
        (Measure::DayRuns, budget.day_runs.map(f64::from), today, 1),
    ] {
        let Some(limit) = limit else { continue };
        let spend = costs::spend(db, org, start(first))?;
        let used = if key == Measure::DayRuns { spend.runs.into() } else { spend.usd };
        add(key, None, used, limit, start(first + Days::new(days)));
    }
    if let Some(reserve) = budget.reserve {
        for window in windows::current(db, now)? {
            add(
                Measure::Reserve,
                Some((window.provider, window.name)),
                window.utilization,
                1.0 - reserve,
                window.resets_at.unwrap_or(now),
            );
        }
    }
    Ok(meters)
}

/// When the hours next begin, if `now` is outside them.
pub fn closed_until(hours: Hours, zone: Tz, now: Time) -> Option<Time> {
    let local = now.with_timezone(&zone);
    let starts = local
        .date_naive()
        .iter_days()
        .take(3)
        .filter_map(|day| clock::moment(day.and_time(hours.from), zone));
    (!hours.include(local.time())).then(|| starts.into_iter().find(|start| *start > now))?
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Totals;
    use crate::model::{Kind, Run};
    use crate::store::Store;
    use crate::store::runs;

    fn time(text: &str) -> Time {
        format!("2027-01-{text}:00+02:00").parse().unwrap()
    }

    #[test]
    fn days_and_weeks_are_the_workers_own_and_an_org_counts_only_its_runs() {
        let yaml = "constellation_root: /\ntimezone: Europe/Helsinki\nbudget: {day_usd: 9, week_usd: 9}\n\
            orgs: [{name: a, budget: {day_runs: 1}}]";
        let (config, store) = (Config::parse("/c".as_ref(), yaml).unwrap(), Store::in_memory().unwrap());
        for (org, started, cost_usd) in
            [("a", "03T23:59", 8.0), ("a", "04T00:00", 4.0), ("a", "05T00:30", 2.0), ("b", "05T01:00", 1.0)]
        {
            let (spent, session_id) = (Some(Totals { cost_usd, ..Totals::default() }), Some("s".into()));
            let run = Run { spent, session_id, ..Run::new(Kind::Task, org, "t", "", time(started)) };
            store.write(|db| runs::save(db, &run)).unwrap();
        }
        let meters = store.read(|db| meters(db, &config, &config.orgs, time("05T12:00"))).unwrap();
        let found: Vec<_> =
            meters.iter().map(|meter| (meter.used, meter.is_reached(), meter.resets_at)).collect();
        assert_eq!(
            found,
            [(3.0, false, time("06T00:00")), (7.0, false, time("11T00:00")), (1.0, true, time("06T00:00"))]
        );
    }

    #[test]
    fn hours_may_span_midnight() {
        let closed = |hours, now| {
            closed_until(Hours::parse(hours).unwrap(), Tz::named("Europe/Helsinki").unwrap(), time(now))
        };
        let night = ["05T22:00", "05T06:59", "05T07:00"].map(|now| closed("22:00 - 7:00", now));
        assert_eq!(night, [None, None, Some(time("05T22:00"))]);
        assert_eq!(
            [closed("9:00-17:00", "05T18:00"), closed("0:00-24:00", "05T18:00")],
            [Some(time("06T09:00")), None]
        );
    }
}
