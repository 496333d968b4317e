//! The table of tasks.

use anyhow::{Context as _, Result};

use super::sessions::{self, new_id};
use super::{Db, rows};
use crate::base::sort;
use crate::model::{Address, Run, Task, Workspace};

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

/// Of the unclaimed tasks that are not merged, and still have their workspace.
pub fn ids_with_pull_requests(db: &Db, org: &str, board: &str) -> Result<Vec<String>> {
    let sql = "SELECT json_quote(id) FROM tasks WHERE org = ? AND board = ? AND NOT claimed
               AND json_array_length(doc, '$.pull_requests') > 0
               AND NOT doc ->> '$.is_merged' AND NOT doc ->> '$.workspace.removed'";
    rows::all(db, sql, [org, board])
}

/// Of every org.
pub fn all_claimed(db: &Db) -> Result<Vec<Task>> {
    rows::all(db, "SELECT doc FROM tasks INDEXED BY tasks_claimed WHERE claimed", [])
}

/// On any board that the org has had.
pub fn with_id(db: &Db, org: &str, id: &str) -> Result<Vec<Task>> {
    rows::all(db, "SELECT doc FROM tasks WHERE org = ? AND id = ?", [org, id])
}

/// Found without the board, whose token a command in `after` does not get.
pub fn of_run(db: &Db, run: &Run) -> Result<Task> {
    let mut known = with_id(db, &run.org, &run.subject)?;
    sort::by_key(&mut known, |task| Some(&task.session_id) == run.session_id.as_ref());
    known.pop().context("the worker no longer knows this task")
}

/// Gives a task another address, with its runs, requests and unsent writes. The old address starts afresh.
pub fn rename(db: &Db, task: &Task, to: &Address) -> Result<Task> {
    let (org, old, new) = (&task.org, &task.id, &to.lane);
    let runs = "UPDATE runs SET subject = ?3, doc = json_set(doc, '$.subject', ?3) WHERE subject = ?2 AND org = ?1 AND kind = 'task'";
    rows::execute(db, runs, [org, old, new])?;
    for prefix in [format!("question:{org}/task/"), format!("task:{org}/")] {
        let requests = "UPDATE requests SET scope = ?1 || ?3, doc = json_set(doc, '$.scope', ?1 || ?3) WHERE scope = ?1 || ?2";
        rows::execute(db, requests, [&prefix, old, new])?;
    }
    let writes = "UPDATE outbox SET lane = ?3, doc = json_set(doc, '$.address', json(?4)) WHERE fate IS NULL AND org = ?1 AND lane = ?2";
    rows::execute(db, writes, [org, old, new, &rows::doc(to)?])?;
    rows::execute(db, "DELETE FROM tasks WHERE org = ? AND board = ? AND id = ?", [org, &task.board, old])?;
    save(
        db,
        &Task { workspace_name: Some(format!("{old}-{}", &new_id()[..4])), ..get(db, &task.address())? },
    )?;
    let renamed = Task { board: to.board.clone(), id: new.clone(), ..task.clone() };
    save(db, &renamed).map(|()| renamed)
}
