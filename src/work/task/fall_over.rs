//! Takes a task from one runner to another: a new session in the same workspace.

use anyhow::Result;

use super::handover;
use crate::model::{Ending, Provider, Run, Task};
use crate::run::admission::choice::{self, Choice};
use crate::run::attention::plans;
use crate::run::{Context, journal};
use crate::store::{Db, inbox, sessions, tasks};

/// The task's runners, in the order in which it tries them.
pub fn choices(context: &Context, task: &Task) -> Result<Vec<Choice>> {
    let session = context.store().read(|db| sessions::get(db, &task.session_id))?;
    let down = task.claim.as_ref().map_or(&[][..], |claim| &claim.used.down);
    Ok(Choice::of_task(&task.session_settings(context.org()).0, &session, down))
}

/// Another runner on which the task could go on now, if this run's own has let it down.
pub fn spare_runner(context: &Context, task: &Task, run: &Run) -> Result<Option<Provider>> {
    if !run.ending.as_ref().is_some_and(Ending::blames_runner) {
        return Ok(None);
    }
    let mut others = choices(context, task)?;
    others.retain(|choice| choice.runner != run.provider);
    if others.is_empty() { Ok(None) } else { Ok(choice::in_slot(context, &others)?.ok()) }
}

/// Whether the task's next run, which is due, starts in the same slot on another runner.
pub fn goes_on_at_once(context: &Context, task: &Task, run: &Run) -> Result<bool> {
    Ok(spare_runner(context, task, run)?.is_some()
        && choice::for_admitted(context, &choices(context, task)?)? != run.provider)
}

/// Gives the task a new session if another runner has its present one. Returns a note for the report.
/// It belongs in the transaction that begins the run, so a crash leaves one session or the other.
pub fn move_to(db: &Db, task: &mut Task, runner: Provider, context: &Context) -> Result<Option<String>> {
    let earlier = sessions::get(db, &task.session_id)?;
    if !earlier.established || earlier.provider == runner {
        return Ok(None);
    }
    let (old, new) = (task.session_id.clone(), sessions::new_id());
    journal::backfill(db, &task.address(), &old, context.now())?;
    for message in earlier.messages.iter().filter(|message| !plans::is_instruction(message)) {
        inbox::push(db, &new, message)?;
    }
    if earlier.worked {
        inbox::push(db, &new, &handover::text(db, task, &old, None)?)?;
    }
    inbox::forward(db, &old, &new)?;
    earlier.plan.map_or(Ok(()), |state| plans::enter(db, &new, state))?;
    sessions::update(db, &old, |session| session.messages.clear())?;
    *task = tasks::get(db, &task.address())?;
    task.replaces_session |= earlier.worked;
    task.earlier_sessions.push(old);
    task.session_id = new;
    tasks::save(db, task)?;
    let (from, to) = (earlier.provider.title(), runner.title());
    tracing::info!("{} goes from {from} to {to}", task.label());
    Ok(earlier.worked.then(|| format!("{to} took over from {from} in a new session, on the same files.")))
}
