//! Sums of what runs cost. They read one index, and add the figures of the cost lines as whole numbers.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde::Serialize;

use super::filter::Filter;
use super::{Db, rows};
use crate::base::clock::{Time, Tz};
use crate::base::sort;
use crate::model::Run;

const UNITS_IN_A_DOLLAR: f64 = 10_000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum By {
    /// The day in this zone on which a run started.
    Day(Tz),
    Org,
    Repo,
    Task,
    /// With the agents' turns that are its steps.
    Job,
    /// With its subagents.
    Agent,
    Model,
    Runner,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Row {
    /// A day as `2027-01-04`, or a name. Empty for the runs that have none, such as jobs in a sum by task.
    pub key: String,
    /// For names that are only unique within an org.
    pub org: Option<String>,
    /// A task's.
    pub title: Option<String>,
    /// The unpriced ones included.
    pub runs: u64,
    pub unpriced: u64,
    pub cost_usd: f64,
    /// A flow's share by step, in the steps' order. Their `key` is the number and the label.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Row>,
}

impl By {
    /// SQL for a row's org and its key.
    fn columns(self) -> &'static str {
        match self {
            // Every zone's midnight falls on a quarter of an hour.
            By::Day(_) => "NULL, CAST(started_at / 900000 * 900000 AS TEXT)",
            By::Org => "NULL, org",
            By::Repo => "iif(repo IS NULL, NULL, org), coalesce(repo, '')",
            By::Task => "iif(kind = 'task', org, NULL), iif(kind = 'task', subject, '')",
            By::Job => {
                "CASE kind WHEN 'job' THEN org WHEN 'agent' THEN iif(doc ->> '$.step.job' IS NULL, NULL, org) END,
                 CASE kind WHEN 'job' THEN subject WHEN 'agent' THEN coalesce(doc ->> '$.step.job', '') ELSE '' END"
            }
            By::Agent => {
                "iif(kind IN ('agent', 'subagent'), org, NULL), iif(kind IN ('agent', 'subagent'), subject, '')"
            }
            By::Runner => "NULL, coalesce(doc ->> '$.provider', 'claude')",
            By::Model => "NULL, share.key",
        }
    }

    fn name(self, key: String) -> String {
        let By::Day(zone) = self else { return key };
        let time = key.parse().ok().and_then(Time::from_timestamp_millis);
        time.map_or(key, |time| time.with_timezone(&zone).date_naive().to_string())
    }
}

/// As its cost line shows it.
pub(super) fn price(run: &Run) -> Option<i64> {
    run.cost_usd().map(units)
}

fn units(usd: f64) -> i64 {
    format!("{usd:.4}").replace('.', "").parse().unwrap_or(0)
}

pub fn dollars(units: i64) -> f64 {
    units as f64 / UNITS_IN_A_DOLLAR
}

/// The price by model. `None` for a run that has no cost yet, or that never spoke to a model.
pub(super) fn shares(run: &Run) -> Option<BTreeMap<String, i64>> {
    if run.spent.is_none() && !(run.prompted && run.outcome.is_some()) {
        return None;
    }
    let used = run.spent.iter().flat_map(|spent| &spent.models);
    let mut shares: BTreeMap<_, _> =
        sort::collect(used.map(|(model, used)| (model.clone(), units(used.cost_usd))));
    // The most expensive model takes the rounding difference, so that the parts add up.
    let rest = price(run).unwrap_or(0) - shares.values().sum::<i64>();
    let most_expensive = shares.iter().max_by_key(|(_, share)| **share).map(|(model, _)| model.clone());
    *shares.entry(most_expensive.or(run.model.clone()).unwrap_or_default()).or_default() += rest;
    Some(shares)
}

