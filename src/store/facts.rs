//! Single named values, such as the list of pauses.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Db, rows};

pub fn get<T: DeserializeOwned>(db: &Db, name: &str) -> Result<Option<T>> {
    rows::one(db, "SELECT doc FROM facts WHERE name = ?", [name])
}

pub fn set(db: &Db, name: &str, value: &impl Serialize) -> Result<()> {
    rows::execute(db, "INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, rows::doc(value)?))
}

pub fn clear(db: &Db, name: &str) -> Result<()> {
    rows::execute(db, "DELETE FROM facts WHERE name = ?", [name])
}
