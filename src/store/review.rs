//! The cards that were last found waiting for review, and where to look for what has happened since.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Db, facts, outbox, rows};
use crate::base::clock::Time;
use crate::config::schema::Stage;
use crate::model::{Item, Write, WriteResult};

/// Only this many of the newest runs and writes are searched, so that the cost does not grow with the history.
const NEWEST: u32 = 500;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    pub board: String,
    pub at: Time,
    /// By id.
    pub cards: BTreeMap<String, SeenCard>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SeenCard {
    pub title: String,
    pub url: String,
    /// Its workspace had been removed by then, so a removal is no sign that the card is Done since.
    pub was_removed: bool,
}

/// A status write of this worker.
#[derive(Clone, Copy)]
pub struct Move {
    pub expect: Stage,
    pub to: Stage,
    pub at: Time,
    pub is_pending: bool,
}

pub fn get(db: &Db, org: &str) -> Result<Snapshot> {
    Ok(facts::get(db, &fact(org))?.unwrap_or_default())
}

pub fn set(db: &Db, org: &str, snapshot: &Snapshot) -> Result<()> {
    facts::set(db, &fact(org), snapshot)
}

fn fact(org: &str) -> String {
    format!("review/{org}")
}

/// The latest status write of each card that has a pending one, or one that landed lately.
pub fn moves(db: &Db, org: &str) -> Result<HashMap<String, Move>> {
    let sql = "SELECT doc FROM outbox WHERE id > (SELECT max(id) FROM outbox) - ? AND org = ?
               AND fate = 'landed' AND doc -> '$.write.move' NOT NULL ORDER BY id";
    let landed: Vec<Item> = rows::all(db, sql, (NEWEST, org))?;
    let as_move = |item: Item| {
        let Write::Move { expect, to } = item.write else { return None };
        let is_pending = item.result != Some(WriteResult::Landed);
        Some((item.address.lane, Move { expect, to, at: item.queued_at, is_pending }))
    };
    Ok(landed.into_iter().chain(outbox::pending(db, org)?).filter_map(as_move).collect())
}

/// The ids of the tasks that may have been handed back since then.
pub fn candidates(db: &Db, org: &str, since: Time) -> Result<Vec<String>> {
    let sql = "SELECT json_quote(id) FROM tasks INDEXED BY tasks_with_worktree WHERE has_worktree AND NOT claimed AND org = ?1
               UNION SELECT json_quote(subject) FROM runs NOT INDEXED WHERE seq > (SELECT max(seq) FROM runs) - ?2
               AND org = ?1 AND kind = 'task' AND unixepoch(doc ->> '$.ended_at') >= ?3";
    rows::all(db, sql, (org, NEWEST, since.timestamp()))
}

/// Every board that the org has had a task on. It costs one step through the index for each.
pub fn boards(db: &Db, org: &str) -> Result<Vec<String>> {
    let sql = "SELECT json_quote(board) FROM tasks WHERE org = ? AND board > ? ORDER BY board LIMIT 1";
    let mut boards: Vec<String> = Vec::new();
    while let Some(next) = rows::one(db, sql, [org, boards.last().map_or("", String::as_str)])? {
        boards.push(next);
    }
    Ok(boards)
}

/// How many of a task's runs ended without a price.
pub fn unpriced_runs(db: &Db, org: &str, task: &str) -> Result<u32> {
    let sql = "SELECT count(shares) - count(price) FROM runs INDEXED BY runs_by_subject
               WHERE subject = ? AND org = ? AND kind = 'task'";
    Ok(db.prepare_cached(sql)?.query_row([task, org], |row| row.get(0))?)
}
