//! Distinguishes a damaged `state.db` from a temporary fault.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rusqlite::ErrorCode;

use super::Db;
use super::rows::Flaw;

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "{file} is damaged ({cause}), and is kept as it is; restore it from a backup, or move it away with its \
     -wal and -shm files and set the cards that are In progress back to Ready. Workspaces and patches are \
     not affected (see docs/guide/recovery.md#a-damaged-statedb)"
)]
pub struct Damaged {
    file: PathBuf,
    cause: String,
}

impl Damaged {
    pub(super) fn of(file: &Path, error: &anyhow::Error) -> Option<Damaged> {
        let is_corrupt = |error: &rusqlite::Error| {
            matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
        };
        let cause =
            error.chain().find(|cause| cause.is::<Flaw>() || cause.downcast_ref().is_some_and(is_corrupt))?;
        Some(Damaged { file: file.to_path_buf(), cause: cause.to_string() })
    }
}

/// The file's inode, or `None` before the first run. It must not open the file: closing it would drop
/// SQLite's locks, and SQLite would take an empty file for a new one.
pub(super) fn identify(file: &Path) -> Result<Option<u64>> {
    let has_log = file.with_extension("db-wal").metadata().is_ok_and(|log| log.len() > 0);
    match file.metadata() {
        Ok(found) if found.len() == 0 => bail!(Flaw("it is empty".into())),
        Ok(found) => Ok(Some(found.ino())),
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error.into()),
        Err(_) if has_log => bail!(Flaw("it is missing, though its -wal file is there".into())),
        Err(_) => Ok(None),
    }
}

/// Reads every page and every document.
pub(super) fn examine(db: &Db) -> Result<()> {
    let result: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if result != "ok" {
        bail!(Flaw(result.lines().last().unwrap_or_default().into()));
    }
    let mut tables = db.prepare(
        "SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.name = 'doc'",
    )?;
    for table in tables.query_map([], |row| row.get::<_, String>(0))? {
        let table = table?;
        if db.prepare(&format!("SELECT 1 FROM \"{table}\" WHERE NOT json_valid(doc)"))?.exists([])? {
            bail!(Flaw(format!("a row of `{table}` cannot be read")));
        }
    }
    Ok(())
}
