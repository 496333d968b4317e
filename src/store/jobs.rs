//! The table of jobs.

use anyhow::Result;

use super::{Db, rows};
use crate::model::JobState;

pub fn get(db: &Db, name: &str) -> Result<JobState> {
    let known = rows::one(db, "SELECT doc FROM jobs WHERE name = ?", [name])?;
    Ok(known.unwrap_or_else(|| JobState { name: name.to_string(), ..JobState::default() }))
}

pub fn all(db: &Db) -> Result<Vec<JobState>> {
    rows::all(db, "SELECT doc FROM jobs ORDER BY name", [])
}

pub fn update<T>(db: &Db, name: &str, change: impl FnOnce(&mut JobState) -> T) -> Result<T> {
    let mut job = get(db, name)?;
    let value = change(&mut job);
    rows::execute(db, "INSERT OR REPLACE INTO jobs VALUES (?, ?)", (name, rows::doc(&job)?))?;
    Ok(value)
}
