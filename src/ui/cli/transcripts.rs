//! `sweep` and `waste`.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::{Args, value_parser};

use crate::base::text::words::count;
use crate::config::{Config, Usage};
use crate::daemon::Code;
use crate::daemon::lock::Lock;
use crate::ops;
use crate::ops::report::wording;
use crate::run::Context;
use crate::store::Store;
use crate::ui::terminal;
use crate::work::transcripts::sweep::{self, State};
use crate::work::transcripts::{Skipped, waste};

#[derive(Args)]
pub struct Scope {
    /// The org [default: $AGENT_WORKER_ORG, else the only one]
    org: Option<String>,
    /// Read the transcripts that changed in this many days
    #[arg(long, default_value_t = 7, value_name = "N", value_parser = value_parser!(u32).range(1..=36_500))]
    days: u32,
    /// Write nothing; exit 0 if there is work, 1 if there is none, 2 on an error
    #[arg(long)]
    any: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Sweep {
    #[command(flatten)]
    scope: Scope,
    /// List the missing sessions; write nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Args)]
pub struct Waste {
    #[command(flatten)]
    scope: Scope,
    /// Report at most this many loops, the costliest first
    #[arg(long, default_value_t = 100, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    limit: u32,
}

pub async fn sweep(file: &Path, Sweep { scope, dry_run }: &Sweep) -> Result<Code> {
    scope.with_any_codes(backfill(file, scope, !dry_run && !scope.any).await)
}

pub fn waste(file: &Path, Waste { scope, limit }: &Waste) -> Result<Code> {
    scope.with_any_codes(list_loops(file, scope, *limit as usize))
}

async fn backfill(file: &Path, scope: &Scope, writes: bool) -> Result<Code> {
    let context = scope.open(file, writes)?;
    let mut report = sweep::compare(&context, scope.days).await?;
    if writes {
        sweep::queue_drafts(&context, &mut report).await?;
        if let Some(_lock) = Lock::try_take(&context.config.state_dir)? {
            sweep::send(&context).await?;
        }
        context.store().read(|db| sweep::follow_up(db, &mut report))?;
    }
    if scope.json {
        terminal::json(&report)?;
    } else {
        let rows = report.missing.iter().map(|missing| {
            let state = match missing.state {
                State::Missing => "would be written",
                State::Queued => "queued for the worker",
                State::Written => "written",
                State::Refused => "refused",
            };
            let time = wording::time(missing.last_active, context.config.timezone);
            [missing.session_id.clone(), time, state.into(), missing.title.clone()]
        });
        if !report.missing.is_empty() && !scope.any {
            terminal::table(["SESSION", "LAST ACTIVE", "DRAFT", "TITLE"], rows);
        }
        let (missing, days) = (count(report.missing.len(), "session"), count(scope.days as usize, "day"));
        outln!("{}: {missing} missing and {} journalled in {days}.", report.org, report.journalled);
        print_skipped(&report.skipped);
    }
    let mut code = scope.code(!report.missing.is_empty(), &report.skipped);
    for missing in &report.missing {
        if let Some(error) = &missing.error {
            errln!("error: the Draft for {} is not on the board: {error}", missing.session_id);
            code = Code::Failed;
        }
    }
    Ok(code)
}

fn list_loops(file: &Path, scope: &Scope, limit: usize) -> Result<Code> {
    let report = waste::find(&scope.open(file, false)?, scope.days, limit)?;
    if scope.json {
        terminal::json(&report)?;
    } else {
        let rows = report.loops.iter().map(|found| {
            let kind = if found.kind == waste::Kind::Error { "error" } else { "re-fetch" };
            let [calls, sessions, tokens] =
                [found.count, found.sessions.len(), found.estimated_tokens].map(|number| number.to_string());
            [kind.into(), calls, sessions, tokens, found.signature.clone()]
        });
        if !report.loops.is_empty() && !scope.any {
            terminal::table(["LOOP", "CALLS", "SESSIONS", "~TOKENS", "SIGNATURE"], rows);
        }
        let loops = count(report.loops.len() + report.left_out, "loop");
        let (sessions, days) = (count(report.sessions_read, "session"), count(scope.days as usize, "day"));
        let more = if report.left_out > 0 { " A higher --limit shows them all." } else { "" };
        outln!("{}: {loops} in {sessions} of {days}.{more}", report.org);
        print_skipped(&report.skipped);
    }
    Ok(scope.code(!report.loops.is_empty(), &report.skipped))
}

fn print_skipped(skipped: &Skipped) {
    let counts = [
        (skipped.live, "live session"),
        (skipped.empty, "empty session"),
        (skipped.jobs, "job session"),
        (skipped.lines, "unreadable line"),
    ];
    let parts = wording::counts(&counts, count);
    if !parts.is_empty() {
        outln!("Skipped {}.", parts.join(", "));
    }
}

impl Scope {
    fn open(&self, file: &Path, writes: bool) -> Result<Context> {
        let config = Arc::new(Config::load(file)?);
        let org = config.chosen_org(self.org.as_deref())?;
        if config.vars.get("AGENT_WORKER_SESSION_ID").is_some() && config.chosen_org(None)?.name != org.name {
            bail!(Usage(format!("this session does not work for `{}`; leave the org out", org.name)));
        }
        let store =
            if writes { Store::open(&config.state_dir) } else { Store::open_untouched(&config.state_dir) };
        Ok(ops::context::open(store?, &config, org))
    }

    /// An unreadable transcript may hold work, so it is an error and never counts as "no work".
    fn code(&self, has_work: bool, skipped: &Skipped) -> Code {
        skipped.unreadable.iter().for_each(|cause| errln!("error: cannot read {cause}"));
        match (self.any, has_work, skipped.unreadable.is_empty()) {
            (true, true, _) | (false, _, true) => Code::Fine,
            (true, false, true) | (false, _, false) => Code::Failed,
            (true, false, false) => Code::BadInput,
        }
    }

    /// With `--any`, exit 1 means "no work", so no error may use it.
    fn with_any_codes(&self, result: Result<Code>) -> Result<Code> {
        result.map_err(|error| if self.any { Usage(format!("{error:#}")).into() } else { error })
    }
}
