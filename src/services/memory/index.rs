//! One org's index, `mirror/<org>.db`: documents, their passages, and an FTS5 table of the passages' terms.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Transaction, TransactionBehavior, params};

use super::{passages, terms};
use crate::base::clock::{self, Time};
use crate::base::text::{cut, file, secrets};

/// Raise it when the tables or the terms change. An index of another format is built anew.
pub(super) const FORMAT: u32 = 1;
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
const REFRESHED_AT: &str = "refreshed_at";
const FAILURE: &str = "failure";
const TABLES: &str = "
    CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE documents (key INTEGER PRIMARY KEY, source TEXT NOT NULL, id TEXT NOT NULL, title TEXT NOT NULL,
        url TEXT, date TEXT, repo TEXT, version TEXT NOT NULL, UNIQUE (source, id));
    CREATE TABLE passages (key INTEGER PRIMARY KEY, document INTEGER NOT NULL, heading TEXT NOT NULL, text TEXT NOT NULL);
    CREATE INDEX passages_of_document ON passages (document);
    CREATE VIRTUAL TABLE search USING fts5(terms, content='', contentless_delete=1, detail=none, tokenize='ascii');";

/// The source of journal entries. An entry's id is its whole `session:<id>` token, if it has one.
pub const JOURNAL: &str = "journal";
/// The version of an entry that a run put in, and that no mirror has read from the board yet.
pub const UNMIRRORED: &str = "unmirrored";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    /// One word that recall shows, such as `journal` or `layer`.
    pub source: String,
    /// Unique within its source.
    pub id: String,
    pub title: String,
    pub url: Option<String>,
    pub date: Option<Time>,
    pub repo: Option<String>,
    /// Anything that changes when the document does.
    pub version: String,
    /// Markdown.
    pub text: String,
}

pub struct Index {
    pub(super) db: Connection,
    /// Why the earlier index file was deleted.
    pub discarded: Option<String>,
}

/// The changes of one transaction.
pub struct Batch<'a>(&'a Connection);

