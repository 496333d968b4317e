//! The one table of what waits for a person.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Db, rows};
use crate::base::clock::Time;
use crate::base::text::secrets;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A condition that a person should mend. It closes when the condition is gone.
    #[default]
    Alert,
    /// A session's question. Its run ends, and resumes on the answer.
    Question,
    /// A tool call that waits for a yes or a no.
    Approval,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    Answered(String),
    Expired,
    /// By the session itself, or because its claim or run has ended.
    Withdrawn,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub id: i64,
    pub kind: Kind,
    /// Who raises and closes it. A key is open at most once in its scope.
    pub scope: String,
    pub key: String,
    pub org: Option<String>,
    pub title: String,
    pub body: String,
    pub opened_at: Time,
    pub expires_at: Option<Time>,
    pub closed_at: Option<Time>,
    /// `None` while it is open, and for an alert.
    pub resolution: Option<Resolution>,
    /// The run that asked.
    pub run_id: Option<String>,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["alert", "question", "approval"][self as usize]
    }
}

impl Request {
    pub fn has_expired(&self, now: Time) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= now)
    }

    pub fn answer(&self) -> Option<&str> {
        match &self.resolution {
            Some(Resolution::Answered(text)) => Some(text),
            _ => None,
        }
    }

    pub fn state(&self) -> &'static str {
        match (&self.resolution, self.closed_at) {
            (_, None) => "open",
            (Some(Resolution::Answered(_)), _) => "answered",
            (Some(Resolution::Expired), _) => "expired",
            (Some(Resolution::Withdrawn), _) => "withdrawn",
            (None, _) => "cleared",
        }
    }
}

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
    // An alert that has only grown old has not cleared, and gets no second message.
    let has_lapsed = request.kind == Kind::Alert && request.resolution.is_some();
    let is_open = request.closed_at.is_none();
    let expiry = request
        .expires_at
        .filter(|_| is_open && request.kind != Kind::Approval)
        .map(|at| at.timestamp_millis());
    let values = (is_open, rows::doc(request)?, request.id, has_lapsed, &request.org, expiry);
    rows::execute(
        db,
        "UPDATE requests SET open = ?1, doc = ?2, told_open = told_open AND NOT ?4, org = ?5, expires_at = ?6 WHERE id = ?3",
        values,
    )
    .map(drop)
}

/// Those that are not as a person was last told, oldest first.
pub fn untold(db: &Db) -> Result<Vec<Request>> {
    rows::all(db, "SELECT doc FROM requests WHERE open != told_open ORDER BY id LIMIT 100", [])
}

pub fn mark_told(db: &Db, told: &Request) -> Result<()> {
    rows::execute(db, "UPDATE requests SET told_open = ? WHERE id = ?", (told.closed_at.is_none(), told.id))
        .map(drop)
}

pub fn close(db: &Db, request: &Request, resolution: Resolution, now: Time) -> Result<()> {
    save(db, &Request { closed_at: Some(now), resolution: Some(resolution), ..request.clone() })
}

pub fn get(db: &Db, id: i64) -> Result<Option<Request>> {
    rows::one(db, "SELECT doc FROM requests WHERE id = ?", [id])
}

/// The latest with this key, open or not.
pub fn keyed(db: &Db, scope: &str, key: &str) -> Result<Option<Request>> {
    rows::one(
        db,
        "SELECT doc FROM requests WHERE scope = ? AND key = ? ORDER BY id DESC LIMIT 1",
        [scope, key],
    )
}

/// Oldest first.
pub fn open(db: &Db) -> Result<Vec<Request>> {
    let mut open: Vec<Request> =
        rows::all(db, "SELECT doc FROM requests INDEXED BY requests_open WHERE open", [])?;
    open.sort_by_key(|request| request.id);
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

/// Makes a scope's open alerts be exactly `standing`, which are keys with their messages.
pub fn keep_alerts(
    db: &Db,
    scope: &str,
    org: Option<&str>,
    standing: &[(String, String)],
    now: Time,
) -> Result<()> {
    let open = open_in(db, scope)?;
    let messages: HashMap<_, _> = standing.iter().rev().map(|(key, message)| (key, message)).collect();
    let raised: HashSet<_> = open.iter().map(|alert| &alert.key).collect();
    for alert in &open {
        match messages.get(&alert.key) {
            Some(message) => save(db, &Request { title: secrets::mask(message), ..alert.clone() })?,
            None => save(db, &Request { closed_at: Some(now), ..alert.clone() })?,
        }
    }
    for (key, message) in standing.iter().filter(|(key, _)| !raised.contains(key)) {
        let (scope, key, org) = (scope.to_string(), key.clone(), org.map(String::from));
        insert(
            db,
            Request { scope, key, org, title: message.clone(), opened_at: now, ..Request::default() },
        )?;
    }
    Ok(())
}
