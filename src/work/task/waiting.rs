//! A claim whose session waits for a person's answer.

use std::collections::HashSet;

use anyhow::Result;

use super::lifecycle::Event;
use crate::base::sort;
use crate::base::text::cut;
use crate::config::schema::Stage;
use crate::model::{Address, Phase, Task};
use crate::run::Context;
use crate::run::attention::questions;
use crate::services::board::Comment;
use crate::store::{facts, outbox, requests, tasks};

/// Notion lists comments only card by card, at two API calls each. More cards than this are read in rotation.
const READ_PER_POLL: usize = 10;

/// The ids of the waiting cards that this poll does not read. A card answered by command is always read.
pub fn left_unread(context: &Context, claimed: &[Task], reads_answers: bool) -> Result<HashSet<String>> {
    if context.tracker()?.is_local() {
        return Ok(HashSet::new());
    }
    let mut ids = Vec::new();
    for task in claimed {
        let Some(Phase::Waiting { questions: asked }) = task.claim.as_ref().map(|claim| &claim.phase) else {
            continue;
        };
        let scope = questions::scope(&task.key());
        let still_waits =
            |db: &_| Ok(!questions::any_answered(db, asked)? && !requests::open_in(db, &scope)?.is_empty());
        ids.extend(context.store().read(still_waits)?.then(|| task.id.clone()));
    }
    if reads_answers && ids.len() > READ_PER_POLL {
        // Stored, so that the rotation continues from one `once` to the next.
        let fact = format!("last_waiting_read/{}", context.org().name);
        let last: String = context.store().read(|db| facts::get(db, &fact))?.unwrap_or_default();
        sort::by(&mut ids, |a, b| (*a <= last, a).cmp(&(*b <= last, b)));
        context.store().write(|db| facts::set(db, &fact, &ids[READ_PER_POLL - 1]))?;
    }
    Ok(ids.into_iter().skip(if reads_answers { READ_PER_POLL } else { 0 }).collect())
}

/// What people wrote before the question was on the card does not answer it.
pub async fn note_earlier_comments(context: &Context, address: &Address) -> Result<()> {
    let comments = context.tracker()?.comments(&address.lane).await.ok();
    let ids = comments.map(|comments| comments.into_iter().map(|comment| comment.id).collect());
    context.store().write(|db| tasks::update(db, address, |task| task.before_question = ids))
}

/// The event that has happened to the waiting card, if any.
pub async fn read_card(context: &Context, task: &Task, asked: &[i64]) -> Result<Option<Event>> {
    let (store, board) = (context.store(), context.tracker()?);
    if store.read(|db| outbox::next_in_lane(db, &task.org, &task.id))?.is_some() {
        return Ok(None);
    }
    let parked =
        if board.stage_name(Stage::Blocked).await?.is_some() { Stage::Blocked } else { Stage::Review };
    if board.key() != task.board || board.card(&task.id).await?.is_none_or(|card| card.stage != Some(parked))
    {
        return Ok(Some(Event::Moved));
    }
    let scope = questions::scope(&task.key());
    let comments = board.comments(&task.id).await?;
    let replies = replies(task, &comments);
    let open = || store.read(|db| requests::open_in(db, &scope));
    if !replies.is_empty() && open()?.iter().any(|question| !question.has_expired(context.now())) {
        let text = replies.iter().map(|reply| reply.text.as_str()).collect::<Vec<_>>().join("\n\n");
        let (text, by) = (cut::head_and_tail(&text, 19_000), signer(&replies));
        store.write(|db| {
            for question in
                requests::open_in(db, &scope)?.iter().filter(|open| !open.has_expired(context.now()))
            {
                questions::answer_as(db, question.id, &text, by, context.now())?;
            }
            tasks::update(db, &task.address(), |task| replies.iter().for_each(|reply| task.seen.add(reply)))
        })?;
    }
    if store.read(|db| questions::any_answered(db, asked))? {
        return Ok(Some(Event::Answered));
    }
    Ok(open()?.is_empty().then_some(Event::Moved))
}

/// The person who gave all of these comments as feedback, if one did.
fn signer<'a>(comments: &[&'a Comment]) -> Option<&'a str> {
    let first = comments.first()?.signed_by.as_deref();
    first.filter(|_| comments.iter().all(|comment| comment.signed_by.as_deref() == first))
}

fn replies<'a>(task: &Task, comments: &'a [Comment]) -> Vec<&'a Comment> {
    let after_own_last = comments.iter().rposition(|comment| comment.by_worker).map_or(0, |last| last + 1);
    let earlier: Option<HashSet<_>> = task.before_question.as_ref().map(HashSet::from_iter);
    let is_later = |(index, comment): &(usize, &Comment)| match &earlier {
        Some(earlier) => !earlier.contains(&comment.id),
        None => *index >= after_own_last,
    };
    let later = comments.iter().enumerate().filter(is_later).map(|(_, comment)| comment);
    later
        .filter(|comment| !comment.by_worker && !comment.text.trim().is_empty())
        .filter(task.seen.lacks())
        .collect()
}
