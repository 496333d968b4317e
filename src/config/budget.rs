//! `budget`, for the worker or for one org.

use std::fmt;

use chrono::NaiveTime;

use super::table::{Read, Table};
use crate::base::clock;

pub const HOURS_FORM: &str = "two different times of day, such as `22:00-07:00`";
pub const RESERVE_FORM: &str = "a share from 0 to 0.99, such as 0.3";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Budget {
    pub day_usd: Option<f64>,
    pub week_usd: Option<f64>,
    pub day_runs: Option<u32>,
    /// The fraction of each subscription window that is kept free for the operator.
    pub reserve: Option<f64>,
    pub hours: Option<Hours>,
}

/// Spans midnight if `from` is the later.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hours {
    pub from: NaiveTime,
    pub to: NaiveTime,
}

impl Budget {
    pub fn read(parent: &mut Table) -> Read<Budget> {
        let mut table = parent.table("budget")?;
        let budget = Budget {
            day_usd: table.number("day_usd", 0.0..=1_000_000.0)?,
            week_usd: table.number("week_usd", 0.0..=1_000_000.0)?,
            day_runs: table.number("day_runs", 0..=1_000_000)?,
            reserve: table.parsed("reserve", RESERVE_FORM, parse_reserve)?,
            hours: table.parsed("hours", HOURS_FORM, Hours::parse)?,
        };
        table.finish().map(|()| budget)
    }
}

pub fn parse_reserve(text: &str) -> Option<f64> {
    let share = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse::<f64>().ok()? / 100.0,
        None => text.parse().ok()?,
    };
    (0.0..1.0).contains(&share).then_some(share)
}

impl Hours {
    pub fn parse(text: &str) -> Option<Hours> {
        let (from, to) = text.split_once(['-', '–', '—'])?;
        let to = if to.trim() == "24:00" { "0:00" } else { to };
        let hours = Hours { from: clock::parse_time_of_day(from)?, to: clock::parse_time_of_day(to)? };
        (hours.from != hours.to || to == "0:00").then_some(hours)
    }

    pub fn include(self, time: NaiveTime) -> bool {
        if self.from < self.to {
            self.from <= time && time < self.to
        } else {
            self.from <= time || time < self.to
        }
    }
}

impl fmt::Display for Hours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.from.format("%H:%M"), self.to.format("%H:%M"))
    }
}
