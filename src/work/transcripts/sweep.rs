//! Finds the sessions that the activity log lacks, and queues one Draft for each.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::draft::Draft;
use super::{Skipped, survey};
use crate::base::clock::{self, Time};
use crate::model::{Entry, EntryLink, JournalState, Write, WriteResult};
use crate::run::{Context, journal};
use crate::store::{Db, entries, outbox, runs, sessions, tasks};

const QUIET_FOR: Duration = Duration::from_secs(3600);

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub org: String,
    pub days: u32,
    /// Sessions that have an entry, or a queued one.
    pub journalled: usize,
    pub missing: Vec<Missing>,
    pub skipped: Skipped,
}

#[derive(Debug, Serialize)]
pub struct Missing {
    pub session_id: String,
    pub title: String,
    pub cwd: PathBuf,
    pub last_active: Time,
    pub state: State,
    pub url: Option<String>,
    pub error: Option<String>,
    #[serde(skip)]
    entry: Entry,
    /// Where the worker last knew the entry to be.
    #[serde(skip)]
    stale_link: Option<EntryLink>,
    #[serde(skip)]
    write: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Missing,
    Queued,
    Written,
    Refused,
}

/// What the state folder alone says of a session.
#[derive(PartialEq)]
enum Coverage {
    Live,
    Covered,
    /// Only a query of the board can show whether it has an entry.
    Open(Option<EntryLink>),
}

fn coverage(db: &Db, org: &str, session_id: &str) -> Result<Coverage> {
    let token = journal::token(session_id);
    // Between two runs of a claim nothing is running, yet the session will go on and write its own entry.
    if tasks::claimed(db, org)?.iter().any(|task| task.session_id == session_id)
        || runs::of_session(db, session_id)?.iter().any(|run| run.outcome.is_none())
    {
        return Ok(Coverage::Live);
    }
    let is_its_entry = |write: &Write| matches!(write, Write::Entry { entry, .. } if entry.token == token);
    let is_queued = outbox::pending(db, org)?.iter().any(|item| is_its_entry(&item.write));
    let link = entries::get(db, org, &token)?;
    // A Draft is made once: a query may not show it yet, or a person may have thrown it away.
    let was_drafted = link.is_some() && sessions::get(db, session_id)?.journal == JournalState::Draft;
    Ok(if is_queued || was_drafted { Coverage::Covered } else { Coverage::Open(link) })
}

/// Writes nothing.
pub async fn compare(context: &Context, days: u32) -> Result<Report> {
    let (org, board) = (&context.org().name, context.board()?);
    let mut report = Report { org: org.clone(), days, ..Report::default() };
    let mut seen = HashSet::new();
    // Of two files with one session id, the newer counts.
    for found in survey::sessions(context, days, &mut report.skipped)?.into_iter().rev() {
        let (id, last_active) = (&found.transcript.session_id, found.transcript.changed);
        if !seen.insert(id.clone()) {
            continue;
        }
        let token = journal::token(id);
        let is_quiet = clock::between(last_active, context.now()) >= QUIET_FOR;
        let stale_link = match context.store().read(|db| coverage(db, org, id))? {
            Coverage::Open(link) if is_quiet => link,
            Coverage::Covered if is_quiet => {
                report.journalled += 1;
                continue;
            }
            _ => {
                report.skipped.live += 1;
                continue;
            }
        };
        let mut draft = Draft::default();
        report.skipped.read(&found.transcript.file, |step| draft.take(step, &found));
        if !draft.worked {
            report.skipped.empty += 1;
        } else if board.journal.find(&token).await?.is_some() {
            report.journalled += 1;
        } else {
            let run = context.store().read(|db| runs::of_session(db, id))?.pop();
            run.iter().for_each(|run| draft.is_about(&run.title));
            let task_id = run.and_then(|run| run.task_id().map(String::from));
            report.missing.push(Missing {
                session_id: id.clone(),
                title: draft.title(),
                entry: Entry { token, title: draft.title(), body: draft.body(&found), task_id, draft: true },
                cwd: found.cwd,
                last_active,
                state: State::Missing,
                url: None,
                error: None,
                stale_link,
                write: None,
            });
        }
    }
    report.missing.reverse();
    Ok(report)
}

/// Sessions that have gone live or got an entry since the comparison leave the report's list.
pub async fn queue_drafts(context: &Context, report: &mut Report) -> Result<()> {
    let org = &context.org().name;
    if report.missing.iter().any(|missing| missing.stale_link.is_some()) {
        // That entry is either gone or too new for a query. After this wait, a second query shows which.
        tokio::time::sleep(context.board()?.journal.query_lag()).await;
    }
    for missing in &mut report.missing {
        let Missing { session_id, entry, stale_link, .. } = &*missing;
        if stale_link.is_some() && context.board()?.journal.find(&entry.token).await?.is_some() {
            continue;
        }
        let address = context.address(entry.task_id.as_ref().unwrap_or(&entry.token))?;
        missing.write = context.store().write(|db| {
            if coverage(db, org, session_id)? != Coverage::Open(stale_link.clone()) {
                return Ok(None);
            }
            entries::forget(db, org, &entry.token)?;
            sessions::update(db, session_id, |session| session.journal = JournalState::Draft)?;
            let write = Write::Entry { entry: entry.clone(), look_first: true };
            outbox::push(db, &address, write, context.now()).map(Some)
        })?;
    }
    report.journalled += report.missing.extract_if(.., |missing| missing.write.is_none()).count();
    Ok(())
}

/// Sends the org's queued Drafts, an earlier sweep's too. The caller holds the state folder's lock.
pub async fn send(context: &Context) -> Result<()> {
    let outbox = context.outbox()?;
    for item in context.store().read(|db| outbox::pending(db, &context.org().name))? {
        let is_draft = matches!(&item.write, Write::Entry { entry, .. } if entry.draft);
        // Whatever blocks one lane would block the next too.
        if is_draft && outbox.drain_lane(&item.address.lane, None).await?.is_some() {
            break;
        }
    }
    Ok(())
}

/// Notes what has become of each queued Draft.
pub fn follow_up(db: &Db, report: &mut Report) -> Result<()> {
    for missing in &mut report.missing {
        let Some(item) = missing.write.map(|id| outbox::item(db, id)).transpose()?.flatten() else {
            continue;
        };
        missing.url = entries::get(db, &report.org, &missing.entry.token)?.map(|link| link.url);
        (missing.state, missing.error) = match item.result {
            None => (State::Queued, item.error),
            Some(WriteResult::Landed) => (State::Written, None),
            Some(_) => (State::Refused, item.error),
        };
    }
    Ok(())
}
