//! The one table of what waits for a person.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::clock::Time;
use crate::store::{Db, rows};
use crate::text::secrets;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A condition that a person should mend. It closes when the condition is gone.
    #[default]
    Alert,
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
    pub closed_at: Option<Time>,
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
    let values = (request.closed_at.is_none(), rows::doc(request)?, request.id);
    rows::execute(db, "UPDATE requests SET open = ?, doc = ? WHERE id = ?", values).map(drop)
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
    for alert in &open {
        match standing.iter().find(|(key, _)| *key == alert.key) {
            Some((_, message)) => save(db, &Request { title: secrets::mask(message), ..alert.clone() })?,
            None => save(db, &Request { closed_at: Some(now), ..alert.clone() })?,
        }
    }
    for (key, message) in standing.iter().filter(|(key, _)| open.iter().all(|alert| alert.key != *key)) {
        let (scope, key, org) = (scope.to_string(), key.clone(), org.map(String::from));
        insert(
            db,
            Request { scope, key, org, title: message.clone(), opened_at: now, ..Request::default() },
        )?;
    }
    Ok(())
}
