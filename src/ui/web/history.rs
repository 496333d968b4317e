//! The past, as the pages need it. Each query has an index, and a window or a limit.

use anyhow::Result;
use chrono::{Days, NaiveTime};

use crate::base::clock::{self, Time, Tz};
use crate::store::Db;
use crate::store::costs::{self, By, Row};
use crate::store::filter::Filter;

const CHART_DAYS: u64 = 14;

/// Oldest first, with the days on which nothing ran.
pub fn cost_by_day(db: &Db, zone: Tz, now: Time) -> Result<Vec<Row>> {
    let first = now.with_timezone(&zone).date_naive() - Days::new(CHART_DAYS - 1);
    let filter = Filter { since: clock::moment(first.and_time(NaiveTime::MIN), zone), ..Filter::default() };
    let spent = costs::sum(db, By::Day(zone), &filter)?;
    let row = |key: String| {
        spent.iter().find(|row| row.key == key).cloned().unwrap_or(Row { key, ..Row::default() })
    };
    Ok(first.iter_days().take(CHART_DAYS as usize).map(|day| row(day.to_string())).collect())
}
