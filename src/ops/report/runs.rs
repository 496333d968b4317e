//! Past runs, for `runs` and `show` and the MCP tools of those names.

use super::scope::Scope;
use crate::base::text::words;
use crate::config::Config;
use crate::model::{Kind, Outcome, Run};
use crate::run::{journal, view};
use crate::store::search::Search;
use crate::store::{Store, runs};
use anyhow::Result;
use clap::Args;
use serde_json::Value;

const DEFAULT_LIMIT: u32 = 30;

#[derive(Args)]
pub struct Selection {
    #[command(flatten)]
    scope: Scope,
    /// Only these, separated by commas: done, flagged, failed, interrupted, paused, waiting, cancelled, live
    #[arg(long, value_delimiter = ',', value_parser = outcome_named)]
    outcome: Vec<&'static str>,
    /// Only runs of this kind: task, job, agent or subagent
    #[arg(long, value_parser = named::<Kind>)]
    kind: Option<Kind>,
    /// At most this many [default: 30, or all with --json]
    #[arg(long)]
    limit: Option<u32>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub fn named<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_value(words::fold(text).into())
        .map_err(|error| error.to_string().replace("variant", "name"))
}

pub fn outcome_named(text: &str) -> Result<&'static str, String> {
    if words::same(text, "live") || words::same(text, "running") {
        Ok("live")
    } else {
        named(text).map(Outcome::name)
    }
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.scope.is_everything() && self.kind.is_none() && self.outcome.is_empty()
    }

    pub fn runs(&self, config: &Config) -> Result<Vec<Run>> {
        let limit = self.limit.or((!self.json).then_some(DEFAULT_LIMIT));
        let store = Store::open_if_present(&config.state_dir)?;
        let within = self.scope.filter(config, &store)?;
        let search = Search { within, kind: self.kind, outcomes: &self.outcome, ..Search::default() };
        store.read(|db| search.runs(db, limit))
    }

    pub fn json(&self, config: &Config) -> Result<Value> {
        Ok(self.runs(config)?.iter().map(view::brief).collect())
    }
}

pub fn show_json(config: &Config, which: &str) -> Result<Value> {
    Store::open_if_present(&config.state_dir)?.read(|db| {
        let run = runs::find(db, which)?;
        view::full(db, &run, journal::url(db, &run)?.as_deref())
    })
}
