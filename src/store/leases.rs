//! The leases that this host has, or has asked for.

use anyhow::Result;

use super::{Db, rows};
use crate::model::Lease;

pub fn get(db: &Db, org: &str, task_id: &str) -> Result<Option<Lease>> {
    rows::one(db, "SELECT doc FROM leases WHERE org = ? AND task = ?", [org, task_id])
}

pub fn all(db: &Db, org: &str) -> Result<Vec<Lease>> {
    rows::all(db, "SELECT doc FROM leases WHERE org = ?", [org])
}

pub fn save(db: &Db, org: &str, lease: &Lease) -> Result<()> {
    rows::execute(
        db,
        "INSERT OR REPLACE INTO leases VALUES (?, ?, ?)",
        (org, &lease.task_id, rows::doc(lease)?),
    )
}

pub fn remove(db: &Db, org: &str, task_id: &str) -> Result<()> {
    rows::execute(db, "DELETE FROM leases WHERE org = ? AND task = ?", [org, task_id])
}
