//! `runs`, `show` and `diff`.

use anyhow::{Context, Result};
use clap::Args;

use super::scope::Scope;
use crate::base::text::{cut, words};
use crate::config::Config;
use crate::daemon::Code;
use crate::model::{Kind, Outcome, Run};
use crate::run::{journal, ledger, view};
use crate::store::folder::StateFolder;
use crate::store::{Store, decisions, runs};
use crate::ui::terminal;

const ROWS_ON_A_SCREEN: u32 = 30;

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    scope: Scope,
    /// Only these, separated by commas: done, flagged, failed, interrupted, paused, waiting, cancelled, live
    #[arg(long, value_delimiter = ',', value_parser = outcome_named)]
    outcome: Vec<&'static str>,
    /// Only a task's runs, or a job's
    #[arg(long, value_parser = named::<Kind>)]
    kind: Option<Kind>,
    /// At most this many [default: 30, or all with --json]
    #[arg(long)]
    limit: Option<u32>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Which {
    /// A run's id or the start of it, a task's id or link, or `last`
    #[arg(value_name = "RUN")]
    pub run: String,
}

#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    which: Which,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn named<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_value(words::fold(text).into())
        .map_err(|error| error.to_string().replace("variant", "name"))
}

fn outcome_named(text: &str) -> Result<&'static str, String> {
    if words::same(text, "live") { Ok("live") } else { named(text).map(Outcome::name) }
}

fn matching(config: &Config, options: &List) -> Result<Vec<Run>> {
    let limit = options.limit.or((!options.json).then_some(ROWS_ON_A_SCREEN));
    let store = Store::open_if_present(&config.state_dir)?;
    let within = options.scope.filter(config, &store)?;
    store.read(|db| runs::matching(db, &within, options.kind, &options.outcome, limit))
}

pub fn list_json(config: &Config, options: &List) -> Result<serde_json::Value> {
    Ok(matching(config, options)?.iter().map(view::brief).collect())
}

pub fn show_json(config: &Config, which: &str) -> Result<serde_json::Value> {
    Store::open_if_present(&config.state_dir)?.read(|db| {
        let run = runs::find(db, which)?;
        view::full(db, &run, journal::url(db, &run)?.as_deref())
    })
}

pub fn list(config: &Config, options: &List) -> Result<Code> {
    let runs = matching(config, options)?;
    if options.json {
        terminal::json(&runs.iter().map(view::brief).collect::<Vec<_>>())?;
    } else if runs.is_empty() {
        let is_all = options.scope.is_everything() && options.kind.is_none() && options.outcome.is_empty();
        terminal::line(if is_all { "No runs yet." } else { "No run matches." });
    } else {
        let row = |run: &Run| {
            let cost = run.cost_usd().map_or("-".into(), |usd| format!("${usd:.4}"));
            let started = terminal::time(run.started_at, config.timezone);
            [
                run.id.clone(),
                started,
                run.org.clone(),
                run.kind.name().into(),
                outcome(run).into(),
                cost,
                cut::line(&run.title, 60),
            ]
        };
        terminal::table(["RUN", "STARTED", "ORG", "KIND", "OUTCOME", "COST", "TITLE"], runs.iter().map(row));
    }
    Ok(Code::Fine)
}

fn outcome(run: &Run) -> &'static str {
    run.outcome.map_or("live", Outcome::name)
}

pub fn show(config: &Config, options: &Show) -> Result<Code> {
    if options.json {
        terminal::json(&show_json(config, &options.which.run)?)?;
        return Ok(Code::Fine);
    }
    let store = Store::open_if_present(&config.state_dir)?;
    let run = store.read(|db| runs::find(db, &options.which.run))?;
    let journal_url = store.read(|db| journal::url(db, &run))?;
    let started = format!(
        "{}, {}",
        terminal::time(run.started_at, config.timezone),
        words::duration(run.duration(chrono::Utc::now()))
    );
    let facts = [
        ("Run", Some(format!("{} ({} of {})", run.id, run.kind.name(), run.org))),
        ("Title", Some(run.title.clone())),
        ("Card", run.url.clone()),
        ("Outcome", Some(outcome(&run).into())),
        ("Reason", run.reason.clone()),
        ("Started", Some(started)),
        ("Session", run.session_id.clone()),
        ("Model", run.model.clone()),
        ("Cost", ledger::cost_line(&run).map(|line| line.replace("cost: ", ""))),
        ("Workspace", run.workspace.as_ref().map(|path| path.display().to_string())),
        (
            "Memory",
            run.memory.as_ref().map(|memory| memory.complaint(&run.org).unwrap_or(memory.to_string())),
        ),
        ("Journal", journal_url),
        ("Files", Some(StateFolder(&config.state_dir).run(&run.id).0.display().to_string())),
    ];
    let approvals = store.read(|db| decisions::of_run(db, &run))?;
    let approvals = approvals.iter().map(|decision| ("Gate", Some(decision.line())));
    for (name, value) in facts.into_iter().chain(approvals) {
        value.iter().for_each(|value| terminal::line(&format!("{name:<10} {}", cut::line(value, 1000))));
    }
    let unreported = || [std::slice::from_ref(&run.summary), &run.notes].concat().join("\n");
    terminal::line(format!("\n{}", run.report.clone().unwrap_or_else(unreported)).trim_end());
    Ok(Code::Fine)
}

pub fn diff(config: &Config, which: &Which) -> Result<Code> {
    let run = Store::open_if_present(&config.state_dir)?.read(|db| runs::find(db, &which.run))?;
    let why = if run.outcome.is_none() {
        "it is still live"
    } else {
        "it had no session in a workspace, changed nothing, or `gc --discard` removed it"
    };
    let folder = StateFolder(&config.state_dir).run(&run.id);
    let has_final = folder.final_patch().metadata().is_ok_and(|patch| patch.len() > 0);
    let path = if has_final { folder.final_patch() } else { folder.patch() };
    let mut patch =
        std::fs::File::open(path).ok().with_context(|| format!("run {} has no patch: {why}", run.id))?;
    if std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        let lines = std::io::BufRead::split(std::io::BufReader::new(patch), b'\n');
        lines.map_while(Result::ok).for_each(|line| terminal::line(&String::from_utf8_lossy(&line)));
        return Ok(Code::Fine);
    }
    match std::io::copy(&mut patch, &mut std::io::stdout().lock()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Code::Fine),
    }
}
