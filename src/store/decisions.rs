//! The gate's part of a run's record. It has a table of its own, so that it is on disk before the call runs.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Db, rows};
use crate::base::clock::Time;
use crate::base::text::secrets;
use crate::model::run::Run;
use crate::run::attention::questions;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Waiting,
    Approved,
    Denied,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Judge {
    #[default]
    Person,
    Command,
    Engine,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Decision {
    pub id: i64,
    pub at: Time,
    pub call: String,
    pub decision: State,
    pub by: Judge,
    pub reason: String,
}

impl Decision {
    pub fn line(&self) -> String {
        format!(
            "{} {} ({})",
            ["waiting:", "approved:", "denied:"][self.decision as usize],
            self.call,
            self.reason
        )
    }
}

/// Of a run's requests to a person.
pub fn scope(run: &Run) -> String {
    format!("approval:{}", run.id)
}

pub fn insert(db: &Db, run: &Run, mut decision: Decision) -> Result<Decision> {
    rows::execute(db, "INSERT INTO decisions (run_id, doc) VALUES (?, '')", [&run.id])?;
    decision.id = db.last_insert_rowid();
    save(db, &decision)?;
    Ok(decision)
}

pub fn save(db: &Db, decision: &Decision) -> Result<()> {
    let masked = Decision { reason: secrets::mask(&decision.reason), ..decision.clone() };
    rows::execute(db, "UPDATE decisions SET doc = ? WHERE id = ?", (rows::doc(&masked)?, decision.id))
        .map(drop)
}

/// Oldest first.
pub fn of_run(db: &Db, run: &Run) -> Result<Vec<Decision>> {
    rows::all(db, "SELECT doc FROM decisions WHERE run_id = ? ORDER BY id", [&run.id])
}

/// Once the session is gone: withdraws what still waits, and explains the denials that no allow rule would lift.
pub fn close(db: &Db, run: &mut Run, now: Time) -> Result<()> {
    questions::withdraw_all(db, &scope(run), now)?;
    for mut decision in of_run(db, run)?.into_iter().filter(|decision| decision.decision != State::Approved) {
        if decision.decision == State::Waiting {
            (decision.decision, decision.reason) =
                (State::Denied, "the run ended before an answer came".into());
            save(db, &decision)?;
        }
        for denial in run.denials.iter_mut().filter(|denial| denial.call == decision.call) {
            denial.gate = Some(decision.reason.clone());
        }
    }
    Ok(())
}
