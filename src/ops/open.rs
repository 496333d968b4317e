//! `open`. It runs in the caller's process, and the worker leaves the task alone meanwhile.

use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::Result;

use super::steering::refuse_sessions;
use crate::config::Config;
use crate::daemon::{Settings, control};
use crate::model::Run;
use crate::store::{Store, tasks};
use crate::work::task::opened::{self, Opened};

#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    Session,
    Shell,
}

/// Gives this process's terminal to the program until it ends. `tell` gets each note for the person first.
pub async fn enter(config: &Config, run: &Run, program: Program, tell: impl Fn(&str)) -> Result<ExitStatus> {
    let opened = take(config, run, tell).await?;
    let status = match program {
        Program::Session => opened.session().await,
        Program::Shell => opened.shell().await,
    };
    drop(opened);
    control::wake(&config.state_dir).await;
    status
}

/// The task's working directory, which is made again if it was removed. The task may be running.
pub async fn path(config: &Config, run: &Run, tell: impl Fn(&str)) -> Result<PathBuf> {
    refuse_sessions("open")?;
    let task = Store::open_if_present(&config.state_dir)?.read(|db| tasks::of_run(db, run))?;
    match opened::existing_path(&task)? {
        Some(path) => Ok(path),
        None => take(config, run, tell).await?.path(),
    }
}

async fn take(config: &Config, run: &Run, tell: impl Fn(&str)) -> Result<Opened> {
    refuse_sessions("open")?;
    super::tasks::require_task(run)?;
    let settings = Settings::new(config.clone(), Store::open(&config.state_dir)?);
    let opened = Opened::take(settings.context(&run.org)?, run).await?;
    opened.notes.iter().for_each(|note| tell(note));
    Ok(opened)
}
