//! Runs the groups of checks in order. None writes to a board or asks a model.

use std::path::Path;

use anyhow::Result;

use super::report::Report;
use super::{agents, commands, jobs, machine, org, rehearsal, runners, sandbox, sessions, trial};
use crate::base::text::words;
use crate::config::Config;
use crate::config::finding::Finding;
use crate::daemon::Code;
use crate::run::attention::notify::webhook;

#[derive(clap::Args, Default)]
pub struct Options {
    /// Also run a task with the CLI of each runner in use, against a scripted model
    #[arg(long)]
    pub rehearse: bool,
    /// Also run this repository's `setup` and `check` once, in a scratch workspace
    #[arg(long, value_name = "NAME")]
    pub repo: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub async fn run(config_file: &Path, options: &Options) -> Result<Code> {
    let mut report = Report { json: options.json, findings: Vec::new() };
    match Config::load(config_file) {
        Ok(config) => {
            let repo = options.repo.as_deref().map(|typed| trial::find(&config, typed)).transpose()?;
            examine(&config, options, &mut report).await;
            if let Some((org, repo)) = repo {
                report.add(trial::check(&config, org, &repo).await);
            }
        }
        Err(problem) => report.add([Finding::of_problem("config", &problem)]),
    }
    report.finish()
}

async fn examine(config: &Config, options: &Options, report: &mut Report) {
    let summary = format!("{}, with {}", config.file.display(), words::count(config.orgs.len(), "org"));
    report.add([Finding::ok("config", summary)]);
    report.add(config.warnings.iter().map(|problem| Finding::of_problem("config", problem).as_warning()));
    report.add(machine::check(config).await);
    let sessions = sessions::all(config);
    report.add(sandbox::check(config, &sessions).await);
    report.add(runners::check(config, &sessions).await);
    report.add(agent_ctx(config));
    report.add(notify(config));
    report.add(super::telegram::check(config).await);
    for org in &config.orgs {
        report.add(org::check(config, org).await);
        report.add([crate::services::memory::health(config, org).await.finding(&org.name)]);
    }
    report.add(jobs::check(config));
    report.add(super::claim::postgres(config).await);
    report.add(agents::check(config));
    report.add(super::dashboard::check(config));
    if options.rehearse {
        report.add(rehearsal::check(config, &runners::in_use(&sessions)).await);
    }
}

fn agent_ctx(config: &Config) -> Vec<Finding> {
    const KEY: &str = "agent_ctx_bin";
    let Some(argv) = &config.agent_ctx_bin else { return Vec::new() };
    commands::or_ok(commands::program(KEY, KEY, argv, &config.root, &config.vars), KEY, argv.join(" "))
}

fn notify(config: &Config) -> Vec<Finding> {
    const KEY: &str = "notify";
    let Some(settings) = &config.notify else { return Vec::new() };
    let program =
        |argv: &Vec<String>| commands::program(KEY, "notify.command", argv, &config.root, &config.vars);
    let mut faults = settings.command.as_ref().map(program).unwrap_or_default();
    faults.extend(webhook(config).err().map(|problem| Finding::of_problem(KEY, &problem)));
    commands::or_ok(faults, KEY, "it is set; `digest --send` tries it".into())
}
