//! A task and its blockers: whose work it starts on, what it is told of them, and when it is out of date.

use anyhow::Result;

use crate::base::clock::Time;
use crate::base::text::{cut, fence};
use crate::config::schema::Stage;
use crate::model::{Address, Outcome, Run, Task, Write};
use crate::run::Context;
use crate::services::board::Card;
use crate::store::{Db, outbox, runs, tasks};

/// With the blockers of its blockers.
const MOST_BLOCKERS: usize = 50;
const SUMMARY_LIMIT: usize = 2000;

fn sibling(task: &Task, id: &str) -> Address {
    Address { lane: id.into(), ..task.address() }
}

/// With `tasks.stack`, a blocker in Review whose outcome is `done` holds nothing up.
pub fn can_stack_on(context: &Context, blocker: &Card) -> Result<bool> {
    let org = context.org();
    let is_wanted = org.tasks.stack || org.repos.iter().any(|(_, settings)| settings.stack);
    if !is_wanted || blocker.stage != Some(Stage::Review) {
        return Ok(false);
    }
    let address = context.address(&blocker.id)?;
    context.store().read(|db| {
        let task = tasks::get(db, &address)?;
        let outcome = runs::latest(db, &task.key())?.and_then(|run| run.outcome);
        Ok(task.settings(org).stack && task.claim.is_none() && outcome == Some(Outcome::Done))
    })
}

/// Each comes after its own blockers. Those of a merged one are merged too, and are left out.
pub fn blockers(db: &Db, task: &Task) -> Result<Vec<Task>> {
    fn visit(db: &Db, task: &Task, seen: &mut Vec<String>, found: &mut Vec<Task>) -> Result<()> {
        for id in &task.blockers {
            if !seen.contains(id) && seen.len() <= MOST_BLOCKERS {
                seen.push(id.clone());
                let blocker = tasks::get(db, &sibling(task, id))?;
                if !blocker.is_merged {
                    visit(db, &blocker, seen, found)?;
                }
                found.push(blocker);
            }
        }
        Ok(())
    }
    let mut found = Vec::new();
    visit(db, task, &mut vec![task.id.clone()], &mut found).map(|()| found)
}

/// For the prompt: the title and the summary of each of its card's blockers.
pub async fn describe(context: &Context, task: &Task) -> Result<Option<String>> {
    let mut parts = Vec::new();
    for id in task.blockers.iter().take(MOST_BLOCKERS) {
        let run = context.store().read(|db| runs::latest(db, &tasks::get(db, &sibling(task, id))?.key()))?;
        parts.push(match run {
            Some(run) => {
                format!("{}\n{}", cut::line(&run.title, 200), cut::head_and_tail(&run.summary, SUMMARY_LIMIT))
            }
            None => {
                let card = context.tracker()?.card(id).await.ok().flatten();
                let title = card.map_or(id.clone(), |card| cut::line(&card.title, 200));
                format!("{title}\nThis worker did not do it, so only what the base has of it is here.")
            }
        });
    }
    let told =
        || format!("This task follows these others:\n{}", fence::untrusted("blockers", &parts.join("\n\n")));
    Ok((!parts.is_empty()).then(told))
}

pub fn note_stacked(db: &Db, task: &Task, on: &[String]) -> Result<()> {
    for id in on {
        tasks::update(db, &sibling(task, id), |blocker| {
            if !blocker.dependents.contains(&task.id) {
                blocker.dependents.push(task.id.clone());
            }
        })?;
    }
    Ok(())
}

/// Tells the cards that started on top of this task's earlier work. Each is told once, until it starts again.
pub fn mark_outdated(db: &Db, task: &Task, run: &Run, now: Time) -> Result<()> {
    if task.dependents.is_empty() || task.claim.is_some() || !run.worked {
        return Ok(());
    }
    for id in &task.dependents {
        let dependent = tasks::get(db, &sibling(task, id))?;
        if !dependent.is_merged && dependent.workspace.is_some_and(|workspace| !workspace.removed) {
            let advice = "Set this card to Ready to bring it up to date.";
            let text = format!(
                "Out of date: it stands on \"{}\", which has been reworked. {advice}",
                cut::line(&task.title, 120)
            );
            let plain = format!("Out of date: one of its blockers has been reworked. {advice}");
            outbox::push(
                db,
                &sibling(task, id),
                Write::note(format!("outdated:{}", run.id), text, &plain),
                now,
            )?;
        }
    }
    tasks::update(db, &task.address(), |task| task.dependents.clear())
}
