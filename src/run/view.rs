//! A run as JSON output shows it. Users' scripts rely on these keys, so they must not change.

use anyhow::Result;
use serde_json::{Value, json};

use crate::base::clock::Time;
use crate::model::{Outcome, Request, Run};
use crate::store::{Db, decisions, runs};

fn time(time: Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}

pub fn brief(run: &Run) -> Value {
    json!({
        "id": run.id,
        "kind": run.kind.name(),
        "org": run.org,
        "task_id": run.task_id(),
        "job": (run.kind == crate::model::Kind::Job).then_some(&run.subject),
        "step": run.step,
        "agent": run.role.map(|_| &run.subject),
        "claim_id": run.claim_id,
        "title": run.title,
        "url": run.url,
        "session_id": run.session_id,
        "outcome": run.outcome.map(Outcome::name),
        "reason": run.reason,
        "result": run.result,
        "denied": run.denials.len(),
        "check": run.check,
        "after": run.after,
        "pull_requests": Vec::from_iter(run.pull_requests.iter().map(|pull| json!({"repo": pull.repo, "number": pull.number, "url": pull.url}))),
        "cost_usd": run.cost_usd(),
        "memory": run.memory,
        "turns": run.turns,
        "runner": run.session_id.as_ref().map(|_| run.provider),
        "model": run.model,
        "repo": run.repo,
        "branch": run.branch,
        "workspace": run.workspace.as_ref().map(|path| path.to_string_lossy()),
        "started_at": time(run.started_at),
        "ended_at": run.ended_at.filter(|_| run.outcome.is_some()).map(time),
    })
}

pub fn full(db: &Db, run: &Run, journal_url: Option<&str>) -> Result<Value> {
    let tokens = run.spent.as_ref().map(|spent| {
        json!({"input": spent.tokens(|used| used.input), "output": spent.tokens(|used| used.output), "cache_read": spent.tokens(|used| used.cache_read)})
    });
    let mut view = brief(run);
    for (key, value) in [
        ("tokens", json!(tokens)),
        ("steps", runs::of_attempt(db, run)?.iter().map(brief).collect()),
        ("summary", json!(run.summary)),
        ("changes", json!(run.changes)),
        ("approvals", json!(decisions::of_run(db, run)?)),
        ("denials", json!(run.denials)),
        ("notes", json!(run.notes)),
        ("report", json!(run.report)),
        ("journal_url", json!(journal_url)),
    ] {
        view[key] = value;
    }
    Ok(view)
}

/// `asker` is the run that made the request.
pub fn request(request: &Request, asker: Option<&Run>) -> Value {
    json!({
        "id": request.id,
        "kind": request.kind.name(),
        "state": request.state(),
        "key": request.key,
        "org": request.org,
        "title": request.title,
        "body": request.body,
        "is_plan": request.is_plan,
        "is_dismissed": request.is_dismissed,
        "answer": request.answer(),
        "answered_by": request.answered_by,
        "run_id": request.run_id,
        "task_id": asker.and_then(Run::task_id),
        "asked_by": asker.map(|run| &run.title),
        "url": asker.and_then(|run| run.url.as_ref()),
        "opened_at": time(request.opened_at),
        "expires_at": request.expires_at.map(time),
    })
}
