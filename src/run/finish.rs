//! Gives a run that has ended its outcome, and stores all that follows from it in one transaction.

use anyhow::{Context as _, Result};

use super::Shared;
use super::admission::breaker;
use super::attention::{alerts, questions, to_people};
use crate::base::clock::Time;
use crate::model::{Ending, Kind, Outcome, Request, Run, WorkResult};
use crate::store::{Db, runs};

/// How one kind of run comes to its outcome.
pub trait Decide {
    type Evidence: Default;

    /// Finds out what the decision needs. It may ask the board.
    async fn gather(&self, _run: &mut Run) -> Result<Self::Evidence> {
        Ok(Self::Evidence::default())
    }

    /// Sets the outcome and queues the board writes. `in_outage` says that other runs fail with the same fault.
    fn decide(&self, db: &Db, run: &mut Run, evidence: Self::Evidence, in_outage: bool) -> Result<()>;
}

pub async fn finish(shared: &Shared, mut run: Run, work: &impl Decide) -> Result<Run> {
    let evidence = work.gather(&mut run).await?;
    shared.store.write(|db| {
        let now = shared.clock.now();
        run.idle += super::sleep::take(db, &run.id)?;
        let in_outage = run.session_id.is_some() && breaker::follow(db, &run, now)?;
        work.decide(db, &mut run, evidence, in_outage)?;
        runs::save(db, &run)?;
        to_people::queue_reminder(db, &run, now)?;
        alerts::of_run(db, &run, now)
    })?;
    run.log_outcome();
    Ok(run)
}

/// The outcome of a run that is not retried. Returns the open questions of its job or agent.
pub fn decide_by_ending(db: &Db, run: &mut Run, now: Time) -> Result<Vec<Request>> {
    let (ending, open) =
        (run.ending.clone().context("the run has no ending")?, questions::open_for(db, run)?);
    if ending == Ending::Finished && open.iter().any(|question| question.run_id.as_ref() == Some(&run.id)) {
        run.decide(Outcome::Waiting, &questions::reason(&open), now);
    } else if let Some(flag) =
        run.result.and_then(WorkResult::flag).filter(|_| ending == Ending::Finished && run.kind == Kind::Job)
    {
        run.decide(Outcome::Flagged, &flag, now);
    } else {
        run.decide(Outcome::of(&ending), &ending.reason_on(run.provider), now);
    }
    Ok(open)
}
