//! How many runs a period had, how they ended and what they cost.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::{Db, costs};
use crate::base::clock::Time;

/// A run that ended in a period is looked for this long before it. Older ones would make the query grow.
pub const ENDED_SINCE: &str = "started_at >= ?1 - 7 * 86400000 AND outcome NOT NULL
    AND (started_at >= ?1 OR unixepoch(doc ->> '$.ended_at', 'subsec') * 1000 >= ?1)";

#[derive(Default, Serialize)]
pub struct Tally {
    pub since: Time,
    /// List price, and no bill.
    pub cost_usd: f64,
    pub runs: u32,
    /// Claude runs that ended without a price.
    pub unpriced: u32,
    pub outcomes: BTreeMap<String, u32>,
}

impl Tally {
    /// As the ledger and the budgets count.
    pub fn of_started(db: &Db, since: Time) -> Result<Tally> {
        Tally::of(db, "started_at >= ?1", since)
    }

    /// Of two periods in a row, exactly one has a run that spans their border.
    pub fn of_ended(db: &Db, since: Time) -> Result<Tally> {
        Tally::of(db, ENDED_SINCE, since)
    }

    fn of(db: &Db, condition: &str, since: Time) -> Result<Tally> {
        let mut statement = db.prepare_cached(&format!(
            "SELECT outcome, count(*), coalesce(sum(price), 0), count(shares) - count(price)
             FROM runs INDEXED BY runs_by_time WHERE {condition} GROUP BY outcome"
        ))?;
        let (mut tally, mut total) = (Tally { since, ..Tally::default() }, 0);
        let mut rows = statement.query([since.timestamp_millis()])?;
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
