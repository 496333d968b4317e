//! The Done cards whose work is in no branch.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Db, facts};
use crate::model::Task;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unmerged {
    pub org: String,
    pub task_id: String,
    pub title: String,
    pub url: String,
}

const FACT: &str = "unmerged";
/// The oldest give way.
const MOST: usize = 1000;

impl Unmerged {
    pub fn is_of(&self, task: &Task) -> bool {
        self.org == task.org && self.task_id == task.id
    }
}

/// Newest first.
pub fn all(db: &Db) -> Result<Vec<Unmerged>> {
    Ok(facts::get(db, FACT)?.unwrap_or_default())
}

pub fn add(db: &Db, task: &Task) -> Result<()> {
    let mut list = all(db)?;
    if list.iter().any(|known| known.is_of(task)) {
        return Ok(());
    }
    let Task { org, id, title, url, .. } = task.clone();
    list.insert(0, Unmerged { org, task_id: id, title, url });
    list.truncate(MOST);
    facts::set(db, FACT, &list)
}

pub fn remove(db: &Db, task: &Task) -> Result<()> {
    let mut list = all(db)?;
    match list.extract_if(.., |known| known.is_of(task)).count() {
        0 => Ok(()),
        _ => facts::set(db, FACT, &list),
    }
}
