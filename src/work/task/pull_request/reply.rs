//! The one reply to a round of review, which is all that following writes to the forge.

use anyhow::Result;

use super::decision::REPLY_MARKER;
use crate::base::text::{cut, fence, forge_text};
use crate::model::{Address, AfterState, Outcome, PendingReply, Run};
use crate::run::Context;
use crate::services::forge::Forge;
use crate::store::{runs, tasks};

const SUMMARY_LIMIT: usize = 10_000;

/// At the end of a run. What fails here is sent by a later poll of the forge, which also raises the alert.
pub async fn after_run(context: &Context, address: &Address) {
    let Ok(Some(forge)) = &context.followed_forge else { return };
    if let Err(error) = send_queued(context, &**forge, address).await {
        tracing::warn!("{}: the reply for task {} waits: {error:#}", address.org, address.lane);
    }
}

/// Sends the replies of the rounds that are over, `after` included.
pub async fn send_queued(context: &Context, forge: &dyn Forge, address: &Address) -> Result<()> {
    let store = context.store();
    let _lock = context.shared.lane_locks.lock(format!("replies:{}/{}", address.org, address.lane)).await;
    for queued in store.read(|db| tasks::get(db, address))?.following.replies {
        let task = store.read(|db| tasks::get(db, address))?;
        let run = store.read(|db| runs::last_of_claim(db, &task.key(), &queued.claim_id))?;
        let is_open = task.claim.is_some_and(|claim| claim.id == queued.claim_id);
        if is_open || run.as_ref().is_some_and(Run::is_after_pending) {
            continue;
        }
        let marker = format!("{REPLY_MARKER} {} -->", queued.claim_id);
        if let Some(run) = run
            && !is_posted(forge, &queued, &marker).await?
        {
            let text = format!("{marker}\n{}", text(&run));
            forge.comment(&queued.request.project, queued.request.number, &text).await?;
        }
        store.write(|db| {
            tasks::update(db, address, |task| task.following.replies.retain(|other| *other != queued))
        })?;
    }
    Ok(())
}

/// Asked before every try, since an earlier one may have been saved without an answer.
async fn is_posted(forge: &dyn Forge, queued: &PendingReply, marker: &str) -> Result<bool> {
    let mut marked = forge.remarks(&queued.request.project, queued.request.number).await?;
    marked.retain(|remark| remark.text.trim_start().starts_with(marker));
    if marked.is_empty() {
        return Ok(false);
    }
    let login = forge.own_login().await?;
    Ok(marked.iter().any(|remark| remark.author.eq_ignore_ascii_case(&login)))
}

/// Reasons and command output stay on the card, since a pull request may be public.
fn text(run: &Run) -> String {
    let headline = match (run.outcome, run.after.as_ref().map(|after| after.state)) {
        (Some(Outcome::Done), Some(AfterState::Succeeded)) => "agent-worker has worked on the review.",
        (Some(Outcome::Done), Some(_)) => {
            "agent-worker has worked on the review, but publishing the result failed. The task's card says why."
        }
        (Some(Outcome::Done), None) => "agent-worker has worked on the review. The result is not pushed yet.",
        (Some(Outcome::Flagged), _) => {
            "agent-worker has worked on the review, but the result is flagged and not pushed. The task's card says why."
        }
        _ => return "agent-worker did not finish its work on the review, and pushed nothing. See the task's card.".into(),
    };
    let summary = cut::head_and_tail(&fence::masked(&run.summary), SUMMARY_LIMIT);
    format!("{headline}\n\n{}", forge_text::inert(&summary)).trim_end().into()
}
