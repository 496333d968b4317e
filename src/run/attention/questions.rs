//! What a session asks a person, and how the answer gets back to it.

use std::time::Duration;

use anyhow::{Result, bail};

use super::plans;
use crate::base::clock::Time;
use crate::base::text::{cut, fence, secrets};
use crate::config::Usage;
use crate::model::{Kind, Request, RequestKind, Resolution, Run, RunKey, Write};
use crate::run::Context;
use crate::store::{Db, inbox, outbox, requests, runs, tasks};

const ANSWER_LIMIT: usize = 20_000;
const NOTE_LIMIT: usize = 1500;
pub const APPROVE: &str = "approve";
pub const DENY: &str = "deny";

pub struct Question<'a> {
    pub key: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub expires_in: Duration,
}

/// Question keys belong to the task, job or agent, and so outlast a run.
pub fn scope(key: &RunKey) -> String {
    format!("question:{key}")
}

/// A subagent has no questions, and does not wait for those of its agent.
fn scope_of(run: &Run) -> String {
    scope(&RunKey { kind: run.kind, ..run.key() })
}

/// Returns the request, and whether it is new. A key that was asked before returns the earlier request.
pub fn ask(db: &Db, run: &Run, question: &Question, now: Time) -> Result<(Request, bool)> {
    if let Some(earlier) = requests::keyed(db, &scope_of(run), question.key)? {
        return Ok((earlier, false));
    }
    let request = Request {
        scope: scope_of(run),
        key: question.key.into(),
        title: question.title.into(),
        body: question.body.into(),
        ..Request::of_run(RequestKind::Question, run, now, question.expires_in)
    };
    Ok((requests::insert(db, request)?, true))
}

pub fn open_for(db: &Db, run: &Run) -> Result<Vec<Request>> {
    requests::open_in(db, &scope_of(run))
}

/// Why a run that has finished is waiting.
pub fn reason(open: &[Request]) -> String {
    format!(
        "It asks: {}",
        open.iter().map(|question| question.title.as_str()).collect::<Vec<_>>().join(" / ")
    )
}

pub fn any_answered(db: &Db, ids: &[i64]) -> Result<bool> {
    let requests = ids.iter().map(|id| requests::get(db, *id)).collect::<Result<Vec<_>>>()?;
    Ok(requests.iter().flatten().any(|request| request.answer().is_some()))
}

/// An answer that comes with no name.
pub fn answer(db: &Db, id: i64, text: &str, now: Time) -> Result<Request> {
    answer_as(db, id, text, None, now)
}

/// A person's answer to a question, or their yes or no to an approval. Returns the closed request.
pub fn answer_as(db: &Db, id: i64, text: &str, by: Option<&str>, now: Time) -> Result<Request> {
    let request = requests::find(db, id)?;
    let text = secrets::mask(text.trim());
    let text = match (request.kind, text.to_lowercase().as_str()) {
        _ if request.closed_at.is_some() => bail!("request {id} is {} already", request.state()),
        _ if request.has_expired(now) => bail!("request {id} has expired"),
        (RequestKind::Alert, _) if request.run_id.is_some() => text,
        (RequestKind::Alert, _) => {
            bail!(Usage(format!("request {id} is an alert, which closes when its cause is fixed")))
        }
        (RequestKind::Approval, "approve" | "approved" | "allow" | "yes" | "y") => APPROVE.to_string(),
        (RequestKind::Approval, "deny" | "denied" | "no" | "n") => DENY.to_string(),
        (RequestKind::Approval, _) => {
            bail!(Usage(format!("request {id} is an approval; answer `{APPROVE}` or `{DENY}`")))
        }
        _ if text.is_empty() || text.chars().count() > ANSWER_LIMIT => {
            bail!(Usage(format!("an answer has 1 to {ANSWER_LIMIT} characters")))
        }
        _ => text,
    };
    if request.is_plan {
        let asker = runs::asker(db, &request)?;
        asker
            .and_then(|run| run.session_id)
            .iter()
            .try_for_each(|session| plans::answer(db, session, &text, by))?;
    } else if request.kind == RequestKind::Question {
        let message = format!(
            "{} answered your question `{}`:\n\n{}\n\nGo on with the work.",
            fence::inert(by.unwrap_or("A person")),
            request.key,
            fence::inert(&text)
        );
        send_to_session(db, &request, &message)?;
    }
    let (resolution, answered_by) = (Some(Resolution::Answered(text)), by.map(String::from));
    let request = Request { closed_at: Some(now), resolution, answered_by, ..request };
    requests::save(db, &request).map(|()| request)
}

