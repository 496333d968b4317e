//! One journal entry for each session: written by its tool, found on the board, or backfilled as a Draft.

use std::time::Duration;

use anyhow::{Context as _, Result};

use super::Context;
use crate::base::clock::{self, Time};
use crate::base::text::cut;
use crate::model::{Address, Ending, Entry, Fault, Item, JournalState, Run, WorkResult, Write, WriteResult};
use crate::services::memory::index;
use crate::store::{Db, entries, outbox, runs, sessions};

const QUERY_INTERVAL: Duration = Duration::from_secs(3);
const LISTED_FILES: usize = 50;

pub fn token(session_id: &str) -> String {
    format!("session:{session_id}")
}

/// A task's entry shares its card's lane, so that it lands before the report that links to it.
pub fn lane(run: &Run) -> String {
    run.task_id().map_or_else(|| token(run.session_id.as_deref().unwrap_or_default()), String::from)
}

/// Queues the session's entry, or its new text. Returns the write's id.
pub fn write(
    context: &Context,
    run: &Run,
    title: &str,
    body: &str,
    result: Option<WorkResult>,
) -> Result<i64> {
    let session_id = run.session_id.as_deref().context("this run has no session")?;
    let task_id = run.task_id().map(String::from);
    let entry =
        Entry { token: token(session_id), title: title.into(), body: body.into(), task_id, draft: false };
    let address = context.address(&lane(run))?;
    context.store().write(|db| {
        let write =
            outbox::push(db, &address, Write::Entry { entry, look_first: run.holds_token }, context.now())?;
        sessions::update(db, session_id, |session| {
            (session.journal, session.worked) = (JournalState::Queued(write), true);
            session.result = result.or(session.result);
        })?;
        Ok(write)
    })
}

/// Indexes the entry under its token, so that the next `mirror` replaces it with the board's copy.
pub async fn make_recallable(context: &Context, run: &Run, title: &str, body: &str) {
    let document = index::Document {
        source: index::JOURNAL.into(),
        id: token(run.session_id.as_deref().unwrap_or_default()),
        title: title.into(),
        url: None,
        date: Some(context.now()),
        repo: run.repo.clone(),
        version: index::UNMIRRORED.into(),
        text: body.into(),
    };
    if let Err(error) = context.shared.memory.remember(&context.config, context.org(), document).await {
        tracing::warn!("{}: its entry cannot be recalled until the next `mirror`: {error:#}", run.label());
    }
}

/// Searches the board for an entry that the session wrote without the tool. An outage counts as not found.
pub async fn find_own_entry(context: &Context, run: &Run) -> Result<()> {
    let Some(session_id) = &run.session_id else { return Ok(()) };
    let session = context.store().read(|db| sessions::get(db, session_id))?;
    if !session.worked || session.journal != JournalState::Missing {
        return Ok(());
    }
    let (board, token) = (context.board()?, token(session_id));
    let lag = if run.holds_token { board.journal.query_lag() } else { Duration::ZERO };
    let visible_by = clock::after(run.ended_at.unwrap_or(context.now()), lag);
    loop {
        let wait = clock::between(context.now(), visible_by).min(lag);
        match board.journal.find(&token).await {
            Ok(Some(link)) => {
                return context.store().write(|db| {
                    entries::save(db, &run.org, &token, &link)?;
                    sessions::update(db, session_id, |session| session.journal = JournalState::Found)
                });
            }
            Ok(None) if !wait.is_zero() => tokio::time::sleep(wait.min(QUERY_INTERVAL)).await,
            _ => return Ok(()),
        }
    }
}

