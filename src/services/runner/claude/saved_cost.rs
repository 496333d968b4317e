//! Reads a session's cost from the transcript, where the CLI saves it on exit, with or without a result.

use std::path::Path;

use serde_json::{Value, json};

use crate::base::blocking;
use crate::base::text::file;
use crate::config::paths;
use crate::model::{SessionState, Totals};
use crate::services::runner::Progress;

/// The record is among the last that a process writes.
const TAIL: u64 = 256 << 10;
/// Prices that differ by less are the same price.
const PRICE_TOLERANCE: f64 = 1e-9;

#[derive(Debug, PartialEq)]
enum SavedCost {
    /// The transcript cannot be read, as in a sandbox.
    Unknown,
    Nothing,
    Totals(Totals),
}

/// For a CLI that did not end cleanly: takes the totals from its transcript, if this run saved any there.
pub(super) async fn complete(progress: &mut Progress, session_id: &str, known: &SessionState) {
    let (Some(folder), id) = (known.transcripts.clone(), session_id.to_string()) else { return };
    let streamed = progress.totals.as_ref().map_or(0.0, |totals| totals.cost_usd);
    match blocking::try_run(move || SavedCost::read(&folder, &id)).await {
        Ok(SavedCost::Unknown) | Err(_) => {}
        // Lower totals were saved by an earlier run.
        Ok(SavedCost::Totals(saved))
            if saved.cost_usd > known.totals.cost_usd + PRICE_TOLERANCE
                && saved.cost_usd > streamed - PRICE_TOLERANCE =>
        {
            (progress.totals, progress.worked, progress.are_totals_saved) = (Some(saved), true, true);
        }
        Ok(_) => progress.are_totals_saved = false,
    }
}

pub(super) async fn latest(session_id: &str, known: &SessionState) -> Option<Totals> {
    let (folder, id) = (known.transcripts.clone()?, session_id.to_string());
    match blocking::try_run(move || SavedCost::read(&folder, &id)).await {
        Ok(SavedCost::Totals(saved)) => Some(saved),
        _ => None,
    }
}

impl SavedCost {
    fn read(transcripts: &Path, session_id: &str) -> SavedCost {
        let mut files =
            paths::entries(transcripts).map(|project| project.join(format!("{session_id}.jsonl")));
        let Some(tail) = files.find_map(|path| file::read_tail(&path, TAIL).ok()) else {
            return SavedCost::Unknown;
        };
        let totals = |line: &[u8]| {
            let record: Value = serde_json::from_slice(line).ok()?;
            let result =
                json!({"total_cost_usd": record["totalCostUSD"], "modelUsage": record["modelUsage"]});
            Totals::of(&result).filter(|_| record["type"] == "cost-state")
        };
        tail.rsplit(|byte| *byte == b'\n').find_map(totals).map_or(SavedCost::Nothing, SavedCost::Totals)
    }
}