/// Tells the readers of a task's card of an answer that was given elsewhere.
pub fn note_on_card(db: &Db, request: &Request, now: Time) -> Result<()> {
    let asker = runs::asker(db, request)?;
    let (Some(run), Some(answer)) = (asker.filter(|run| run.kind == Kind::Task), request.answer()) else {
        return Ok(());
    };
    let (who, title) = (request.answerer(), cut::line(&request.title, 200));
    let text = format!("Answered by {who}: {title}\n\n{}", cut::head_and_tail(answer, NOTE_LIMIT));
    let note = Write::note(format!("answered:{}-{}", run.id, request.id), text, "The question was answered.");
    outbox::push(db, &tasks::of_run(db, &run)?.address(), note, now).map(drop)
}

/// Closes the org's questions and alerts whose time has passed, and returns the next expiry.
pub fn expire(context: &Context) -> Result<Option<Time>> {
    let (store, now) = (context.store(), context.now());
    let open = store.read(|db| requests::expiring(db, &context.org().name, now))?;
    for due in open.iter().filter(|request| request.has_expired(now)) {
        store.write(|db| {
            if due.kind == RequestKind::Alert {
                return requests::close(db, due, Resolution::Expired, now);
            }
            let run = runs::asker(db, due)?.unwrap_or_default();
            // A live run's question is not on its card yet.
            if runs::latest(db, &run.key())?.is_some_and(|latest| latest.outcome.is_none()) {
                return Ok(());
            }
            tracing::warn!("{}: its question has expired: {}", run.label(), due.title);
            send_to_session(db, due, &format!("Your question `{}` expired with no answer. That is not an approval.", due.key))?;
            if let Some(task) = run.task_id() {
                let plain = "The question has expired with no answer, which approves nothing. Comment and set the card to Ready to go on.";
                let text = format!("{plain}\nIt was: {}", cut::line(&due.title, 200));
                let note = Write::note(format!("expired:{}-{}", run.id, due.id), text, plain);
                outbox::push(db, &context.address(task)?, note, now)?;
            }
            requests::close(db, due, Resolution::Expired, now)
        })?;
    }
    Ok(open.iter().filter_map(|request| request.expires_at).filter(|expiry| *expiry > now).min())
}

pub fn withdraw(db: &Db, run: &Run, key: &str, now: Time) -> Result<Option<Request>> {
    let found = requests::keyed(db, &scope_of(run), key)?;
    if let Some(open) = found.as_ref().filter(|request| request.closed_at.is_none()) {
        requests::close(db, open, Resolution::Withdrawn, now)?;
    }
    Ok(found)
}

pub fn withdraw_all(db: &Db, scope: &str, now: Time) -> Result<()> {
    requests::open_in(db, scope)?
        .iter()
        .try_for_each(|open| requests::close(db, open, Resolution::Withdrawn, now))
}

fn send_to_session(db: &Db, request: &Request, message: &str) -> Result<()> {
    let Some(asker) = runs::asker(db, request)? else { return Ok(()) };
    if asker.kind == Kind::Agent {
        return inbox::push(db, &inbox::mailbox(&asker.subject), message);
    }
    // A task's session may have been replaced since it asked; each run of a job has its own.
    let latest = asker.task_id().map(|_| runs::latest(db, &asker.key())).transpose()?.flatten();
    latest.unwrap_or(asker).session_id.iter().try_for_each(|session| inbox::push(db, session, message))
}
