//! Closes a run's approval decisions when its session has ended.

use anyhow::Result;

use crate::base::clock::Time;
use crate::model::{DecisionState, Run};
use crate::run::attention::questions;
use crate::store::{Db, decisions};

/// The scope of a run's approval requests.
pub fn scope(run: &Run) -> String {
    format!("approval:{}", run.id)
}

/// Once the session is gone: withdraws what still waits, and explains the denials that no allow rule would lift.
pub fn close(db: &Db, run: &mut Run, now: Time) -> Result<()> {
    questions::withdraw_all(db, &scope(run), now)?;
    for mut decision in decisions::of_run(db, run)?
        .into_iter()
        .filter(|decision| decision.decision != DecisionState::Approved)
    {
        if decision.decision == DecisionState::Waiting {
            (decision.decision, decision.reason) =
                (DecisionState::Denied, "the run ended before an answer came".into());
            decisions::save(db, &decision)?;
        }
        for denial in run.denials.iter_mut().filter(|denial| denial.call == decision.call) {
            denial.gate = Some(decision.reason.clone());
        }
    }
    Ok(())
}