/// What is wrong with the session's entry, if anything is.
pub fn shortfall(db: &Db, session_id: &str) -> Result<Option<String>> {
    Ok(match sessions::get(db, session_id)?.journal {
        JournalState::Missing | JournalState::Draft => {
            Some("The session wrote no journal entry, so there is only a Draft made from its record.".into())
        }
        JournalState::Found => None,
        JournalState::Queued(write) => match outbox::item(db, write)? {
            Some(Item { result: Some(WriteResult::SetAside), error, .. }) => {
                Some(format!("The journal entry could not be saved: {}", error.unwrap_or_default()))
            }
            _ => None,
        },
    })
}

/// Queues a Draft if the session did any work and has no entry.
pub fn backfill(db: &Db, address: &Address, session_id: &str, now: Time) -> Result<()> {
    let session = sessions::get(db, session_id)?;
    if !session.worked || session.journal != JournalState::Missing {
        return Ok(());
    }
    let runs = runs::of_session(db, session_id)?;
    let last = runs.last().context("a session that worked has no run")?;
    let task_id = last.task_id().map(String::from);
    let entry = Entry {
        token: token(session_id),
        title: cut::line(&last.title, 200),
        body: draft(&runs),
        task_id,
        draft: true,
    };
    let write = outbox::push(db, address, Write::Entry { entry, look_first: last.holds_token }, now)?;
    if last.holds_token {
        // The search for the session's own entry may have failed, or run before a query could show it.
        outbox::mark_unsure(db, write, last_chance_to_write(last, now))?;
    }
    sessions::update(db, session_id, |session| session.journal = JournalState::Draft)
}

/// After a crash, the session may keep working until the next start ends it.
fn last_chance_to_write(run: &Run, now: Time) -> Time {
    run.ended_at.filter(|_| !matches!(run.ending, Some(Ending::Fault(Fault::Crash, _)))).unwrap_or(now)
}

fn draft(runs: &[Run]) -> String {
    let opening = "The session wrote no journal entry. The worker made this Draft from its record.";
    let last_words = runs.iter().rev().map(|run| &run.summary).find(|summary| !summary.is_empty());
    let changes = runs.iter().rev().find_map(|run| run.changes.as_ref()).into_iter().flatten();
    let actions = runs.iter().rev().map(|run| &run.actions).find(|actions| !actions.is_empty());
    let line = |run: &Run| {
        let reason = run
            .ending
            .as_ref()
            .map(|ending| ending.reason_on(run.provider))
            .filter(|reason| !reason.is_empty());
        format!("{}, run {}: {}", clock::rfc3339(run.started_at), run.id, reason.unwrap_or("finished".into()))
    };
    let sections = [
        ("Its last words", last_words.map(|words| cut::head_and_tail(words, 4000)).unwrap_or_default()),
        ("Files changed", bullets(changes.take(LISTED_FILES))),
        ("Its last tool calls", bullets(actions.into_iter().flatten())),
        ("Runs", bullets(runs.iter().rev().take(10).rev().map(line))),
    ];
    draft_text(opening.into(), sections)
}

/// The opening, and each section that has any text under its heading.
pub fn draft_text(opening: String, sections: [(&str, String); 4]) -> String {
    let filled = sections.into_iter().filter(|(_, text)| !text.is_empty());
    filled.fold(opening, |body, (heading, text)| format!("{body}\n\n## {heading}\n\n{text}"))
}

pub fn bullets(lines: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    lines.into_iter().map(|line| format!("- {line}")).collect::<Vec<_>>().join("\n")
}

/// The link to the entry of the run's session, once that is on the board.
pub fn url(db: &Db, run: &Run) -> Result<Option<String>> {
    let link = run.session_id.as_ref().map(|id| entries::get(db, &run.org, &token(id))).transpose()?;
    Ok(link.flatten().map(|link| link.url))
}

/// The text that the session last gave the `journal` tool.
pub fn text(db: &Db, session_id: &str) -> Result<Option<String>> {
    let JournalState::Queued(write) = sessions::get(db, session_id)?.journal else { return Ok(None) };
    Ok(outbox::item(db, write)?.and_then(|item| item.write.text()))
}
