//! Stores the steps of following. Each function belongs in one transaction.

use std::time::Duration;

use anyhow::Result;

use super::decision;
use super::news::Found;
use crate::base::clock::Time;
use crate::base::text::words;
use crate::config::schema::Stage;
use crate::model::{Address, PullEnd, Request, RequestKind, Run, Task, Write, new_id};
use crate::store::{Db, inbox, outbox, requests, runs, tasks};

/// The alert expires, since a task that is finished by hand is not looked at again.
const CAP_ALERT_LIFE: Duration = Duration::from_secs(3 * 86_400);

/// At the start of every run. A round's events count as handled from the moment that the inbox has them.
pub fn run_begins(db: &Db, task: &mut Task, now: Time) -> Result<()> {
    let Some(claim) = task.claim.as_ref().filter(|_| !task.pull_requests.is_empty()) else { return Ok(()) };
    if !claim.is_round {
        // A person has set the card to Ready.
        task.following.restart_count();
    } else if let Some(message) = task.following.begin_round(&claim.id) {
        inbox::push(db, &task.session_id, &message)?;
    }
    requests::set_alerts(db, &alert_scope(task), None, &[], now)?;
    tasks::save(db, task)
}

/// The remarks that are ignored, and the pull requests that have ended.
pub fn found(db: &Db, address: &Address, found: &Found, now: Time) -> Result<()> {
    let mut task = tasks::get(db, address)?;
    if task.claim.is_some() || task.is_merged {
        return Ok(());
    }
    for (request, key) in &found.ignored {
        task.following.of(request).handled.insert(key.clone());
    }
    for (request, end) in &found.ended {
        task.following.of(request).end = Some(*end);
        if *end == PullEnd::Closed {
            let plain = "The pull request was closed without a merge, and is no longer followed.";
            let note =
                Write::note(format!("closed:{}", new_id()), format!("{plain}\n{}", request.url), plain);
            outbox::push(db, address, note, now)?;
        }
    }
    let ends: Option<Vec<_>> =
        task.pull_requests.iter().map(|request| task.following.end_of(request)).collect();
    if let Some(ends) = ends.filter(|_| !found.ended.is_empty()) {
        requests::set_alerts(db, &alert_scope(&task), None, &[], now)?;
        if ends.iter().all(|end| *end == PullEnd::Merged) {
            tracing::info!("{} is merged", task.label());
            task.is_merged = true;
            let left_in = runs::latest(db, &task.key())?.and_then(|run| decision::left_in(&run));
            outbox::push(
                db,
                address,
                Write::Move { expect: left_in.unwrap_or(Stage::Review), to: Stage::Done },
                now,
            )?;
        }
    }
    tasks::save(db, &task)
}

pub fn capped(db: &Db, address: &Address, last: &Run, now: Time) -> Result<()> {
    let mut task = tasks::get(db, address)?;
    task.following.is_capped = true;
    let message = format!(
        "{} has had {} on its pull request, and needs another; comment there, or set the card to Ready",
        task.label(),
        words::count(task.following.rounds as usize, "round")
    );
    tracing::warn!("{message}");
    let alert = Request::of_run(RequestKind::Alert, last, now, CAP_ALERT_LIFE);
    requests::insert(
        db,
        Request { scope: alert_scope(&task), key: "rounds".into(), title: message, ..alert },
    )?;
    tasks::save(db, &task)
}

fn alert_scope(task: &Task) -> String {
    format!("rounds:{}/{}", task.org, task.id)
}
