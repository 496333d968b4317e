//! Plan first: a session only reads until a person has approved its plan.

use std::time::Duration;

use anyhow::Result;

use super::brief::CardText;
use super::lifecycle::CardState;
use crate::base::clock::Time;
use crate::base::process::Vars;
use crate::model::{Ending, PlanState, Request, RequestKind, Run, Task, Workspace};
use crate::run::attention::{plans, questions};
use crate::store::{Db, requests, sessions};

const EXPIRY: Duration = Duration::from_secs(7 * 86_400);
const CHANGED: &str = "Files changed while the session planned:";
const NO_PLAN: &str = "The planning run ended without a plan.";

/// Decides before a run whether it plans, and tells the session. `task.seen` is still that of the run before.
pub fn begin_run(db: &Db, task: &Task, card: &CardText, is_wanted: bool) -> Result<bool> {
    let session = sessions::get(db, &task.session_id)?;
    let claim = task.claim.as_ref().filter(|claim| claim.id != task.seen.claim_id);
    let state = match (claim, session.plan) {
        (Some(claim), known) if !claim.is_round => on_release(known, task, card, is_wanted),
        (_, None) if is_wanted && !session.worked => Some(PlanState::Planning),
        (_, None | Some(PlanState::Approved)) => None,
        (None, Some(PlanState::Planning)) => return Ok(true),
        (_, Some(PlanState::Planning | PlanState::Proposed)) => Some(PlanState::Planning),
    };
    state.map_or(Ok(()), |state| plans::enter(db, &task.session_id, state))?;
    Ok(state == Some(PlanState::Planning))
}

/// The state that a session's plan enters when its card is claimed from Ready.
pub fn on_release(
    known: Option<PlanState>,
    task: &Task,
    card: &CardText,
    is_wanted: bool,
) -> Option<PlanState> {
    match known {
        None => is_wanted.then_some(PlanState::Planning),
        Some(PlanState::Approved) => None,
        Some(PlanState::Proposed) if approves(task, card) => Some(PlanState::Approved),
        Some(PlanState::Planning | PlanState::Proposed) => Some(PlanState::Planning),
    }
}

/// For a card that was set to Ready with its answer. A comment that is older than the plan approves nothing.
fn approves(task: &Task, card: &CardText) -> bool {
    let Some(earlier) = &task.before_question else { return false };
    let unseen = card.comments.iter().filter(task.seen.lacks());
    let replies: Vec<_> = unseen.filter(|comment| !earlier.contains(&comment.id)).collect();
    !replies.is_empty()
        && replies.iter().all(|reply| reply.passage.is_none() && plans::is_approval(&reply.text))
}

/// The gate has seen every tool call, but not what a repository's own hooks or a person did meanwhile.
pub async fn verify_unchanged(workspace: &Workspace, vars: &Vars, run: &mut Run) {
    match workspace.changed_since_kept(vars).await {
        Ok(paths) if paths.is_empty() => {}
        Ok(paths) => run.notes.push(format!("{CHANGED} {}", super::check::named(&paths))),
        Err(error) => run.notes.push(format!("The files could not be compared after planning: {error:#}")),
    }
}

/// Puts a planning run's final message to a person. A question of the session's own is answered first.
pub fn propose(db: &Db, run: &mut Run, task: &Task, card: CardState, now: Time) -> Result<()> {
    if !run.is_plan
        || run.ending != Some(Ending::Finished)
        || !matches!(card, CardState::Ours | CardState::MovedBySession(_))
        || !questions::open_for(db, run)?.is_empty()
    {
        return Ok(());
    }
    if !run.has_final_answer || run.summary.trim().is_empty() {
        run.flags.insert(0, NO_PLAN.into());
        return Ok(());
    }
    let has_changed = run.notes.iter().any(|note| note.starts_with(CHANGED));
    let request = Request {
        scope: questions::scope(&task.key()),
        key: format!("plan:{}", run.id),
        title: format!(
            "Approve this plan?{}",
            if has_changed { " Files changed while it was made." } else { "" }
        ),
        body: run.summary.clone(),
        is_plan: true,
        ..Request::of_run(RequestKind::Question, run, now, EXPIRY)
    };
    requests::insert(db, request)?;
    plans::enter(db, &task.session_id, PlanState::Proposed)
}
