//! A task's changes as its workspace has them now.

use anyhow::Result;
use tempfile::TempPath;

use crate::config::Config;
use crate::daemon::Settings;
use crate::model::Run;
use crate::store::{Store, tasks};
use crate::work::task::leaks;

/// `None` if `typed` names the run and not its task, or if only a stored patch has the task's work.
pub async fn of(config: &Config, store: &Store, run: &Run, typed: &str) -> Result<Option<TempPath>> {
    let id = typed.trim().trim_start_matches("run:").to_lowercase();
    if run.task_id().is_none() || (typed.trim() != run.subject && (id == "last" || run.id.starts_with(&id))) {
        return Ok(None);
    }
    let task = store.read(|db| tasks::of_run(db, run)).ok();
    let workspace = task.as_ref().and_then(|task| task.current_workspace(run));
    let settings = Settings::new(config.clone(), store.clone());
    let (Some(workspace), Ok(context)) = (workspace, settings.context(&run.org)) else { return Ok(None) };
    leaks::learn(context, workspace).await;
    workspace.current_work(&config.child_vars(context.org())?).await?.patch().await.map(Some)
}
