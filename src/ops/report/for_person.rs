//! The overview as one person may see it.

use anyhow::Result;

use super::gather::gather_for;
use super::review::ToReview;
use super::shape::Overview;
use crate::base::clock::Time;
use crate::config::Config;
use crate::model::Person;
use crate::store::Store;
use crate::store::tally::Tally;

/// A person who is limited to some orgs gets nothing that belongs to another org, or to none.
pub fn overview(config: &Config, store: &Store, person: &Person, now: Time) -> Result<Overview> {
    let mut all = gather_for(config, store, person, now)?;
    let Some(orgs) = &person.orgs else { return Ok(all) };

    all.running.retain(|run| person.sees(&run.org));
    all.to_review = to_review(&all.to_review, person);
    all.not_merged.retain(|task| person.sees(&task.org));
    all.orgs.retain(|org| person.sees(&org.name));
    // The last result of a job that serves several orgs may be that of any of them.
    all.jobs.retain(|job| !job.orgs.is_empty() && job.orgs.iter().all(|org| person.sees(org)));
    all.job_problems.clear();
    all.agents.retain(|agent| person.sees(&agent.org));
    all.agent_problems.clear();
    all.pauses.retain(|pause| pause.org.as_deref().is_none_or(|org| person.sees(org)));
    all.pauses.iter_mut().for_each(|pause| *pause = pause.as_seen_by(person));
    all.today = store.read(|db| Tally::of_started_in(db, all.today.since, Some(orgs)))?;
    all.budgets.retain(|meter| person.may_see(meter.org.as_deref()));
    Ok(all)
}

/// A problem that does not start with the name of an org counts as belonging to none.
pub fn to_review(all: &ToReview, person: &Person) -> ToReview {
    let cards = all.cards.iter().filter(|card| person.sees(&card.org));
    let is_visible = |problem: &&String| person.may_see(problem.split_once(": ").map(|(org, _)| org));
    ToReview::new(cards.cloned().collect(), all.problems.iter().filter(is_visible).cloned().collect())
}