/// Days come oldest first, and only those with runs. Everything else comes most expensive first.
pub fn sum(db: &Db, by: By, filter: &Filter) -> Result<Vec<Row>> {
    let (join, price) =
        if by == By::Model { (", json_each(shares) AS share", "share.value") } else { ("", "price") };
    let sql = format!(
        "SELECT {}, count(*), count(*) - count(price), coalesce(sum({price}), 0), max(seq) FROM runs INDEXED BY runs_ledger{join}
         WHERE shares IS NOT NULL AND started_at >= ?1 AND started_at < ?2 AND (?3 IS NULL OR org = ?3) GROUP BY 1, 2",
        by.columns()
    );
    let (since, until) = filter.milliseconds();
    let mut statement = db.prepare_cached(&sql)?;
    let mut found = statement.query((since, until, &filter.org))?;
    let mut sums: BTreeMap<(Option<String>, String), ([i64; 3], i64)> = BTreeMap::new();
    while let Some(group) = found.next()? {
        let (sum, last_run) = sums.entry((group.get(0)?, by.name(group.get(1)?))).or_default();
        *last_run = group.get(5)?;
        for (column, figure) in sum.iter_mut().enumerate() {
            *figure = figure.saturating_add(group.get(column + 2)?);
        }
    }
    let tasks = sums.iter().filter(|((org, _), _)| by == By::Task && org.is_some());
    let mut titles = titles(db, &tasks.map(|(_, (_, last_run))| *last_run).collect::<Vec<_>>())?;
    let mut steps = if by == By::Job { steps(db, filter)? } else { HashMap::new() };
    let mut rows = Vec::new();
    for ((org, key), ([runs, unpriced, price], last_run)) in sums {
        let title = titles.remove(&last_run);
        rows.push(Row {
            steps: steps.remove(&(org.clone(), key.clone())).unwrap_or_default(),
            key,
            org,
            title,
            runs: runs as u64,
            unpriced: unpriced as u64,
            cost_usd: dollars(price),
        });
    }
    if !matches!(by, By::Day(_)) {
        sort::by(&mut rows, |a, b| b.cost_usd.total_cmp(&a.cost_usd));
    }
    Ok(rows)
}

type ByJob = HashMap<(Option<String>, String), Vec<Row>>;

/// By org and flow.
fn steps(db: &Db, filter: &Filter) -> Result<ByJob> {
    let sql = "SELECT org, doc ->> '$.step.job', doc ->> '$.step.number', doc ->> '$.step.label',
                      count(*), count(*) - count(price), coalesce(sum(price), 0)
               FROM runs INDEXED BY runs_by_attempt WHERE doc ->> '$.step.attempt' IS NOT NULL AND shares IS NOT NULL AND started_at >= ?1 AND started_at < ?2
                 AND (?3 IS NULL OR org = ?3) GROUP BY 1, 2, 3, 4 ORDER BY 3, 4";
    let (since, until) = filter.milliseconds();
    let (mut statement, mut steps) = (db.prepare_cached(sql)?, ByJob::new());
    for found in statement.query_map((since, until, &filter.org), |row| row.try_into())? {
        let (org, job, number, label, runs, unpriced, price): (_, _, u32, String, u32, u32, i64) = found?;
        steps.entry((org, job)).or_default().push(Row {
            key: format!("{number}. {label}"),
            runs: runs.into(),
            unpriced: unpriced.into(),
            cost_usd: dollars(price),
            ..Row::default()
        });
    }
    Ok(steps)
}

/// By `seq`, in one pass through the table.
fn titles(db: &Db, runs: &[i64]) -> Result<HashMap<i64, String>> {
    let mut statement = db.prepare_cached(
        "SELECT seq, doc ->> '$.title' FROM runs WHERE seq IN (SELECT value FROM json_each(?))",
    )?;
    Ok(statement.query_map([rows::doc(&runs)?], |row| row.try_into())?.collect::<Result<_, _>>()?)
}

