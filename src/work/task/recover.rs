//! Finishes a task's run that has lost its owner.

use anyhow::{Context as _, Result};

use super::work::TaskWork;
use crate::model::{Phase, Run, Task};
use crate::run::Context;
use crate::run::recover::recover;
use crate::store::{runs, tasks};

/// The caller has reserved the task. `None` if its claim has no run under way.
pub async fn run_of(context: &Context, task: &Task) -> Result<Option<Run>> {
    let task = context.store().read(|db| tasks::get(db, &task.address()))?;
    let Some(Phase::Running { run }) = task.claim.as_ref().map(|claim| &claim.phase) else { return Ok(None) };
    let run =
        context.store().read(|db| runs::get(db, run))?.context("a claim names a run that is not stored")?;
    recover(&context.shared, &context.config.state_dir, run, &TaskWork { context, task }).await.map(Some)
}
