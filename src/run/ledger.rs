//! Records what a run did and cost.

use anyhow::Result;

use super::admission::{pause, windows};
use crate::base::clock::Time;
use crate::model::{Ending, Run, Totals};
use crate::services::runner::Progress;
use crate::store::{Db, runs, sessions};

/// The log prints events of this target on standard output, bare.
pub const COST_TARGET: &str = "cost";

pub fn book(db: &Db, run: &mut Run, progress: &Progress, ending: &Ending, now: Time) -> Result<()> {
    if let Some(id) = run.session_id.clone() {
        sessions::update(db, &id, |session| {
            run.spent = progress.totals.as_ref().map(|totals| totals.growth_since(&session.totals));
            if let Some(totals) = progress.totals.as_ref().filter(|_| progress.are_totals_saved) {
                session.totals = totals.clone();
            }
            session.worked |= progress.worked;
            run.result = session.result;
        })?;
    }
    run.tokens = progress.tokens.max(run.spent.as_ref().map_or(0, Totals::counted_tokens));
    run.worked |= progress.worked;
    run.has_final_answer = progress.has_final_answer;
    (run.model, run.turns) = (progress.model.clone(), progress.turns);
    (run.summary, run.actions, run.denials) =
        (progress.summary.clone(), progress.actions.clone(), progress.denials.clone());
    run.notes.extend(
        progress.unconnected_servers.iter().map(|name| format!("The MCP server `{name}` did not connect.")),
    );
    super::approval::closing::close(db, run, now)?;
    windows::note(db, &progress.limits.windows, now)?;
    pause::follow(db, run, progress, ending, now)?;
    runs::save(db, run)
}

pub fn cost_line(run: &Run) -> Option<String> {
    let spent = run.spent.as_ref()?;
    let (input, output) = (spent.tokens(|used| used.input), spent.tokens(|used| used.output));
    let cache_read = spent.tokens(|used| used.cache_read);
    let price = spent.price().map_or("unpriced".into(), |usd| format!("${usd:.4}"));
    Some(format!("cost: {price} turns={} in={input} out={output} cache_read={cache_read}", run.turns))
}

pub fn log_cost(run: &Run) {
    if let Some(line) = cost_line(run) {
        tracing::info!(target: COST_TARGET, "{line}");
    }
}
