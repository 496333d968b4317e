//! `runs`, `show` and `diff`.

use std::io::{BufReader, BufWriter, IsTerminal, Write};

use anyhow::{Context, Result};
use clap::Args;

use crate::base::text::{cut, fence, patch_secrets, secrets, words};
use crate::config::Config;
use crate::model::{Outcome, Run};
use crate::ops::report::runs::{Selection, show_json};
use crate::ops::report::wording;
use crate::run::{journal, ledger};
use crate::store::folder::StateFolder;
use crate::store::{Store, decisions, runs};
use crate::ui::terminal;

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

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    which: Which,
    /// Print the patch byte for byte, secrets included
    #[arg(long)]
    exact: bool,
}

pub fn list(config: &Config, selection: &Selection) -> Result<()> {
    if selection.json {
        return terminal::json(&selection.json(config)?);
    }
    let row = |run: Run| {
        let (cost, title) = (cost(&run), cut::line(&run.heading(), 60));
        let (started, outcome) = (wording::time(run.started_at, config.timezone), outcome(&run).into());
        let notes = run.caveats().join(", ");
        let task = run.task_id().map_or("", runs::short_id).into();
        [run.id, started, run.org, run.kind.name().into(), task, outcome, notes, cost, title]
    };
    let headings = ["RUN", "STARTED", "ORG", "KIND", "TASK", "OUTCOME", "NOTES", "COST", "TITLE"];
    let if_empty = if selection.is_everything() { "No runs yet." } else { "No run matches." };
    terminal::table_or(if_empty, headings, selection.runs(config)?.into_iter().map(row));
    Ok(())
}

fn outcome(run: &Run) -> &'static str {
    run.outcome.map_or("live", Outcome::name)
}

fn cost(run: &Run) -> String {
    run.cost_usd().map_or("-".into(), |usd| format!("${usd:.4}"))
}

fn print_steps(attempt: &[Run]) {
    if attempt.is_empty() {
        return;
    }
    let row = |run: &Run| {
        let step = run.step.as_ref()?;
        let (place, took) = (format!("{}/{}", step.number, step.of), run.duration(chrono::Utc::now()));
        Some([
            place,
            run.id.clone(),
            outcome(run).into(),
            words::duration(took),
            cost(run),
            cut::line(&step.label, 60),
        ])
    };
    terminal::line("");
    terminal::table(["STEP", "RUN", "OUTCOME", "TOOK", "COST", "LABEL"], attempt.iter().filter_map(row));
}

pub fn show(config: &Config, options: &Show) -> Result<()> {
    if options.json {
        return terminal::json(&show_json(config, &options.which.run)?);
    }
    let store = Store::open_if_present(&config.state_dir)?;
    let run = store.read(|db| runs::find(db, &options.which.run))?;
    let journal_url = store.read(|db| journal::url(db, &run))?;
    let started = format!(
        "{}, {}",
        wording::time(run.started_at, config.timezone),
        words::duration(run.duration(chrono::Utc::now()))
    );
    let facts = [
        ("Run", Some(format!("{} ({} of {})", run.id, run.kind.name(), run.org))),
        ("Title", Some(run.heading())),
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
        value.iter().for_each(|value| outln!("{name:<10} {}", cut::line(value, 1000)));
    }
    print_steps(&store.read(|db| runs::of_attempt(db, &run))?);
    let unreported = || [std::slice::from_ref(&run.summary), &run.notes].concat().join("\n");
    terminal::line(format!("\n{}", run.report.clone().unwrap_or_else(unreported)).trim_end());
    Ok(())
}

pub async fn diff(config: &Config, Diff { which, exact }: &Diff) -> Result<()> {
    let store = Store::open_if_present(&config.state_dir)?;
    let run = store.read(|db| runs::find(db, &which.run))?;
    let current = crate::ops::report::current_patch::of(config, &store, &run, &which.run).await?;
    let why = if run.outcome.is_none() {
        "it is still live"
    } else {
        "it had no session in a workspace, changed nothing, or `gc --discard` removed it"
    };
    let folder = StateFolder(&config.state_dir).run(&run.id);
    let has_final = folder.final_patch().metadata().is_ok_and(|patch| patch.len() > 0);
    let path = if has_final { folder.final_patch() } else { folder.patch() };
    let path = current.as_ref().map_or(path, |patch| patch.to_path_buf());
    let mut patch =
        std::fs::File::open(path).ok().with_context(|| format!("run {} has no patch: {why}", run.id))?;
    let mut out = BufWriter::new(std::io::stdout().lock());
    let written =
        if *exact { std::io::copy(&mut patch, &mut out).map(drop) } else { write_masked(patch, &mut out) };
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Into a pipe only known secrets are masked, so that a patch with an example token still applies.
pub(super) fn write_masked(patch: std::fs::File, out: &mut impl Write) -> std::io::Result<()> {
    let (is_terminal, mut is_changed) = (std::io::stdout().is_terminal(), false);
    patch_secrets::read(BufReader::new(patch), |piece| {
        if is_terminal {
            return out.write_all(fence::masked(&secrets::mask_spans(piece.text, piece.spans)).as_bytes());
        }
        let known = if piece.spans.is_empty() { Vec::new() } else { secrets::known_spans(piece.text) };
        is_changed |= !known.is_empty();
        match known.is_empty() {
            true => out.write_all(piece.bytes),
            false => out.write_all(secrets::mask_spans(piece.text, known).as_bytes()),
        }
    })?;
    if is_changed {
        terminal::error_line("Secrets in this patch were masked. To apply it, use `diff --exact`.");
    }
    Ok(())
}
