//! Rows whose first column is a JSON document.

use anyhow::Result;
use rusqlite::{Connection, Params};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub type Db = Connection;

pub fn all<T: DeserializeOwned>(db: &Db, sql: &str, params: impl Params) -> Result<Vec<T>> {
    let mut statement = db.prepare_cached(sql)?;
    let rows = statement.query_and_then(params, |row| parse(row.get_ref(0)?.as_bytes()?))?;
    rows.collect()
}

fn parse<T: DeserializeOwned>(doc: &[u8]) -> Result<T> {
    serde_json::from_slice(doc).map_err(|error| {
        if error.is_data() { error.into() } else { Flaw(format!("a row cannot be read: {error}")).into() }
    })
}

pub fn one<T: DeserializeOwned>(db: &Db, sql: &str, params: impl Params) -> Result<Option<T>> {
    Ok(all(db, sql, params)?.into_iter().next())
}

pub fn execute(db: &Db, sql: &str, params: impl Params) -> Result<()> {
    Ok(db.prepare_cached(sql)?.execute(params).map(drop)?)
}

pub fn doc(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

/// What is wrong with the content, where SQLite itself raises no error.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Flaw(pub String);