/// All that the filter lets through, with each run counted once.
pub fn total(db: &Db, filter: &Filter) -> Result<Row> {
    let sql = "SELECT count(*), count(*) - count(price), coalesce(sum(price), 0) FROM runs INDEXED BY runs_ledger
               WHERE shares IS NOT NULL AND started_at >= ?1 AND started_at < ?2 AND (?3 IS NULL OR org = ?3)";
    let (since, until) = filter.milliseconds();
    let (runs, unpriced, price): (i64, i64, i64) =
        db.prepare_cached(sql)?.query_row((since, until, &filter.org), |row| row.try_into())?;
    Ok(Row { runs: runs as u64, unpriced: unpriced as u64, cost_usd: dollars(price), ..Row::default() })
}

/// What all the runs of a task have cost. `None` if none of them is priced.
pub fn of_task(db: &Db, org: &str, task: &str) -> Result<Option<f64>> {
    let sql = "SELECT sum(price) FROM runs WHERE subject = ? AND org = ? AND kind = 'task'";
    Ok(db.prepare_cached(sql)?.query_row([task, org], |row| row.get::<_, Option<i64>>(0))?.map(dollars))
}

#[derive(Clone, Copy, Default)]
pub struct Spend {
    pub usd: f64,
    /// Runs with a session, less those that a pause ended before they cost anything.
    pub runs: u32,
}

/// Of the runs that started at or after `since`.
pub fn spend(db: &Db, org: Option<&str>, since: Time) -> Result<Spend> {
    let sql = "SELECT total(cost_usd), count(*) FILTER (WHERE session_id NOT NULL AND (cost_usd > 0 OR outcome IS NOT 'paused'
                   OR (cost_usd IS NULL AND doc ->> '$.spent.is_unpriced' AND doc ->> '$.worked')))
               FROM runs WHERE started_at >= ?1 AND (?2 IS NULL OR org = ?2)";
    let spend = |row: &rusqlite::Row| Ok(Spend { usd: row.get(0)?, runs: row.get(1)? });
    Ok(db.prepare_cached(sql)?.query_row((since.timestamp_millis(), org), spend)?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{Kind, Outcome};
    use crate::store::Store;
    use crate::store::runs;

    #[test]
    fn every_grouping_adds_up_and_days_are_local() {
        let used = |usd: f64| json!({"cost_usd": usd, "input": 1, "output": 1, "cache_read": 0});
        let two_models =
            json!({"cost_usd": 0.30008, "models": {"big": used(0.20004), "small": used(0.10004)}});
        let store = Store::in_memory().unwrap();
        for (kind, started_at, prompted, spent) in [
            (Kind::Task, "2027-01-04T18:14:59Z", true, two_models),
            (Kind::Job, "2027-01-04T18:15:00Z", true, json!({"cost_usd": 1.0, "models": {}})),
            (Kind::Job, "2027-01-04T19:00:00Z", true, json!(null)),
            (Kind::Job, "2027-01-04T20:00:00Z", false, json!(null)),
        ] {
            let run = Run {
                prompted,
                spent: serde_json::from_value(spent).unwrap(),
                outcome: Some(Outcome::Done),
                model: Some("big".into()),
                ..Run::new(kind, "acme", "it", "It", started_at.parse().unwrap())
            };
            store.write(|db| runs::save(db, &run)).unwrap();
        }
        let sum = |by| {
            let rows = store.read(|db| sum(db, by, &Filter::default())).unwrap();
            Vec::from_iter(
                rows.iter().map(|row| format!("{} {} {} {}", row.key, row.runs, row.unpriced, row.cost_usd)),
            )
        };
        assert_eq!(
            sum(By::Day(Tz::named("Asia/Kathmandu").unwrap())),
            ["2027-01-04 1 0 0.3001", "2027-01-05 2 1 1"]
        );
        assert_eq!(sum(By::Model), ["big 3 1 1.2001", "small 1 0 0.1"]);
        assert_eq!(sum(By::Task), [" 2 1 1", "it 1 0 0.3001"]);
        assert_eq!(sum(By::Org), ["acme 3 1 1.3001"]);
    }
}
