//! `once`: polls once and waits for the runs that it starts.

use anyhow::Result;
use clap::Args;

use super::dry_run;
use crate::base::text::words;
use crate::config::Config;
use crate::daemon::Code;
use crate::model::Outcome;
use crate::ops::commands::{self, Finished};
use crate::ops::report::wording;
use crate::run::ledger;
use crate::ui::terminal;

#[derive(Args)]
pub struct Options {
    /// Say what would start and why the rest would not; write nothing
    #[arg(long)]
    dry_run: bool,
    /// Also print the prompt of each task that would be claimed
    #[arg(long, requires = "dry_run")]
    show_prompt: bool,
    /// Print the dry run as JSON
    #[arg(long, requires = "dry_run")]
    json: bool,
    /// Only this org
    #[arg(long)]
    org: Option<String>,
}

pub async fn run(config: Config, options: Options) -> Result<Code> {
    options.org.as_deref().map(|org| config.org(org)).transpose()?;
    if options.dry_run {
        return dry_run::run(config, options.org.as_deref(), options.show_prompt, options.json).await;
    }
    let finished = commands::poll_once(&config, options.org).await?;
    print_unless_logged(&finished);
    let reply = finished.reply;
    if reply.run_ids.is_empty() && reply.waiting > 0 {
        outln!("{} cannot start; `once --dry-run` says why.", words::count(reply.waiting, "Ready card"));
    } else if reply.run_ids.is_empty() && reply.code == Code::Fine {
        terminal::line("Nothing to do.");
    }
    Ok(reply.code)
}

/// Prints what the holder logged, if that was another process.
pub fn print_unless_logged(finished: &Finished) {
    if !finished.was_here {
        print_log(finished, terminal::line);
    }
}

pub fn print_log(finished: &Finished, print_cost: fn(&str)) {
    finished.reply.complaints.iter().for_each(|line| errln!("{line}"));
    for run in &finished.runs {
        ledger::cost_line(run).iter().for_each(|line| print_cost(line));
        let outcome = run.outcome.map_or("live", Outcome::name);
        errln!("{} is {outcome}{}", run.label(), wording::cause(&run.reason));
    }
}
