//! The table of tasks.

use anyhow::Result;

use super::{Db, rows, sessions};
use crate::model::{Address, Task, Workspace};

const WITH_WORKTREE: &str =
    "FROM tasks INDEXED BY tasks_with_worktree WHERE has_worktree AND NOT claimed AND org = ?";

/// A task that the worker has never touched comes back new.
pub fn get(db: &Db, address: &Address) -> Result<Task> {
    let Address { org, board, lane: id } = address.clone();
    let known =
        rows::one(db, "SELECT doc FROM tasks WHERE org = ? AND board = ? AND id = ?", [&org, &board, &id])?;
    Ok(known.unwrap_or_else(|| Task { org, board, id, session_id: sessions::new_id(), ..Task::default() }))
}

pub fn save(db: &Db, task: &Task) -> Result<()> {
    let values = (
        &task.org,
        &task.board,
        &task.id,
        task.claim.is_some(),
        task.workspace.as_ref().is_some_and(Workspace::has_worktree),
        rows::doc(task)?,
    );
    rows::execute(db, "INSERT OR REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?)", values)
}

pub fn update<T>(db: &Db, address: &Address, change: impl FnOnce(&mut Task) -> T) -> Result<T> {
    let mut task = get(db, address)?;
    let value = change(&mut task);
    save(db, &task)?;
    Ok(value)
}

pub fn claimed(db: &Db, org: &str) -> Result<Vec<Task>> {
    rows::all(db, "SELECT doc FROM tasks INDEXED BY tasks_claimed WHERE claimed AND org = ?", [org])
}

pub fn unclaimed(db: &Db, org: &str) -> Result<Vec<Task>> {
    rows::all(db, "SELECT doc FROM tasks WHERE org = ? AND NOT claimed", [org])
}

/// Unclaimed ones only, as in the two functions below.
pub fn with_worktree(db: &Db, org: &str) -> Result<Vec<Task>> {
    rows::all(db, &format!("SELECT doc {WITH_WORKTREE}"), [org])
}

pub fn any_with_worktree(db: &Db, org: &str) -> Result<bool> {
    Ok(db.prepare_cached(&format!("SELECT 1 {WITH_WORKTREE}"))?.exists([org])?)
}

pub fn with_worktree_among(db: &Db, org: &str, board: &str, ids: &[String]) -> Result<Vec<Task>> {
    let sql = format!("SELECT doc {WITH_WORKTREE} AND board = ? AND id IN (SELECT value FROM json_each(?))");
    rows::all(db, &sql, [org, board, &rows::doc(&ids)?])
}
