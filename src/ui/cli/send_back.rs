//! `send-back`.

use anyhow::Result;
use clap::Args;

use crate::config::{Config, Usage};
use crate::ops::send_back::send_back;
use crate::ops::steering::refuse_sessions;
use crate::ops::tasks;
use crate::store::Store;
use crate::ui::terminal;
use crate::work::task::send_back::TEXT_LIMIT;

#[derive(Args)]
pub struct Options {
    /// A task's id or link, one of its runs, or `last`
    task: String,
    /// What to change, or the answer to its question; `-` reads standard input
    #[arg(required_unless_present = "fresh")]
    text: Vec<String>,
    /// Start over: a new session, on a clean workspace from today's base
    #[arg(long)]
    fresh: bool,
}

pub async fn run(config: &Config, Options { task, text, fresh }: &Options) -> Result<()> {
    refuse_sessions("send-back")?;
    let run = tasks::find(&Store::open_if_present(&config.state_dir)?, Some(task))?;
    let text = if text[..] == ["-"] { read_input()? } else { text.join(" ") };
    outln!("{}", send_back(config, &run, &text, *fresh, None).await?);
    Ok(())
}

fn read_input() -> Result<String> {
    let too_long = || Usage(format!("standard input has more than {TEXT_LIMIT} characters; shorten it"));
    Ok(terminal::piped(TEXT_LIMIT)?.ok_or_else(too_long)?)
}
