//! The cost, branch and outcome on a card, where `_schema.md` binds them.

use anyhow::Result;

use crate::config::schema::Fact;
use crate::model::{Outcome, Run, Task, Write};
use crate::run::Context;
use crate::store::{Db, costs, outbox};

/// Follows the transition in its transaction, so that the status is sent first.
pub fn queue(db: &Db, context: &Context, task: &Task, run: &Run) -> Result<()> {
    let is_handed_back = run.report.is_some() || (task.claim.is_none() && run.worked);
    let bound = context.schema().map(|schema| schema.properties.facts.as_slice()).unwrap_or_default();
    if !is_handed_back || bound.is_empty() {
        return Ok(());
    }
    let cost = costs::of_task(db, &task.org, &task.id)?;
    let value = |fact| match fact {
        Fact::Cost => cost.map(|usd| format!("{usd:.4}")),
        Fact::Branch => run.branch.clone(),
        Fact::Outcome => run.outcome.map(Outcome::name).map(String::from),
    };
    let facts: Vec<_> = bound.iter().filter_map(|(fact, _)| Some((*fact, value(*fact)?))).collect();
    if !facts.is_empty() {
        outbox::push(db, &task.address(), Write::Facts(facts), context.now())?;
    }
    Ok(())
}
