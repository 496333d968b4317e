//! The table of runs.

use anyhow::{Result, bail};

use super::{Db, rows};
use crate::base::clock::Time;
use crate::base::text::secrets;
use crate::config::link;
use crate::model::{Kind, Outcome, Request, Run, RunKey, Task};

const SHORT_ID: usize = 8;

pub fn save(db: &Db, run: &Run) -> Result<()> {
    let sql = "INSERT INTO runs (id, kind, org, subject, session_id, outcome, started_at, cost_usd, doc, repo, price, shares)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
               ON CONFLICT (id) DO UPDATE SET session_id = ?5, outcome = ?6, cost_usd = ?8, doc = ?9,
                                              repo = ?10, price = ?11, shares = ?12";
    let masked = |texts: &[String]| texts.iter().map(|text| secrets::mask(text)).collect();
    let run = &Run {
        title: secrets::mask(&run.title),
        notes: masked(&run.notes),
        flags: masked(&run.flags),
        ..run.clone()
    };
    let (outcome, started_at) = (run.outcome.map(Outcome::name), run.started_at.timestamp_millis());
    let values = (
        &run.id,
        run.kind.name(),
        &run.org,
        &run.subject,
        &run.session_id,
        outcome,
        started_at,
        run.cost_usd(),
        rows::doc(run)?,
        &run.repo,
        super::costs::price(run),
        super::costs::shares(run).as_ref().map(rows::doc).transpose()?,
    );
    rows::execute(db, sql, values)
}

pub fn forget(db: &Db, id: &str) -> Result<()> {
    rows::execute(db, "DELETE FROM runs WHERE id = ?", [id])
}

pub fn get(db: &Db, id: &str) -> Result<Option<Run>> {
    rows::one(db, "SELECT doc FROM runs WHERE id = ?", [id])
}

/// The run that made the request, if a run did.
pub fn asker(db: &Db, request: &Request) -> Result<Option<Run>> {
    request.run_id.as_ref().map_or(Ok(None), |id| get(db, id))
}

/// Those without an outcome, oldest first.
pub fn live(db: &Db) -> Result<Vec<Run>> {
    rows::all(db, "SELECT doc FROM runs WHERE outcome IS NULL ORDER BY seq", [])
}

/// Those whose `after` command has no result yet.
pub fn with_unfinished_after(db: &Db, org: &str) -> Result<Vec<Run>> {
    let sql = "SELECT doc FROM runs INDEXED BY runs_owing_after
               WHERE doc ->> '$.after.state' IN ('due', 'running') AND org = ?";
    rows::all(db, sql, [org])
}

pub fn newest(db: &Db, limit: Option<u32>) -> Result<Vec<Run>> {
    rows::all(db, "SELECT doc FROM runs ORDER BY seq DESC LIMIT ?", [limit.map_or(-1, i64::from)])
}

pub fn latest(db: &Db, key: &RunKey) -> Result<Option<Run>> {
    let sql = "SELECT doc FROM runs WHERE subject = ? AND org = ? AND kind = ? ORDER BY seq DESC LIMIT 1";
    rows::one(db, sql, [&key.subject, &key.org, key.kind.name()])
}

pub fn last_of_claim(db: &Db, key: &RunKey, claim_id: &str) -> Result<Option<Run>> {
    let sql = "SELECT doc FROM runs WHERE subject = ? AND org = ? AND doc ->> 'claim_id' = ? ORDER BY seq DESC LIMIT 1";
    rows::one(db, sql, [&key.subject, &key.org, claim_id])
}

/// Newest first.
pub fn latest_turns(db: &Db, agent: &str, count: usize) -> Result<Vec<Run>> {
    rows::all(
        db,
        "SELECT doc FROM runs WHERE subject = ? AND kind = 'agent' ORDER BY seq DESC LIMIT ?",
        (agent, count as u32),
    )
}

