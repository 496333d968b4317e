//! Sums of what runs cost, for `cost`, its MCP tool and the dashboard.

use anyhow::Result;
use chrono::{Days, NaiveTime};
use clap::{Args, ValueEnum};
use serde_json::json;

use super::scope::Scope;
use crate::base::clock::{self, Time, Tz};
use crate::config::Config;
use crate::store::costs::{self, By, Row};
use crate::store::filter::Filter;
use crate::store::{Db, Store};

pub const NO_BILL: &str = "Dollars are the API's list price for the tokens used, not a bill.";
const CHART_DAYS: u64 = 14;

#[derive(Args)]
pub struct Options {
    /// What to group by
    #[arg(long, value_enum, ignore_case = true, default_value = "day")]
    by: Group,
    #[command(flatten)]
    pub scope: Scope,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Group {
    Day,
    Org,
    #[value(alias = "repository")]
    Repo,
    Task,
    Job,
    Agent,
    Model,
    Runner,
}

/// The group's name, the rows and their total.
pub fn sum(config: &Config, options: &Options) -> Result<(String, Vec<Row>, Row)> {
    let by = match options.by {
        Group::Day => By::Day(config.timezone),
        Group::Org => By::Org,
        Group::Repo => By::Repo,
        Group::Task => By::Task,
        Group::Job => By::Job,
        Group::Agent => By::Agent,
        Group::Model => By::Model,
        Group::Runner => By::Runner,
    };
    let store = Store::open_if_present(&config.state_dir)?;
    let filter = options.scope.filter(config, &store)?;
    let (rows, total) = store.read(|db| Ok((costs::sum(db, by, &filter)?, costs::total(db, &filter)?)))?;
    Ok((format!("{:?}", options.by).to_lowercase(), rows, total))
}

pub fn json(config: &Config, options: &Options) -> Result<serde_json::Value> {
    let (group, rows, total) = sum(config, options)?;
    let total = json!({"runs": total.runs, "unpriced": total.unpriced, "cost_usd": total.cost_usd});
    Ok(json!({"by": group, "rows": rows, "total": total, "note": NO_BILL}))
}

/// Oldest first, with the days on which nothing ran.
pub fn by_day(db: &Db, zone: Tz, now: Time) -> Result<Vec<Row>> {
    let first = now.with_timezone(&zone).date_naive() - Days::new(CHART_DAYS - 1);
    let filter = Filter { since: clock::moment(first.and_time(NaiveTime::MIN), zone), ..Filter::default() };
    let spent = costs::sum(db, By::Day(zone), &filter)?;
    let row = |key: String| {
        spent.iter().find(|row| row.key == key).cloned().unwrap_or(Row { key, ..Row::default() })
    };
    Ok(first.iter_days().take(CHART_DAYS as usize).map(|day| row(day.to_string())).collect())
}
