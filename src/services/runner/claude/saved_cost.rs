//! What the CLI wrote into its transcript of a session's cost. It does so on its way out, with or without a result.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::{Value, json};

use crate::model::Totals;

/// The record is among the last that a process writes.
const TAIL: u64 = 256 << 10;

#[derive(Debug, PartialEq)]
pub enum SavedCost {
    /// The transcript is out of sight, as in a sandbox.
    Unknown,
    Nothing,
    Totals(Totals),
}

impl SavedCost {
    pub fn read(transcripts: &Path, session_id: &str) -> SavedCost {
        let projects = std::fs::read_dir(transcripts).into_iter().flatten().flatten();
        let mut files = projects.map(|project| project.path().join(format!("{session_id}.jsonl")));
        let Some(tail) = files.find_map(|file| tail(&file).ok()) else { return SavedCost::Unknown };
        let totals = |line: &[u8]| {
            let record: Value = serde_json::from_slice(line).ok()?;
            let result =
                json!({"total_cost_usd": record["totalCostUSD"], "modelUsage": record["modelUsage"]});
            Totals::of(&result).filter(|_| record["type"] == "cost-state")
        };
        tail.rsplit(|byte| *byte == b'\n').find_map(totals).map_or(SavedCost::Nothing, SavedCost::Totals)
    }
}

fn tail(path: &Path) -> std::io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL)))?;
    file.take(TAIL).read_to_end(&mut bytes)?;
    Ok(bytes)
}