/// Oldest first.
pub fn of_session(db: &Db, session_id: &str) -> Result<Vec<Run>> {
    rows::all(db, "SELECT doc FROM runs WHERE session_id = ? ORDER BY seq", [session_id])
}

/// The runs of the flow's attempt that `run` is a step of, oldest first. Empty if it is no step.
pub fn of_attempt(db: &Db, run: &Run) -> Result<Vec<Run>> {
    let Some(step) = &run.step else { return Ok(Vec::new()) };
    rows::all(db, "SELECT doc FROM runs WHERE doc ->> '$.step.attempt' = ? ORDER BY seq", [&step.attempt])
}

/// The end of a Notion id, since the pages of a workspace share its start. Any other id is whole.
pub fn short_id(task_id: &str) -> &str {
    let is_long = link::dashed(task_id).as_deref() == Some(task_id);
    if is_long { &task_id[task_id.len() - SHORT_ID..] } else { task_id }
}

/// A short name by which `find` finds this task: with its org, if its id alone could mean something else.
pub fn short_name(db: &Db, org: &str, task_id: &str) -> Result<String> {
    let url = latest(db, &RunKey::new(org, Kind::Task, task_id))?.and_then(|run| run.url);
    if let Some((Some(_), identifier)) = url.and_then(|url| link::linear_issue(&url)) {
        return Ok(identifier);
    }
    let sql =
        "SELECT 1 FROM runs INDEXED BY runs_by_subject WHERE subject = ? AND (org != ? OR kind != 'task')";
    let is_taken = db.prepare_cached(sql)?.exists([task_id, org])? || task_id.eq_ignore_ascii_case("last");
    Ok(if is_taken { format!("{org}/{task_id}") } else { short_id(task_id).into() })
}

/// By `last`, an id, a task's id, short id, link or `org/id` (its latest run), or the start of an id.
pub fn find(db: &Db, typed: &str) -> Result<Run> {
    let typed = typed.trim();
    let id = typed.trim_start_matches("run:").to_lowercase();
    let latest_of = |subject: &str| latest_of_subject(db, subject, typed);
    let mut exact = if id == "last" { newest(db, Some(1))?.pop() } else { get(db, &id)? };
    for subject in
        [Some(typed.to_string()), link::page_id(typed), link::task_file_id(typed)].into_iter().flatten()
    {
        if exact.is_none() {
            exact = latest_of(&subject)?;
        }
    }
    if let (None, Some((org, task))) = (&exact, typed.split_once('/')) {
        exact = latest(db, &RunKey::new(org, Kind::Task, task))?;
    }
    if exact.is_none() && typed.contains("://") {
        exact = latest_with_link(db, typed)?;
    }
    if exact.is_none() {
        exact = latest_on_linear(db, typed)?;
    }
    if let Some(run) = exact {
        return Ok(run);
    }
    let mut found: Vec<Run> =
        rows::all(db, "SELECT doc FROM runs WHERE id >= ?1 AND id < ?1 || '~' AND ?1 != '' LIMIT 2", [&id])?;
    if id.len() == SHORT_ID {
        let sql = "SELECT DISTINCT json_quote(subject) FROM runs INDEXED BY runs_by_subject WHERE substr(subject, -?2) = ?1";
        let subjects: Vec<String> = rows::all(db, sql, (&id, SHORT_ID as u32))?;
        for subject in subjects.iter().filter(|subject| short_id(subject) == id) {
            found.extend(latest_of(subject)?);
        }
    }
    match (found.pop(), found.pop()) {
        (Some(run), None) => Ok(run),
        (Some(one), Some(other)) => {
            bail!("`{typed}` fits several runs, such as {} and {}; type more of it", one.id, other.id)
        }
        (None, _) => bail!("there is no run `{typed}`; `agent-worker runs` lists them"),
    }
}

