//! `pause`, `resume`, `cancel` and `release`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;

use super::once;
use crate::config::{Config, Usage, link, table};
use crate::daemon::Code;
use crate::daemon::control::Command;
use crate::model::{Kind, Stop};
use crate::ops::steering;
use crate::store::{Store, runs};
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

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    table::parse_duration(text).ok_or("write a duration with its unit, such as 90s, 10m or 2h")
}

/// Keeps a session from doing by accident what is a person's to decide.
pub fn refuse_sessions(command: &str) -> Result<()> {
    if std::env::var_os("AGENT_WORKER_SESSION_ID").is_some() {
        bail!(Usage(format!("`{command}` is for a person, and cannot be run from a session")));
    }
    Ok(())
}

pub async fn pause(config: &Config, options: Pause) -> Result<Code> {
    let store = Store::open(&config.state_dir)?;
    let pause = steering::pause(config, &store, options.span, options.reason.as_deref()).await?;
    terminal::line(&format!("Claude work is {pause}\nLive runs finish, and command jobs go on."));
    Ok(Code::Fine)
}

pub async fn resume(config: &Config) -> Result<Code> {
    refuse_sessions("resume")?;
    let lifted = steering::resume(config, &Store::open_if_present(&config.state_dir)?).await?;
    lifted.iter().for_each(|pause| terminal::line(&format!("Resumed. It was {pause}")));
    if lifted.is_empty() {
        terminal::line("Nothing was paused.");
    }
    Ok(Code::Fine)
}

pub async fn stop(config: Config, target: Target, stop: Stop) -> Result<Code> {
    let is_release = stop == Stop::Released;
    refuse_sessions(if is_release { "release" } else { "cancel" })?;
    let store = Store::open_if_present(&config.state_dir)?;
    let (org, kind, subject) = match store.read(|db| runs::find(db, &target.run)) {
        Ok(run) if is_release && run.kind != Kind::Task => {
            bail!(Usage(format!("{} is not a task's", run.label())))
        }
        Ok(run) => (target.org.unwrap_or(run.org), run.kind, run.subject),
        Err(_) if is_release => {
            (config.chosen_org(target.org.as_deref())?.name.clone(), Kind::Task, task_id(&target.run))
        }
        Err(error) => return Err(error),
    };
    let reply = once::ask(config, Command::Stop { org, kind, subject, stop }).await?;
    if reply.code == Code::Fine {
        terminal::line(if is_release { "Released: the card is Ready." } else { "Cancelled." });
    }
    Ok(reply.code)
}

fn task_id(typed: &str) -> String {
    let stem = || Some(Path::new(typed.strip_suffix(".md")?).file_name()?.to_str()?.to_string());
    stem().or_else(|| link::page_id(typed)).unwrap_or_else(|| typed.trim().to_string())
}
