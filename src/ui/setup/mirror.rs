//! `mirror`: builds or refreshes an org's memory index.

use std::io::{IsTerminal, Write};

use anyhow::{Result, bail};
use clap::Args;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::base::text::words;
use crate::config::{Config, Org};
use crate::daemon::Code;
use crate::services::memory::mirror::{self, Report};
use crate::ui::terminal;

const SKIPPED_SHOWN: usize = 20;

#[derive(Args)]
pub struct Options {
    /// ORG or ORG/agent-context [default: $AGENT_WORKER_ORG, else the only org]
    org: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(config: &Config, options: &Options) -> Result<Code> {
    let org = config.chosen_org(options.org.as_deref())?;
    // Handle the signals, since dropping the future also stops a running `git` or `agent_ctx_bin`.
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        code = build(config, org, options.json) => return code,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    show_progress("");
    bail!("interrupted; the next `mirror` goes on from here")
}

pub async fn build(config: &Config, org: &Org, as_json: bool) -> Result<Code> {
    if let Some(program) = mirror::outside_program(config) {
        let output = mirror::call_outside(program, config, org).await?;
        match as_json {
            true => terminal::json(&json!({"org": org.name, "output": output}))?,
            false => output.lines().for_each(terminal::line),
        }
        return Ok(Code::Fine);
    }
    let report = mirror::refresh(config, org, &show_progress).await;
    show_progress("");
    let report = report?;
    match as_json {
        true => terminal::json(&report)?,
        false => describe(&report),
    }
    terminal::warnings(&report.warnings);
    report.failures.iter().for_each(|failure| errln!("error: {failure}"));
    Ok(match (report.failures.is_empty(), report.is_misconfigured) {
        (true, _) => Code::Fine,
        (false, true) => Code::BadInput,
        (false, false) => Code::Failed,
    })
}

/// Overwrites the previous progress line.
fn show_progress(text: &str) {
    if std::io::stderr().is_terminal() {
        let _ = write!(std::io::stderr(), "\r\x1b[K{text}");
    }
}

fn describe(report: &Report) {
    let rows = report.sources.iter().map(|tally| {
        [tally.source.into(), tally.read.to_string(), tally.unchanged.to_string(), tally.dropped.to_string()]
    });
    if !report.sources.is_empty() {
        terminal::table(["SOURCE", "READ", "UNCHANGED", "DROPPED"], rows);
    }
    report.skipped.iter().take(SKIPPED_SHOWN).for_each(|skipped| outln!("Skipped {skipped}"));
    if report.skipped.len() > SKIPPED_SHOWN {
        outln!("Skipped {} more; --json lists all.", report.skipped.len() - SKIPPED_SHOWN);
    }
    outln!("The mirror of {} holds {}.", report.org, words::count(report.documents as usize, "document"));
}
