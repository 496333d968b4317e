//! Opens `state.db`, checks its version, and runs transactions.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parking_lot::{Mutex, MutexGuard};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use super::folder::StateFolder;
use super::rows::Flaw;
use super::{Damaged, Db, damage, space};
use crate::base::text::file;
use crate::config::Fixable;

/// The format's version is the number of these that have run. A released one is never edited.
const MIGRATIONS: [&str; 2] = [include_str!("format_1.sql"), include_str!("format_2.sql")];
const READ_ONLY: OpenFlags = OpenFlags::SQLITE_OPEN_READ_ONLY.union(OpenFlags::SQLITE_OPEN_URI);
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    db: Mutex<Connection>,
    /// The path and its inode; `None` in memory.
    file: Option<(PathBuf, u64)>,
    /// Once it is set, the file is neither read nor written.
    damage: OnceLock<Damaged>,
    /// It was opened with `open_untouched`.
    is_untouched: bool,
}

impl Store {
    /// Creates the folder and the file if they are missing.
    pub fn open(state_dir: &Path) -> Result<Store> {
        file::create_private_dir(state_dir)
            .with_context(|| format!("cannot create {}", state_dir.display()))?;
        space::make_room(state_dir);
        let path = StateFolder(state_dir).database();
        let open = || {
            if damage::identify(&path)?.is_none() {
                create(state_dir, &path)?;
            }
            let store = Store::connect(&path, Connection::open(&path)?)?;
            store.read(|db| {
                Ok(db.execute_batch(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -512",
                )?)
            })?;
            store.migrate()
        };
        open().map_err(|error| explain(&path, error))
    }

    /// For commands that only read: before the first run there is no file, and none is made.
    pub fn open_if_present(state_dir: &Path) -> Result<Store> {
        if StateFolder(state_dir).database().exists() { Store::open(state_dir) } else { Store::in_memory() }
    }

    /// Leaves every byte on disk as it is, SQLite's side files included.
    pub fn open_untouched(state_dir: &Path) -> Result<Store> {
        let path = StateFolder(state_dir).database();
        let Some(uri) = untouched_uri(&path) else { return Store::in_memory() };

        let open =
            || Store::connect(&path, Connection::open_with_flags(uri, READ_ONLY)?)?.migrate_in_memory();
        open().map_err(|error| explain(&path, error))
    }

    pub fn in_memory() -> Result<Store> {
        Store::of(Connection::open_in_memory()?, None).migrate()
    }

    #[cfg(test)]
    pub fn clear(&self) -> Result<()> {
        let statements = "SELECT json_quote('DELETE FROM ' || name) FROM sqlite_schema WHERE type = 'table'";
        self.write(|db| Ok(db.execute_batch(&super::rows::all::<String>(db, statements, [])?.join(";"))?))
    }

    fn of(db: Connection, file: Option<(PathBuf, u64)>) -> Store {
        db.set_prepared_statement_cache_capacity(64);
        let is_untouched = db.is_readonly(rusqlite::MAIN_DB).unwrap_or(false);
        Store(Arc::new(Inner { db: Mutex::new(db), file, damage: OnceLock::new(), is_untouched }))
    }

    fn connect(path: &Path, db: Connection) -> Result<Store> {
        let inode = damage::identify(path)?.context("it was removed")?;
        db.busy_timeout(BUSY_TIMEOUT)?;
        let store = Store::of(db, Some((path.to_path_buf(), inode)));
        store.read(|db| {
            if version(db)? == 0 { bail!(Flaw("it has no format version".into())) } else { Ok(()) }
        })?;
        Ok(store)
    }

    fn migrate(self) -> Result<Store> {
        if self.read(version)? < MIGRATIONS.len() {
            self.write(|db| {
                MIGRATIONS.iter().skip(version(db)?).try_for_each(|step| db.execute_batch(step))?;
                Ok(db.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?)
            })?;
        }
        Ok(self)
    }

    /// The tables that an older file lacks are made empty and temporary, so that every query works.
    /// Its missing indexes are left out.
    fn migrate_in_memory(self) -> Result<Store> {
        self.read(|db| {
            db.execute_batch("PRAGMA temp_store = MEMORY")?;
            for step in MIGRATIONS.iter().skip(version(db)?) {
                let tables: Vec<_> = step.lines().filter(|line| !line.starts_with("CREATE INDEX")).collect();
                db.execute_batch(&tables.join("\n").replace("CREATE TABLE", "CREATE TEMP TABLE"))?;
            }
            Ok(())
        })?;
        Ok(self)
    }

    pub fn read<T>(&self, query: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let db = self.lock()?;
        query(&db).map_err(|error| self.note_failure(&db, error))
    }

    /// All of `change` is on disk when this returns, or none of it.
    pub fn write<T>(&self, change: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        #[cfg(test)]
        crate::sabotage::before_transaction()?;
        self.is_in_place()?;
        self.folder().into_iter().for_each(space::make_room);
        self.read(|db| {
            let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
            let value = change(&transaction)?;
            transaction.commit()?;
            Ok(value)
        })
    }

