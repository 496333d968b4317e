//! The one table of what waits for a person.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};

use super::{Db, rows};
use crate::base::clock::Time;
use crate::base::sort;
use crate::base::text::secrets;
use crate::model::{Request, RequestKind, Resolution};

pub fn insert(db: &Db, mut request: Request) -> Result<Request> {
    rows::execute(
        db,
        "INSERT INTO requests (scope, key, open, doc) VALUES (?, ?, 1, '')",
        (&request.scope, &request.key),
    )?;
    request.id = db.last_insert_rowid();
    (request.title, request.body) = (secrets::mask(&request.title), secrets::mask(&request.body));
    save(db, &request)?;
    Ok(request)
}

pub fn save(db: &Db, request: &Request) -> Result<()> {
    // An alert that has merely expired has not cleared, and gets no second notification.
    let has_lapsed = request.kind == RequestKind::Alert && request.resolution.is_some();
    let is_open = request.closed_at.is_none();
    let expiry = request
        .expires_at
        .filter(|_| is_open && request.kind != RequestKind::Approval)
        .map(|at| at.timestamp_millis());
    let values = (is_open, rows::doc(request)?, request.id, has_lapsed, &request.org, expiry);
    rows::execute(
        db,
        "UPDATE requests SET open = ?1, doc = ?2, told_open = told_open AND NOT ?4, org = ?5, expires_at = ?6 WHERE id = ?3",
        values,
    )
}

/// The requests whose current state has not been announced, oldest first.
pub fn unannounced(db: &Db) -> Result<Vec<Request>> {
    rows::all(db, "SELECT doc FROM requests WHERE open != told_open ORDER BY id LIMIT 100", [])
}

pub fn mark_announced(db: &Db, request: &Request) -> Result<()> {
    rows::execute(
        db,
        "UPDATE requests SET told_open = ? WHERE id = ?",
        (request.closed_at.is_none(), request.id),
    )
}

pub fn close(db: &Db, request: &Request, resolution: Resolution, now: Time) -> Result<()> {
    save(db, &Request { closed_at: Some(now), resolution: Some(resolution), ..request.clone() })
}

pub fn get(db: &Db, id: i64) -> Result<Option<Request>> {
    rows::one(db, "SELECT doc FROM requests WHERE id = ?", [id])
}

/// For a number that a person gave.
pub fn find(db: &Db, id: i64) -> Result<Request> {
    get(db, id)?.with_context(|| format!("there is no request {id}; `agent-worker attention` lists them"))
}

/// The latest with this key, open or not.
pub fn keyed(db: &Db, scope: &str, key: &str) -> Result<Option<Request>> {
    rows::one(
        db,
        "SELECT doc FROM requests WHERE scope = ? AND key = ? ORDER BY id DESC LIMIT 1",
        [scope, key],
    )
}

/// What waits for a person, oldest first. Dismissed alerts are left out.
pub fn open(db: &Db) -> Result<Vec<Request>> {
    Ok(unclosed(db)?.into_iter().filter(|request| !request.is_dismissed).collect())
}

pub fn dismissed(db: &Db) -> Result<Vec<Request>> {
    Ok(unclosed(db)?.into_iter().filter(|request| request.is_dismissed).collect())
}

fn unclosed(db: &Db) -> Result<Vec<Request>> {
    let mut open: Vec<Request> =
        rows::all(db, "SELECT doc FROM requests INDEXED BY requests_open WHERE open", [])?;
    sort::by_key(&mut open, |request| request.id);
    Ok(open)
}

/// The org's questions and alerts whose time is up, and the next one whose time will be.
pub fn expiring(db: &Db, org: &str, now: Time) -> Result<Vec<Request>> {
    let from = "SELECT doc FROM requests WHERE expires_at NOT NULL AND org = ?1";
    let sql = format!(
        "{from} AND expires_at <= ?2 UNION ALL SELECT * FROM ({from} AND expires_at > ?2 ORDER BY expires_at LIMIT 1)"
    );
    rows::all(db, &sql, (org, now.timestamp_millis()))
}

pub fn newest(db: &Db, limit: u32) -> Result<Vec<Request>> {
    rows::all(db, "SELECT doc FROM requests ORDER BY id DESC LIMIT ?", [limit])
}

pub fn open_in(db: &Db, scope: &str) -> Result<Vec<Request>> {
    rows::all(db, "SELECT doc FROM requests WHERE open AND scope = ?", [scope])
}

/// Makes `alerts`, which are keys with their messages, the scope's only open alerts.
pub fn set_alerts(
    db: &Db,
    scope: &str,
    org: Option<&str>,
    alerts: &[(String, String)],
    now: Time,
) -> Result<()> {
    let open = open_in(db, scope)?;
    let messages: HashMap<_, _> = alerts.iter().rev().map(|(key, message)| (key, message)).collect();
    let raised: HashSet<_> = open.iter().map(|alert| &alert.key).collect();
    for alert in &open {
        match messages.get(&alert.key) {
            Some(message) => {
                let mut renewed = Request { title: secrets::mask(message), ..alert.clone() };
                renewed.is_dismissed &= renewed.version() == alert.version();
                save(db, &renewed)?
            }
            None => save(db, &Request { closed_at: Some(now), ..alert.clone() })?,
        }
    }
    for (key, message) in alerts.iter().filter(|(key, _)| !raised.contains(key)) {
        let (scope, key, org) = (scope.to_string(), key.clone(), org.map(String::from));
        insert(
            db,
            Request { scope, key, org, title: message.clone(), opened_at: now, ..Request::default() },
        )?;
    }
    Ok(())
}

pub fn delete_closed(db: &Db, before: Time) -> Result<()> {
    let sql = "DELETE FROM requests WHERE NOT open AND unixepoch(doc ->> 'closed_at', 'subsec') * 1000 < ?";
    rows::execute(db, sql, [before.timestamp_millis()])
}

/// The latest 20 of a scope, open or not, newest first.
pub fn latest_in(db: &Db, scope: &str) -> Result<Vec<Request>> {
    rows::all(db, "SELECT doc FROM requests WHERE scope = ? ORDER BY id DESC LIMIT 20", [scope])
}
