//! Deletes old streams and logs of runs, sent writes, closed requests and Telegram messages. Patches stay.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::base::clock::Time;
use crate::store::folder::{RunFolder, StateFolder};
use crate::store::{Store, outbox, requests, runs, space, telegram, telegram_updates};

/// Returns the bytes of the files that it removed. The runs' rows stay, since they are the ledger.
pub fn expire(store: &Store, state_dir: &Path, before: Time) -> Result<u64> {
    store.write(|db| {
        [outbox::delete_sent, requests::delete_closed, telegram::delete_old, telegram_updates::delete_old]
            .iter()
            .try_for_each(|delete| delete(db, before))
    })?;
    let old = store.read(|db| runs::ended_before(db, before))?;
    Ok(old.iter().map(|id| clear(&StateFolder(state_dir).run(id))).sum())
}

fn clear(folder: &RunFolder) -> u64 {
    let mut freed = 0;
    for path in fs::read_dir(&folder.0).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let size = space::size(&path);
        let is_work = path == folder.saved() || (path == folder.patch() && size > 0);
        if !is_work && fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).is_ok() {
            freed += size;
        }
    }
    let _ = fs::remove_dir(&folder.0);
    freed
}
