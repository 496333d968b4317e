use anyhow::Result;
use clap::Args;

use super::dry_run;
use crate::base::text::words;
use crate::config::Config;
use crate::daemon::control::{Command, Reply};
use crate::daemon::{self, Code};
use crate::model::Outcome;
use crate::run::ledger;
use crate::store::{Store, runs};
use crate::ui::terminal;

#[derive(Args)]
pub struct Options {
    /// Say what would start and why the rest would not; write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Also print the prompt of each task that would be claimed
    #[arg(long, requires = "dry_run")]
    pub show_prompt: bool,
    /// Print the dry run as JSON
    #[arg(long, requires = "dry_run")]
    pub json: bool,
    /// Only this org
    #[arg(long)]
    pub org: Option<String>,
}

pub async fn run(config: Config, options: Options) -> Result<Code> {
    options.org.as_deref().map(|org| config.org(org)).transpose()?;
    if options.dry_run {
        return dry_run::run(config, &options).await;
    }
    // First, since the space may be what lets a run start. If it fails, the tick still has to happen.
    match super::gc::collect(config.clone(), options.org.as_deref(), crate::work::gc::Depth::Routine).await {
        Ok(report) => report.failures.iter().for_each(|failure| tracing::warn!("{failure}")),
        Err(error) if error.is::<crate::store::Damaged>() => return Err(error),
        Err(error) => tracing::warn!("no space was freed: {error:#}"),
    }
    let reply = ask(config, Command::Tick { org: options.org }).await?;
    if reply.run_ids.is_empty() && reply.waiting > 0 {
        terminal::line(&format!(
            "{} cannot start; `once --dry-run` says why.",
            words::count(reply.waiting, "Ready card")
        ));
    } else if reply.run_ids.is_empty() && reply.code == Code::Fine {
        terminal::line("Nothing to do.");
    }
    Ok(reply.code)
}

/// Submits a request. If another process carried it out, prints what that one logged.
pub async fn ask(config: Config, request: Command) -> Result<Reply> {
    let state_dir = config.state_dir.clone();
    let (reply, was_here) = daemon::submit(config, request).await?;
    if !was_here {
        reply.complaints.iter().for_each(|complaint| terminal::complaint(complaint));
        let store = Store::open(&state_dir)?;
        for id in &reply.run_ids {
            let run = store.read(|db| runs::find(db, id))?;
            ledger::cost_line(&run).iter().for_each(|line| terminal::line(line));
            let reason = run.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            terminal::complaint(&format!(
                "{} is {}{reason}",
                run.label(),
                run.outcome.map_or("live", Outcome::name)
            ));
        }
    }
    Ok(reply)
}
