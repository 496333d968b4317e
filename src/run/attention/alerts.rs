//! Alerts that runs raise.

use std::time::Duration;

use anyhow::{Result, bail};

use crate::base::clock::{self, Time};
use crate::base::text::cut;
use crate::config::Usage;
use crate::model::{AfterState, Health, HealthState, Kind, Outcome, Request, RequestKind, Run};
use crate::run::admission::holds;
use crate::store::{Db, requests};

/// The alert expires, since the worker does not watch a card that it has handed back.
const FAILURE_ALERT_LIFE: Duration = Duration::from_secs(3 * 86_400);
/// Alerts of these scopes often clear by themselves, so they are announced only after `LONG_OUTAGE`.
const TRANSIENT_SCOPES: [&str; 4] = ["board:", "runs:", "gc:", "telegram:outage"];
const LONG_OUTAGE: Duration = Duration::from_secs(600);

/// Opens an alert for a failed task, `after` command or agent turn. Its next run clears the alert.
pub fn of_run(db: &Db, run: &Run, now: Time) -> Result<()> {
    let is_over = matches!(run.outcome, Some(Outcome::Done | Outcome::Waiting | Outcome::Failed));
    // A job's alert comes with its result, which also covers failures without a run.
    if run.kind != Kind::Task && !(run.kind == Kind::Agent && is_over) {
        return Ok(());
    }
    clear_of_run(db, run, now)?;
    let has_hold = || anyhow::Ok(holds::all(db)?.iter().any(|hold| hold.run_id.as_ref() == Some(&run.id)));
    let failed_after = run.after.as_ref().filter(|after| after.state == AfterState::Failed);
    if failed_after.is_some() || (run.outcome == Some(Outcome::Failed) && !has_hold()?) {
        let (how, reason) =
            failed_after.map_or(("failed", &run.reason), |after| ("needs you", &after.message));
        let reason = cut::line(reason.as_deref().unwrap_or_default(), 400);
        let alert = Request {
            scope: scope_of(run),
            key: "failed".into(),
            title: format!(
                "{}: the {} \"{}\" {how}: {reason}",
                run.org,
                run.kind.name(),
                cut::line(&run.title, 120)
            ),
            ..Request::of_run(RequestKind::Alert, run, now, FAILURE_ALERT_LIFE)
        };
        requests::insert(db, alert)?;
    }
    Ok(())
}

/// Also for when a person has finished by hand what the run or its `after` command could not.
pub fn clear_of_run(db: &Db, run: &Run, now: Time) -> Result<()> {
    requests::set_alerts(db, &scope_of(run), None, &[], now)
}

fn scope_of(run: &Run) -> String {
    format!("{}:{}/{}", run.kind.name(), run.org, run.subject)
}

/// Takes an alert off the lists. It stays open, since closing it would raise it anew.
/// `seen` is the version that the person read.
pub fn dismiss(db: &Db, id: i64, seen: Option<&str>) -> Result<Request> {
    let request = requests::find(db, id)?;
    if request.closed_at.is_some() {
        bail!("request {id} is {} already", request.state());
    }
    if request.kind != RequestKind::Alert {
        bail!(Usage(format!("request {id} is not an alert, and needs an answer")));
    }
    if seen.is_some_and(|seen| seen != request.version()) {
        bail!("alert {id} has changed since you read it, and now says: {}", request.title);
    }
    let request = Request { is_dismissed: true, ..request };
    requests::save(db, &request).map(|()| request)
}

/// Memory that was never set up raises no alert.
pub fn of_memory(db: &Db, org: &str, health: &Health, now: Time) -> Result<()> {
    let complaint = health.complaint(org).filter(|_| health.state != HealthState::Missing);
    let alerts: Vec<_> =
        complaint.map(|complaint| ("memory".into(), format!("{org}: {complaint}"))).into_iter().collect();
    requests::set_alerts(db, &format!("memory:{org}"), Some(org), &alerts, now)
}

/// Whether an open request is worth a message by now.
pub fn is_due(request: &Request, now: Time) -> bool {
    let may_pass = TRANSIENT_SCOPES.iter().any(|scope| request.scope.starts_with(scope));
    !may_pass || clock::between(request.opened_at, now) >= LONG_OUTAGE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_announced_only_once_it_has_lasted() {
        let due = |scope: &str, minutes: u64| {
            let request = Request { scope: scope.into(), ..Request::default() };
            is_due(&request, clock::after(request.opened_at, Duration::from_secs(minutes * 60)))
        };
        assert_eq!([due("board:acme", 9), due("board:acme", 10), due("pause", 0)], [false, true, true]);
    }
}
