//! The past, as the pages need it. Each query has an index, and a window or a limit.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::{Days, NaiveTime};

use crate::base::clock::{self, Time, Tz};
use crate::model::run::{Kind, Run};
use crate::store::costs::{self, By, Filter, Row};
use crate::store::{Db, rows};

const CHART_DAYS: u64 = 14;

/// The runs before the one with this id, newest first.
pub fn before(db: &Db, id: Option<&str>, limit: u32) -> Result<Vec<Run>> {
    let sql = "SELECT doc FROM runs WHERE seq < coalesce((SELECT seq FROM runs WHERE id = ?), ?) ORDER BY seq DESC LIMIT ?";
    rows::all(db, sql, (id, i64::MAX, limit))
}

/// Newest first.
pub fn since(db: &Db, kind: Kind, since: Time, limit: u32) -> Result<Vec<Run>> {
    let sql = "SELECT doc FROM runs INDEXED BY runs_by_time WHERE started_at >= ? AND kind = ? ORDER BY started_at DESC LIMIT ?";
    rows::all(db, sql, (since.timestamp_millis(), kind.name(), limit))
}

/// How many runs there were, under names such as `task_done` and `job_running`.
pub fn counts(db: &Db, since: Time) -> Result<BTreeMap<String, u32>> {
    let sql = "SELECT kind || '_' || coalesce(outcome, 'running'), count(*) FROM runs INDEXED BY runs_by_time
               WHERE started_at >= ? GROUP BY 1";
    let mut statement = db.prepare_cached(sql)?;
    let counts = statement.query_map([since.timestamp_millis()], |row| row.try_into())?;
    Ok(counts.collect::<Result<_, _>>()?)
}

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