    /// Reads the whole file on a connection of its own, so that other queries go on meanwhile.
    pub fn examine(&self) -> Result<()> {
        let Some((path, _)) = &self.0.file else { return Ok(()) };
        let open = || match untouched_uri(path).filter(|_| self.0.is_untouched) {
            Some(uri) => Connection::open_with_flags(uri, READ_ONLY),
            None => Connection::open_with_flags(path, READ_ONLY),
        };
        let examined = self.check_inode().and_then(|()| Ok(open()?)).and_then(|db| {
            db.execute_batch("PRAGMA cache_size = -512")?;
            db.busy_timeout(BUSY_TIMEOUT)?;
            damage::examine(&db)
        });
        // Damage is remembered, as if the shared connection had met it.
        examined.or_else(|error| self.read(|_| Err(error)))
    }

    /// Damage that was met so far, or that shows without reading the file.
    pub fn damage(&self) -> Option<Damaged> {
        let _ = self.is_in_place();
        self.0.damage.get().cloned()
    }

    fn is_in_place(&self) -> Result<()> {
        self.read(|_| self.check_inode())
    }

    /// SQLite's cache would hide that the file was emptied or taken away.
    fn check_inode(&self) -> Result<()> {
        match &self.0.file {
            Some((path, inode)) if damage::identify(path)? != Some(*inode) => {
                bail!(Flaw("it was removed or replaced while in use".into()))
            }
            _ => Ok(()),
        }
    }

    fn folder(&self) -> Option<&Path> {
        self.0.file.as_ref()?.0.parent()
    }

    fn lock(&self) -> Result<MutexGuard<'_, Db>> {
        let db = self.0.db.lock();
        self.0.damage.get().map_or(Ok(db), |damaged| Err(damaged.clone().into()))
    }

    /// Reacts to a full disk, and remembers damage.
    fn note_failure(&self, db: &Db, error: anyhow::Error) -> anyhow::Error {
        let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
        // A quota does not show in the free space.
        self.folder()
            .filter(|_| code == Some(ErrorCode::DiskFull))
            .into_iter()
            .for_each(space::give_up_reserve);
        let Some(damaged) = self.0.file.as_ref().and_then(|(path, _)| Damaged::of(path, &error)) else {
            return error;
        };
        // Closing would copy the log into the damaged file.
        let _ = db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        self.0.damage.get_or_init(|| damaged).clone().into()
    }
}

/// The file appears whole or not at all, so an empty one is always a damaged one.
fn create(state_dir: &Path, path: &Path) -> Result<()> {
    let draft = tempfile::Builder::new().prefix(".agent-worker-").tempfile_in(state_dir)?;
    let db = Connection::open(draft.path())?;
    db.execute_batch("PRAGMA synchronous = OFF")?;
    Store::of(db, None).migrate()?.read(|db| Ok(db.execute_batch("PRAGMA journal_mode = WAL")?))?;
    let draft = draft.into_temp_path();
    std::fs::File::open(&draft)?.sync_all()?;
    match draft.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != std::io::ErrorKind::AlreadyExists => {
            Err(failure.error.into())
        }
        _ => Ok(std::fs::File::open(state_dir)?.sync_all()?),
    }
}

fn explain(path: &Path, error: anyhow::Error) -> anyhow::Error {
    match Damaged::of(path, &error) {
        Some(damaged) => damaged.into(),
        None if error.is::<Damaged>() => error,
        None => error.context(format!("cannot use {}", path.display())),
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
        let cause =
            format!("its format is version {version}, and this program knows up to {}", MIGRATIONS.len());
        bail!(Fixable::new(cause, "upgrade agent-worker"));
    }
    Ok(version)
}

#[cfg(test)]
mod tests {
    use super::*;

    use std::time::Duration;

    #[test]
    fn a_file_of_format_1_is_read_untouched_and_then_migrates_whole() {
        use crate::store::{facts, people};

        let folder = tempfile::tempdir().unwrap();
        let path = StateFolder(folder.path()).database();
        let old = format!("{} INSERT INTO facts VALUES ('n', '7'); PRAGMA user_version = 1", MIGRATIONS[0]);
        Connection::open(&path).unwrap().execute_batch(&old).unwrap();
        let before = std::fs::read(&path).unwrap();
        let read = |store: Store| {
            store.read(|db| Ok((version(db)?, facts::get::<u8>(db, "n")?, people::all(db)?))).unwrap()
        };

        assert_eq!(read(Store::open_untouched(folder.path()).unwrap()), (1, Some(7), vec![]));
        assert_eq!(std::fs::read(&path).unwrap(), before);
        assert_eq!(read(Store::open(folder.path()).unwrap()), (MIGRATIONS.len(), Some(7), vec![]));
    }

    #[test]
    fn examining_the_file_does_not_need_the_shared_connection() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        let (other, (sender, examined)) = (store.clone(), std::sync::mpsc::channel());
        let while_locked = store.read(|_| {
            std::thread::spawn(move || sender.send(other.examine()));
            examined.recv_timeout(Duration::from_secs(60))?
        });
        while_locked.unwrap();
    }
}
