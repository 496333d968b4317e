//! What was proposed lately and by which run, and which proposals a command has released.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Db, entries, facts, rows};
use crate::base::clock::Time;
use crate::base::sort;

const KEPT_FOR: Duration = Duration::from_secs(90 * 86_400);
/// The rows of `facts` whose name starts with `proposed/`.
const RECORDS: &str = "name > 'proposed/' AND name < 'proposed0'";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub org: String,
    pub token: String,
    pub title: String,
    /// The id of the task whose session proposed it.
    pub parent: Option<String>,
    pub claim_id: Option<String>,
    pub at: Time,
}

/// A proposal as reports show it. Users' scripts rely on these JSON keys.
#[derive(Clone, Debug, Serialize)]
pub struct Proposed {
    pub org: String,
    /// `None` until it is on the board.
    pub task_id: Option<String>,
    pub url: Option<String>,
    pub title: String,
    pub parent: Option<String>,
}

pub fn get(db: &Db, org: &str, token: &str) -> Result<Option<Record>> {
    facts::get(db, &format!("proposed/{org}/{token}"))
}

pub fn save(db: &Db, record: &Record) -> Result<()> {
    let sql = format!("DELETE FROM facts WHERE {RECORDS} AND unixepoch(doc ->> 'at') + ? < ?");
    rows::execute(db, &sql, (KEPT_FOR.as_secs() as i64, record.at.timestamp()))?;
    facts::set(db, &format!("proposed/{}/{}", record.org, record.token), record)
}

pub fn of_claim(db: &Db, claim_id: Option<&str>) -> Result<Vec<Proposed>> {
    oldest_first(db, "doc ->> 'claim_id' = ?", [claim_id])
}

pub fn since(db: &Db, since: Time) -> Result<Vec<Proposed>> {
    oldest_first(db, "unixepoch(doc ->> 'at') >= ?", [since.timestamp()])
}

fn oldest_first(db: &Db, condition: &str, params: impl rusqlite::Params) -> Result<Vec<Proposed>> {
    let mut records: Vec<Record> =
        rows::all(db, &format!("SELECT doc FROM facts WHERE {RECORDS} AND {condition}"), params)?;
    sort::by_key(&mut records, |record| record.at);
    let shown = |Record { org, token, title, parent, .. }| {
        let (task_id, url) = entries::get(db, &org, &token)?.map(|link| (link.id, link.url)).unzip();
        Ok(Proposed { org, task_id, url, title, parent })
    };
    records.into_iter().map(shown).collect()
}

/// The board shows such a release as the worker's own edit, so only this record tells it from a session's.
pub fn mark_released(db: &Db, org: &str, card: &str) -> Result<()> {
    facts::set(db, &format!("released/{org}/{card}"), &true)
}

pub fn is_released(db: &Db, org: &str, card: &str) -> Result<bool> {
    Ok(facts::get(db, &format!("released/{org}/{card}"))?.unwrap_or_default())
}