/// Newest first.
pub fn since(db: &Db, kind: Kind, since: Time, limit: u32) -> Result<Vec<Run>> {
    let sql = "SELECT doc FROM runs INDEXED BY runs_by_time WHERE started_at >= ? AND kind = ? ORDER BY started_at DESC LIMIT ?";
    rows::all(db, sql, (since.timestamp_millis(), kind.name(), limit))
}

/// The ids and start times of a task's runs, oldest first.
pub fn starts_of(db: &Db, task: &Task) -> Result<Vec<(String, i64)>> {
    let sql = "SELECT json_array(id, started_at) FROM runs WHERE subject = ? AND org = ? AND kind = 'task' ORDER BY seq";
    rows::all(db, sql, [&task.id, &task.org])
}

/// The ids of ended runs that started before this time, except those of claimed tasks.
pub fn ended_before(db: &Db, before: Time) -> Result<Vec<String>> {
    let sql = "SELECT json_quote(id) FROM runs WHERE outcome IS NOT NULL AND started_at < ?
        AND (org, subject) NOT IN (SELECT org, id FROM tasks WHERE claimed)";
    rows::all(db, sql, [before.timestamp_millis()])
}

/// The link may lead to a comment on the task.
fn latest_with_link(db: &Db, link: &str) -> Result<Option<Run>> {
    let link = link.split(['#', '?']).next().unwrap_or(link).trim_end_matches('/');
    let sql = "SELECT doc FROM runs WHERE kind = 'task' AND lower(doc ->> '$.url') = lower(?) ORDER BY seq DESC LIMIT 1";
    Ok(rows::all(db, sql, [link])?.pop())
}

/// By `ENG-12`, `org/ENG-12` or a link. A run's own link has the identifier that its issue had then.
fn latest_on_linear(db: &Db, typed: &str) -> Result<Option<Run>> {
    let with_org = || typed.split_once('/').and_then(|(org, id)| Some((Some(org), link::linear_issue(id)?)));
    let named = link::linear_issue(typed).map(|issue| (None, issue)).or_else(with_org);
    let Some((org, (workspace, identifier))) = named else { return Ok(None) };
    let pattern = format!("https://linear.app/{}/issue/{identifier}/%", workspace.as_deref().unwrap_or("%"));
    let sql = "SELECT DISTINCT json_array(org, subject) FROM runs
        WHERE kind = 'task' AND org = coalesce(?, org) AND (doc ->> '$.url') || '/' LIKE ?";
    match &rows::all::<(String, String)>(db, sql, (org, pattern))?[..] {
        [] => Ok(None),
        [(org, id)] => latest(db, &RunKey::new(org, Kind::Task, id)),
        several => {
            let names: Vec<_> = several.iter().map(|(org, _)| format!("{org}/{identifier}")).collect();
            bail!("several orgs have a task `{identifier}`; write {}", names.join(" or "))
        }
    }
}

/// Of tasks that share an id across orgs, it takes the one whose file was `typed`, or else the only one that runs.
fn latest_of_subject(db: &Db, subject: &str, typed: &str) -> Result<Option<Run>> {
    let sql = "SELECT doc FROM runs WHERE seq IN (SELECT max(seq) FROM runs INDEXED BY runs_by_subject
        WHERE subject = ? GROUP BY org, kind) ORDER BY seq DESC";
    let mut runs: Vec<Run> = rows::all(db, sql, [subject])?;
    if runs.first().is_some_and(|run| run.kind == Kind::Task) {
        runs.retain(|run| run.kind == Kind::Task);
        if let Some(named) = runs.iter().position(|run| run.url.as_deref() == Some(typed)) {
            return Ok(Some(runs.swap_remove(named)));
        }
        if typed == subject && runs.iter().any(|run| run.outcome.is_none()) {
            runs.retain(|run| run.outcome.is_none());
        }
        if runs.len() > 1 {
            let names: Vec<_> = runs.iter().map(|run| format!("{}/{subject}", run.org)).collect();
            bail!("several orgs have a task `{subject}`; write {}", names.join(" or "));
        }
    }
    Ok(runs.into_iter().next())
}
