//! A task's changes as its workspace has them now.

use anyhow::Result;
use tempfile::{NamedTempFile, TempPath};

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
    let all = store.read(|db| tasks::with_id(db, &run.org, &run.subject))?;
    let task =
        all.into_iter().find(|task| Some(&task.session_id) == run.session_id.as_ref() && !task.is_merged);
    let workspace = task.and_then(|task| task.workspace).filter(|workspace| {
        workspace.has_worktree() && workspace.trees.iter().all(|tree| tree.retired || tree.path.is_dir())
    });
    let settings = Settings::new(config.clone(), store.clone());
    let (Some(workspace), Ok(context)) = (workspace, settings.context(&run.org)) else { return Ok(None) };
    leaks::learn(context, &workspace).await;
    let patch = NamedTempFile::new()?.into_temp_path();
    workspace.changes(&config.child_vars(context.org())?, &patch).await.map(|_| Some(patch))
}
