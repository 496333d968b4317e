//! `--org`, `--since` and `--until`, for the commands that go through past runs.

use anyhow::Result;
use chrono::NaiveDate;
use clap::Args;

use crate::base::clock::{self, Time, Tz};
use crate::config::{Config, Usage};
use crate::store::Store;
use crate::store::filter::Filter;
use crate::store::search::Search;
use crate::work::job::schedule;

const FORMS: &str =
    "`today`, `yesterday`, a span back from now such as `12h` or `7d`, `2027-01-04` or `2027-01-04 22:00`";

#[derive(Args)]
pub struct Scope {
    /// Only this org's runs
    #[arg(long)]
    pub org: Option<String>,
    /// Runs that started then or later: today, yesterday, 12h, 7d, 2027-01-04 or "2027-01-04 22:00"
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Runs that started before then; a day is included whole
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
}

impl Scope {
    pub fn is_everything(&self) -> bool {
        self.org.is_none() && self.since.is_none() && self.until.is_none()
    }

    pub fn filter(&self, config: &Config, store: &Store) -> Result<Filter> {
        self.filter_named(["--since", "--until"], config, store)
    }

    /// Errors call the two times by these names.
    pub fn filter_named(&self, [start, end]: [&str; 2], config: &Config, store: &Store) -> Result<Filter> {
        let now = chrono::Utc::now();
        let time = |flag: &str, text: &Option<String>, is_end: bool| {
            text.as_deref().map(|text| time_in(flag, text, is_end, now, config.timezone)).transpose()
        };
        let (since, until) = (time(start, &self.since, false)?, time(end, &self.until, true)?);
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            return Err(Usage(format!("{start} is not before {end}; swap them")).into());
        }
        let org = self.org.as_deref().map(|name| org(config, store, name)).transpose()?;
        Ok(Filter { org, since, until })
    }
}

/// Also accepts an org that is no longer configured, if it has past runs.
fn org(config: &Config, store: &Store, name: &str) -> Result<String> {
    let problem = match config.org(name) {
        Ok(org) => return Ok(org.name.clone()),
        Err(problem) => problem,
    };
    let within = Filter { org: Some(name.into()), ..Filter::default() };
    let past = store.read(|db| Search { within, ..Search::default() }.runs(db, Some(1)))?;
    if past.is_empty() { Err(problem.into()) } else { Ok(name.into()) }
}

pub fn time_in(flag: &str, text: &str, is_end: bool, now: Time, zone: Tz) -> Result<Time, Usage> {
    parse_bound(text, is_end, now, zone)
        .ok_or_else(|| Usage(format!("{flag}: `{text}` is not valid; write {FORMS}")))
}

fn parse_bound(text: &str, is_end: bool, now: Time, zone: Tz) -> Option<Time> {
    let (text, today) = (text.trim().to_lowercase(), now.with_timezone(&zone).date_naive());
    let day = match text.as_str() {
        "today" => Some(today),
        "yesterday" => today.pred_opt(),
        date => date.parse::<NaiveDate>().ok(),
    };
    if let Some(day) = day {
        return clock::moment(if is_end { day.succ_opt()? } else { day }.into(), zone);
    }
    let ago = humantime::parse_duration(text.trim_end_matches(" ago")).ok();
    ago.map(|span| clock::before(now, span)).or_else(|| schedule::parse_time(&text, zone))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_are_the_zones_and_an_end_includes_its_day() {
        let now = "2027-01-04T23:30:00Z".parse().unwrap();
        let parse_bound = |text, is_end| {
            parse_bound(text, is_end, now, Tz::named("Europe/Berlin").unwrap()).map(clock::rfc3339)
        };
        assert_eq!(parse_bound(" Today", false).unwrap(), "2027-01-04T23:00:00Z");
        assert_eq!(parse_bound("yesterday", true), parse_bound("today", false));
        assert_eq!(parse_bound("2027-01-02", true).unwrap(), "2027-01-02T23:00:00Z");
        assert_eq!(parse_bound("2027-01-02 10:00", true).unwrap(), "2027-01-02T09:00:00Z");
        assert_eq!(parse_bound("2d", false).unwrap(), "2027-01-02T23:30:00Z");
        assert_eq!(parse_bound("soon", false), None);
    }
}
