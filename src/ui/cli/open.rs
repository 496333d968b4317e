//! `open`.

use std::io::IsTerminal;

use anyhow::{Result, bail};
use clap::Args;

use crate::config::{Config, Usage};
use crate::model::Run;
use crate::ops::open::{self, Program};
use crate::ops::steering::refuse_sessions;
use crate::ops::tasks;
use crate::store::Store;
use crate::ui::terminal;

#[derive(Args)]
pub struct Options {
    /// A task's id or link, one of its runs, or `last`. In a workspace, that task if none is given
    task: Option<String>,
    /// Start your shell in its workspace instead
    #[arg(long)]
    shell: bool,
    /// Only print its working directory
    #[arg(long, conflicts_with = "shell")]
    path: bool,
}

pub async fn run(config: &Config, options: &Options) -> Result<()> {
    refuse_sessions("open")?;
    let run = tasks::find(&Store::open_if_present(&config.state_dir)?, options.task.as_deref())?;
    if options.path {
        outln!("{}", open::path(config, &run, terminal::error_line).await?.display());
        return Ok(());
    }
    enter(config, &run, if options.shell { Program::Shell } else { Program::Session }).await
}

pub async fn enter(config: &Config, run: &Run, program: Program) -> Result<()> {
    if program == Program::Session && !(std::io::stdin().is_terminal() && std::io::stdout().is_terminal()) {
        bail!(Usage("`open` needs a terminal; `send-back` gives the session a message without one".into()));
    }
    let status = open::enter(config, run, program, terminal::error_line).await?;
    // A shell's status is that of the person's last command.
    if program == Program::Session && !status.success() {
        bail!("the session ended with {status}; if its conversation is gone, `--shell` opens its workspace");
    }
    Ok(())
}
