//! Runs the groups of checks in order. None writes to a board or asks a model.

use std::path::Path;

use anyhow::Result;

use super::machine;
use super::report::Report;
use crate::config::Config;
use crate::config::finding::Finding;
use crate::daemon::Code;
use crate::text::words;

#[derive(clap::Args, Default)]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub async fn run(config_file: &Path, options: &Options) -> Result<Code> {
    let mut report = Report::new(options.json);
    match Config::load(config_file) {
        Ok(config) => examine(&config, &mut report).await,
        Err(problem) => report.add([Finding::of_problem("config", &problem)]),
    }
    report.finish()
}

async fn examine(config: &Config, report: &mut Report) {
    let summary = format!("{}, with {}", config.file.display(), words::count(config.orgs.len(), "org"));
    report.add([Finding::ok("config", summary)]);
    report.add(config.warnings.iter().map(|problem| Finding::of_problem("config", problem).as_warning()));
    report.add(machine::check(config).await);
}
