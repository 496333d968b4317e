//! Books what a run did and cost.

use anyhow::Result;

use super::admission::{pause, windows};
use crate::base::clock::Time;
use crate::model::{Ending, Run};
use crate::services::runner::claude::{Record, SavedCost};
use crate::store::{Db, Store, runs, sessions};

/// The log prints events of this target on standard output, bare.
pub const COST_TARGET: &str = "cost";

/// Prices that differ by less are the same price.
const NOISE: f64 = 1e-9;

/// `saved_totals` is false when the CLI was killed: a resume then counts on from the run before.
pub fn book(
    db: &Db,
    run: &mut Run,
    record: &Record,
    saved_totals: bool,
    ending: &Ending,
    now: Time,
) -> Result<()> {
    if let Some(id) = run.session_id.clone() {
        sessions::update(db, &id, |session| {
            run.spent = record.totals.as_ref().map(|totals| totals.growth_since(&session.totals));
            if let Some(totals) = record.totals.as_ref().filter(|_| saved_totals) {
                session.totals = totals.clone();
            }
            session.worked |= record.worked;
        })?;
    }
    run.worked |= record.worked;
    (run.model, run.turns) = (record.model.clone(), record.turns);
    (run.summary, run.actions, run.denials) =
        (record.summary.clone(), record.actions.clone(), record.denials.clone());
    run.notes.extend(
        record.unconnected_servers.iter().map(|name| format!("The MCP server `{name}` did not connect.")),
    );
    super::approval::closing::close(db, run, now)?;
    windows::note(db, &record.limits.windows, now)?;
    pause::follow(db, record, ending, now)?;
    runs::save(db, run)
}

/// For a CLI that did not end in good order: completes the record from its transcript.
/// Returns whether it saved its totals, or `None` if that cannot be told.
pub async fn consult_transcript(store: &Store, run: &Run, record: &mut Record) -> Option<bool> {
    let id = run.session_id.clone()?;
    let session = store.read(|db| sessions::get(db, &id)).ok()?;
    let folder = session.transcripts?;
    let streamed = record.totals.as_ref().map_or(0.0, |totals| totals.cost_usd);
    match tokio::task::spawn_blocking(move || SavedCost::read(&folder, &id)).await.ok()? {
        SavedCost::Unknown => None,
        // Anything less was saved by an earlier run.
        SavedCost::Totals(saved)
            if saved.cost_usd > session.totals.cost_usd + NOISE && saved.cost_usd > streamed - NOISE =>
        {
            (record.totals, record.worked) = (Some(saved), true);
            Some(true)
        }
        SavedCost::Totals(_) | SavedCost::Nothing => Some(false),
    }
}

pub fn cost_line(run: &Run) -> Option<String> {
    let spent = run.spent.as_ref()?;
    let (input, output) = (spent.tokens(|used| used.input), spent.tokens(|used| used.output));
    let cache_read = spent.tokens(|used| used.cache_read);
    Some(format!(
        "cost: ${:.4} turns={} in={input} out={output} cache_read={cache_read}",
        spent.cost_usd, run.turns
    ))
}

pub fn log_cost(run: &Run) {
    if let Some(line) = cost_line(run) {
        tracing::info!(target: COST_TARGET, "{line}");
    }
}
