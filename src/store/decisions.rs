//! The approval gate's decisions. They have their own table, so that each is on disk before its call runs.

use anyhow::Result;

use super::{Db, rows};
use crate::base::text::secrets;
use crate::model::{Decision, Run};

pub fn insert(db: &Db, run: &Run, mut decision: Decision) -> Result<Decision> {
    rows::execute(db, "INSERT INTO decisions (run_id, doc) VALUES (?, '')", [&run.id])?;
    decision.id = db.last_insert_rowid();
    save(db, &decision)?;
    Ok(decision)
}

pub fn save(db: &Db, decision: &Decision) -> Result<()> {
    let masked = Decision { reason: secrets::mask(&decision.reason), ..decision.clone() };
    rows::execute(db, "UPDATE decisions SET doc = ? WHERE id = ?", (rows::doc(&masked)?, decision.id))
}

/// Oldest first.
pub fn of_run(db: &Db, run: &Run) -> Result<Vec<Decision>> {
    rows::all(db, "SELECT doc FROM decisions WHERE run_id = ? ORDER BY id", [&run.id])
}