pub fn path(state_dir: &Path, org: &str) -> PathBuf {
    state_dir.join("mirror").join(format!("{org}.db"))
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Unusable(pub String);

/// Whether only building it anew will help.
pub fn is_damage(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
    error.is::<Unusable>() || matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

impl Index {
    /// Creates a missing index, and replaces a corrupt one with an empty one. Reads the whole file.
    pub fn open_for_writing(state_dir: &Path, org: &str) -> Result<Index> {
        match Index::open_unchecked(state_dir, org).and_then(Index::checked) {
            Err(error) if is_damage(&error) => {
                let path = path(state_dir, org);
                for extension in ["db-wal", "db-shm"] {
                    let _ = std::fs::remove_file(path.with_extension(extension));
                }
                std::fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
                let discarded = Some(error.root_cause().to_string());
                Ok(Index { discarded, ..Index::open_unchecked(state_dir, org)? })
            }
            opened => opened,
        }
    }

    /// Creates a missing index. A corrupt one is left as it is, so that it goes on being reported.
    pub(super) fn open_unchecked(state_dir: &Path, org: &str) -> Result<Index> {
        let path = path(state_dir, org);
        let open = || -> Result<Index> {
            file::create_private_dir(state_dir)?;
            file::create_private_dir(&state_dir.join("mirror"))?;
            let db = Connection::open(&path)?;
            db.busy_timeout(BUSY_TIMEOUT)?;
            db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
            let index = Index { db, discarded: None };
            if index.format()? == 0 {
                index.write(|batch| match index.format()? {
                    0 => Ok(batch.0.execute_batch(&format!("{TABLES} PRAGMA user_version = {FORMAT};"))?),
                    _ => Ok(()),
                })?;
            }
            index.check_format()?;
            Ok(index)
        };
        open().with_context(|| format!("cannot use {}", path.display()))
    }

    fn format(&self) -> Result<u32> {
        Ok(self.db.pragma_query_value(None, "user_version", |row| row.get(0))?)
    }

    pub(super) fn check_format(&self) -> Result<()> {
        match self.format()? {
            FORMAT => Ok(()),
            other => {
                bail!(Unusable(format!("its format is version {other}, and this program uses {FORMAT}")))
            }
        }
    }

    pub(super) fn checked(self) -> Result<Index> {
        let result: String = self.db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if result != "ok" {
            bail!(Unusable(cut::line(&result, 200)));
        }
        Ok(self)
    }

    /// Readers see all of `change`, or none of it.
    pub fn write<T>(&self, change: impl FnOnce(&Batch) -> Result<T>) -> Result<T> {
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let value = change(&Batch(&transaction))?;
        transaction.commit()?;
        Ok(value)
    }

    /// Each document's version, by its id.
    pub fn versions(&self, source: &str) -> Result<HashMap<String, String>> {
        let mut query = self.db.prepare("SELECT id, version FROM documents WHERE source = ?")?;
        Ok(query.query_map([source], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
    }

    pub fn documents(&self) -> Result<u32> {
        Ok(self.db.query_row("SELECT count(*) FROM documents", [], |row| row.get(0))?)
    }

    pub fn meta(&self, key: &str) -> Result<Option<String>> {
        Ok(self.db.query_row("SELECT value FROM meta WHERE key = ?", [key], |row| row.get(0)).optional()?)
    }

    /// Why the last mirror failed, if it did.
    pub fn failure(&self) -> Result<Option<String>> {
        Ok(self.meta(FAILURE)?.filter(|cause| !cause.is_empty()))
    }

    /// When a mirror last ran to its end.
    pub fn refreshed_at(&self) -> Result<Option<Time>> {
        Ok(self.meta(REFRESHED_AT)?.and_then(|time| time.parse().ok()))
    }
}

impl Batch<'_> {
    /// Adds or replaces it, with secrets masked. Without a `repo`, it keeps the one that it had.
    pub fn put(&self, document: &Document) -> Result<()> {
        let Document { source, id, date, repo, version, .. } = document;
        let title = cut::line(&secrets::mask(&document.title), 200);
        let url = document.url.as_deref().map(secrets::mask);
        let repo = repo.as_deref().map(secrets::mask);
        let mut upsert = self.0.prepare_cached(
            "INSERT INTO documents (source, id, title, url, date, repo, version) VALUES (?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET title = excluded.title, url = excluded.url, date = excluded.date,
                 repo = coalesce(excluded.repo, repo), version = excluded.version RETURNING key",
        )?;
        self.remove_passages(source, id)?;
        let values = params![source, id, title, url, date.map(clock::rfc3339), repo, version];
        let key: i64 = upsert.query_row(values, |row| row.get(0))?;
        let mut add =
            self.0.prepare_cached("INSERT INTO passages (document, heading, text) VALUES (?, ?, ?)")?;
        let mut add_terms = self.0.prepare_cached("INSERT INTO search (rowid, terms) VALUES (?, ?)")?;
        for passage in passages::split(&secrets::mask(&document.text)) {
            let mut all = String::new();
            for text in [&title, &passage.heading, &passage.text] {
                terms::each(text, |term| all.extend([term, " "]));
            }
            let row = add.insert(params![key, passage.heading, passage.text])?;
            add_terms.execute(params![row, all])?;
        }
        Ok(())
    }

    pub fn remove(&self, source: &str, id: &str) -> Result<()> {
        self.remove_passages(source, id)?;
        self.0.prepare_cached("DELETE FROM documents WHERE source = ? AND id = ?")?.execute([source, id])?;
        Ok(())
    }

    fn remove_passages(&self, source: &str, id: &str) -> Result<()> {
        let mut query = self.0.prepare_cached(
            "SELECT p.key FROM documents d JOIN passages p ON p.document = d.key WHERE source = ? AND id = ?",
        )?;
        let keys: Vec<i64> = query.query_map([source, id], |row| row.get(0))?.collect::<Result<_, _>>()?;
        for key in keys {
            self.0.prepare_cached("DELETE FROM search WHERE rowid = ?")?.execute([key])?;
            self.0.prepare_cached("DELETE FROM passages WHERE key = ?")?.execute([key])?;
        }
        Ok(())
    }

    fn set_meta(&self, key: &str, value: &str) -> Result<()> {
        self.0.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", [key, value])?;
        Ok(())
    }

    /// Empty after a mirror that went well.
    pub fn set_failure(&self, cause: &str) -> Result<()> {
        self.set_meta(FAILURE, cause)
    }

    pub fn set_refreshed_at(&self, time: Time) -> Result<()> {
        self.set_meta(REFRESHED_AT, &clock::rfc3339(time))
    }
}
