//! What the worker keeps about a task across its claims.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Db, rows, sessions};
use crate::base::clock::Time;
use crate::config::Org;
use crate::config::task_settings::TaskSettings;
use crate::services::outbox::Address;
use crate::services::workspace::Workspace;
use crate::work::task::brief::Seen;
use crate::work::task::lifecycle::Claim;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub org: String,
    pub board: String,
    pub id: String,
    pub title: String,
    pub url: String,
    pub session_id: String,
    /// The session replaces one that had worked here and was lost.
    pub replaces_session: bool,
    pub workspace: Option<Workspace>,
    pub claim: Option<Claim>,
    pub seen: Seen,
    /// The ids of the card's comments when its last question was posted, if they could be read.
    pub before_question: Option<Vec<String>>,
    /// The last reason that the card was given for not being claimed.
    pub told: Option<String>,
    /// Set when the board refused a claim, so that it is not asked again on every poll.
    pub refused: Option<(Time, String)>,
}

impl Task {
    pub fn address(&self) -> Address {
        Address { org: self.org.clone(), board: self.board.clone(), lane: self.id.clone() }
    }

    /// The first repository, whose settings count.
    pub fn repo(&self) -> Option<&str> {
        Some(&self.workspace.as_ref()?.trees.first()?.repo)
    }

    pub fn repos(&self) -> Vec<String> {
        let trees = self.workspace.iter().flat_map(|workspace| &workspace.trees);
        trees.filter(|tree| !tree.retired).map(|tree| tree.repo.clone()).collect()
    }

    pub fn settings<'a>(&self, org: &'a Org) -> &'a TaskSettings {
        org.tasks_in(self.repo().unwrap_or_default())
    }
}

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
    rows::execute(db, "INSERT OR REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?)", values).map(drop)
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
