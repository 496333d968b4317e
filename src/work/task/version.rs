//! Names the state of a task's work, so that a verdict applies only to what the person saw.

use anyhow::{Result, ensure};

use super::handed_back::HandedBack;
use super::publish;
use crate::base::text::words;
use crate::model::Run;
use crate::services::workspace::CurrentWork;

/// `run` is the task's latest.
pub fn of(run: &Run, work: &CurrentWork) -> String {
    words::digest(&format!("{} {}", run.id, work.fingerprint()), 16)
}

/// Fails if `accept` would land anything but the work that had the version `seen`.
pub async fn check(task: &HandedBack<'_>, seen: &str) -> Result<()> {
    ensure!(
        of(&task.run, &task.workspace.current_work(&task.vars).await?) == seen,
        "its changes are no longer those that were shown; look at them again"
    );
    for (branch, position) in task.branches().await? {
        let base = branch.fetch_base(task.context.org()).await?;
        if base.fetch_failure.is_none()
            && base.remote.is_some()
            && branch.fetch_pushed(&base).await?.is_some()
        {
            ensure!(
                publish::with_pushes(&branch, &base, &position).await?.files == position.files,
                "others have pushed changes to {} that were not shown; read them there, and use `accept`",
                branch.name
            );
        }
    }
    Ok(())
}
