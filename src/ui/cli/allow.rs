//! `allow`.

use anyhow::Result;
use clap::Args;

use crate::config::Config;
use crate::daemon::Code;
use crate::model::Kind;
use crate::ops::allow;
use crate::ops::steering::refuse_sessions;
use crate::ui::terminal;

#[derive(Args)]
pub struct Options {
    /// A run's id or the start of it, a task's id or link, or `last`
    #[arg(value_name = "RUN")]
    run: String,
    /// Show the rules, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(config: &Config, options: &Options) -> Result<Code> {
    refuse_sessions("allow")?;
    let plan = allow::plan(config, &options.run)?;
    for denial in &plan.others {
        let gate = denial.gate.as_ref().map(|reason| format!("By the approval gate: {reason}"));
        outln!("Still denied: {}\n  {}", denial.call, gate.as_ref().unwrap_or(&denial.advice));
    }
    for addition in &plan.additions {
        outln!("For `{}`:\n  {}", addition.list, addition.items.join("\n  "));
    }
    if plan.run.denials.is_empty() {
        outln!("Run {} was denied nothing.", plan.run.id);
    } else if plan.additions.is_empty() && plan.others.is_empty() {
        outln!("{} allows all of it already.", plan.file.display());
    } else if plan.additions.is_empty() {
        return Ok(Code::Failed);
    } else if options.dry_run {
        outln!("Without --dry-run, this is added to {}.", plan.file.display());
    } else {
        plan.apply()?;
        outln!("Added to {}.", plan.file.display());
        if plan.run.kind == Kind::Task {
            terminal::line("Set the card to Ready to go on with it.");
        }
    }
    Ok(Code::Fine)
}
