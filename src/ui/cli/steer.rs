//! `pause`, `resume`, `cancel`, `release` and `send`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::once;
use crate::config::{Config, table};
use crate::daemon::Code;
use crate::model::Stop;
use crate::ops::commands;
use crate::ops::steering::{self, refuse_sessions};
use crate::store::Store;
use crate::ui::terminal;

#[derive(Args)]
pub struct Pause {
    /// Resume by itself after this long, such as 2h
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    span: Option<Duration>,
    /// Shown for as long as it lasts
    #[arg(long)]
    reason: Option<String>,
}

#[derive(Args)]
pub struct Target {
    /// A run's id or the start of it, a task's id or link, a job's name, or `last`
    #[arg(value_name = "RUN")]
    run: String,
    /// The task's org, if the id alone does not tell
    #[arg(long)]
    org: Option<String>,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    table::parse_duration(text).ok_or("write a duration with its unit, such as 90s, 10m or 2h")
}

pub async fn pause(config: &Config, options: Pause) -> Result<()> {
    let store = Store::open(&config.state_dir)?;
    let pause = steering::pause(config, &store, options.span, options.reason.as_deref()).await?;
    outln!("{} is {pause}\nLive runs finish, and command jobs go on.", config.all_work());
    Ok(())
}

pub async fn resume(config: &Config) -> Result<()> {
    refuse_sessions("resume")?;
    let lifted = steering::resume(config, &Store::open_if_present(&config.state_dir)?).await?;
    for pause in &lifted {
        outln!("Resumed. {} was {pause}", pause.org.as_deref().unwrap_or("It"));
    }
    if lifted.is_empty() {
        terminal::line("Nothing was paused.");
    }
    Ok(())
}

pub async fn stop(config: &Config, target: Target, stop: Stop) -> Result<Code> {
    let is_release = stop == Stop::Released;
    refuse_sessions(if is_release { "release" } else { "cancel" })?;
    let finished = commands::stop(config, &target.run, target.org, stop).await?;
    once::print_unless_logged(&finished);
    if finished.reply.code == Code::Fine {
        terminal::line(if is_release { "Released: the card is Ready." } else { "Cancelled." });
    }
    Ok(finished.reply.code)
}

#[derive(Args)]
pub struct Mail {
    /// An agent, or a running task as for `show`
    name: String,
    #[arg(required = true)]
    text: Vec<String>,
    #[arg(long)]
    subject: Option<String>,
}

pub async fn send(config: &Config, Mail { name, text, subject }: &Mail) -> Result<()> {
    refuse_sessions("send")?;
    outln!("Sent to {}.", steering::send(config, name, subject.as_deref(), &text.join(" ")).await?);
    Ok(())
}
