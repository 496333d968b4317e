//! Keeps the list of Done cards whose work is in no branch.

use anyhow::Result;

use crate::model::{Task, Workspace};
use crate::run::Context;
use crate::store::{runs, tasks, unmerged};

/// Judges a Done card's work by its snapshots. Without them, work that a run changed counts as not merged.
pub async fn judge(context: &Context, task: &Task, workspace: &Workspace) -> Result<()> {
    let (store, vars) = (context.store(), context.config.child_vars(context.org())?);
    let is_merged =
        if task.is_merged { Some(true) } else { workspace.is_in_branches(&vars).await.ok().flatten() };
    let changes = store.read(|db| runs::latest(db, &task.key()))?.and_then(|run| run.changes);
    let is_unmerged = !is_merged.unwrap_or(changes.is_none_or(|changes| changes.is_empty()));
    if is_unmerged == store.read(unmerged::all)?.iter().any(|known| known.is_of(task)) {
        return Ok(());
    }
    store.write(|db| if is_unmerged { unmerged::add(db, task) } else { unmerged::remove(db, task) })
}

/// A person may have merged the work since. Only the newest `most` are looked at.
pub async fn judge_again(context: &Context, most: usize) -> Result<()> {
    let listed = context.store().read(unmerged::all)?;
    for known in listed.iter().filter(|known| known.org == context.org().name).take(most) {
        let address = context.address(&known.task_id)?;
        let task = context.store().read(|db| tasks::get(db, &address))?;
        if let Some(workspace) = task.workspace.as_ref().filter(|_| task.claim.is_none()) {
            judge(context, &task, workspace).await?;
        }
    }
    Ok(())
}
