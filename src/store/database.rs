//! Opens `state.db`, checks its version, and runs transactions.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use super::folder::StateFolder;
use crate::text::file;

pub type Db = Connection;

/// The format's version is the number of these that have run. A released one is never edited.
const MIGRATIONS: [&str; 1] = [include_str!("format_1.sql")];
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Store(Arc<Mutex<Connection>>);

impl Store {
    /// Creates the folder and the file if they are missing.
    pub fn open(state_dir: &Path) -> Result<Store> {
        file::create_private_dir(state_dir)
            .with_context(|| format!("cannot create {}", state_dir.display()))?;
        let path = StateFolder(state_dir).database();
        let open = || {
            let db = Connection::open(&path)?;
            db.busy_timeout(BUSY_TIMEOUT)?;
            version(&db)?;
            db.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -512",
            )?;
            Store::migrated(db)
        };
        open().with_context(|| format!("cannot use {}", path.display()))
    }

    /// For commands that only read: before the first run there is no file, and none is made.
    pub fn open_if_present(state_dir: &Path) -> Result<Store> {
        if StateFolder(state_dir).database().exists() { Store::open(state_dir) } else { Store::in_memory() }
    }

    /// Leaves every byte on disk as it is, SQLite's side files included.
    pub fn open_untouched(state_dir: &Path) -> Result<Store> {
        let path = StateFolder(state_dir).database();
        let Some(uri) = untouched_uri(&path) else { return Store::in_memory() };
        let open = || {
            let db = Connection::open_with_flags(
                uri,
                OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
            )?;
            db.busy_timeout(BUSY_TIMEOUT)?;
            if version(&db)? == 0 { Store::in_memory() } else { Ok(Store(Arc::new(Mutex::new(db)))) }
        };
        open().with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn in_memory() -> Result<Store> {
        Store::migrated(Connection::open_in_memory()?)
    }

    fn migrated(db: Connection) -> Result<Store> {
        db.set_prepared_statement_cache_capacity(64);
        let store = Store(Arc::new(Mutex::new(db)));
        if store.read(version)? < MIGRATIONS.len() {
            store.write(|db| {
                MIGRATIONS.iter().skip(version(db)?).try_for_each(|step| db.execute_batch(step))?;
                Ok(db.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?)
            })?;
        }
        Ok(store)
    }

    pub fn read<T>(&self, query: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        query(&self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// All of `change` is on disk when this returns, or none of it.
    pub fn write<T>(&self, change: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let mut db = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let value = change(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }
}

/// Opens an existing database without making or changing its side files.
pub fn untouched_uri(path: &Path) -> Option<String> {
    let uri = url::Url::from_file_path(path).ok().filter(|_| path.exists())?;
    let has_log = path.with_extension("db-wal").exists() && path.with_extension("db-shm").exists();
    Some(format!("{uri}?{}", if has_log { "readonly_shm=1" } else { "immutable=1" }))
}

fn version(db: &Db) -> Result<usize> {
    let version = db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    if version > MIGRATIONS.len() {
        bail!(
            "its format is version {version}, and this program knows up to {}; upgrade agent-worker",
            MIGRATIONS.len()
        );
    }
    Ok(version)
}
