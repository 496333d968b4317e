//! How many runs a period had, how they ended and what they cost.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::{Db, costs, rows};
use crate::base::clock::Time;
use crate::model::Run;

/// The search starts a week before the period, which bounds the query and misses only longer runs.
const ENDED_SINCE: &str = "started_at >= ?1 - 7 * 86400000 AND outcome NOT NULL
    AND (started_at >= ?1 OR unixepoch(doc ->> '$.ended_at', 'subsec') * 1000 >= ?1)";

/// `?2` is a JSON list, or `null` for every org.
const IN_ORGS: &str = "(?2 = 'null' OR org IN (SELECT value FROM json_each(?2)))";

#[derive(Default, Serialize)]
pub struct Tally {
    pub since: Time,
    /// List price, and no bill.
    pub cost_usd: f64,
    pub runs: u32,
    /// Runs of a session that ended without a price.
    pub unpriced: u32,
    pub outcomes: BTreeMap<String, u32>,
}

impl Tally {
    /// As the ledger and the budgets count.
    pub fn of_started(db: &Db, since: Time) -> Result<Tally> {
        Tally::of_started_in(db, since, None)
    }

    /// `orgs` is `None` for all of them, here and below.
    pub fn of_started_in(db: &Db, since: Time, orgs: Option<&[String]>) -> Result<Tally> {
        Tally::of(db, "started_at >= ?1", since, orgs)
    }

    /// A run that spans the border of two periods counts in exactly one of them.
    pub fn of_ended(db: &Db, since: Time, orgs: Option<&[String]>) -> Result<Tally> {
        Tally::of(db, ENDED_SINCE, since, orgs)
    }

    fn of(db: &Db, condition: &str, since: Time, orgs: Option<&[String]>) -> Result<Tally> {
        let mut statement = db.prepare_cached(&format!(
            "SELECT outcome, count(*), coalesce(sum(price), 0), count(shares) - count(price)
             FROM runs INDEXED BY runs_by_time WHERE {condition} AND {IN_ORGS} GROUP BY outcome"
        ))?;
        let (mut tally, mut total) = (Tally { since, ..Tally::default() }, 0);
        let mut rows = statement.query((since.timestamp_millis(), rows::doc(&orgs)?))?;
        while let Some(row) = rows.next()? {
            let (outcome, runs, price, unpriced): (Option<String>, u32, i64, u32) = row.try_into()?;
            tally.runs += runs;
            tally.unpriced += unpriced;
            tally.outcomes.extend(outcome.map(|outcome| (outcome, runs)));
            total += price;
        }
        Ok(Tally { cost_usd: costs::dollars(total), ..tally })
    }
}

/// How many runs there were, under names such as `task_done` and `job_running`.
pub fn counts(db: &Db, since: Time) -> Result<BTreeMap<String, u32>> {
    let sql = "SELECT kind || '_' || coalesce(outcome, 'running'), count(*) FROM runs INDEXED BY runs_by_time
               WHERE started_at >= ? GROUP BY 1";
    let mut statement = db.prepare_cached(sql)?;
    let counts = statement.query_map([since.timestamp_millis()], |row| row.try_into())?;
    Ok(counts.collect::<Result<_, _>>()?)
}

/// How many tasks have a run that started since then and is done. A task with several rounds counts once.
pub fn tasks_done(db: &Db, since: Time) -> Result<u32> {
    let sql = "SELECT count(*) FROM (SELECT DISTINCT org, subject FROM runs INDEXED BY runs_by_time
               WHERE started_at >= ? AND kind = 'task' AND outcome = 'done')";
    Ok(db.prepare_cached(sql)?.query_row([since.timestamp_millis()], |row| row.get(0))?)
}

pub enum ResultGroup {
    Review,
    Failed,
}

/// The runs that ended since then, flagged ones first and then the newest, and how many there are in all.
/// Only the latest run of a task or job counts, and a task's only if its id is in `waiting`.
pub fn latest_results(
    db: &Db,
    group: ResultGroup,
    since: Time,
    orgs: Option<&[String]>,
    waiting: &[&str],
    limit: usize,
) -> Result<(Vec<Run>, usize)> {
    let condition = match group {
        ResultGroup::Review => "outcome = 'flagged' OR outcome = 'done' AND kind = 'task'",
        ResultGroup::Failed => "outcome = 'failed' OR outcome = 'interrupted' AND kind = 'job'",
    };
    let from = format!(
        "FROM runs AS run INDEXED BY runs_by_time WHERE ({condition}) AND {ENDED_SINCE} AND {IN_ORGS}
         AND (kind != 'task' OR id IN (SELECT value FROM json_each(?3))) AND NOT EXISTS
            (SELECT 1 FROM runs INDEXED BY runs_by_subject
             WHERE subject = run.subject AND seq > run.seq AND org = run.org AND kind = run.kind)"
    );
    let sql = format!("SELECT doc {from} ORDER BY outcome = 'flagged' DESC, seq DESC LIMIT {limit}");
    let values = (since.timestamp_millis(), &rows::doc(&orgs)?, &rows::doc(&waiting)?);
    let total: u32 = db.query_row(&format!("SELECT count(*) {from}"), values, |row| row.get(0))?;
    Ok((rows::all(db, &sql, values)?, total as usize))
}
