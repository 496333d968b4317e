//! What is old and is no work: runs' streams and logs, sent writes, closed requests.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::base::clock::Time;
use crate::store::folder::{RunFolder, StateFolder};
use crate::store::{Store, rows, space};

/// Returns the bytes of the files that it removed. The runs' rows stay, since they are the ledger.
pub fn expire(store: &Store, state_dir: &Path, before: Time) -> Result<u64> {
    store.write(|db| {
        // A claim may still ask what became of its writes.
        let sent =
            "DELETE FROM outbox WHERE fate IN ('landed', 'dropped') AND unixepoch(doc ->> 'queued_at', 'subsec') * 1000 < ?
                    AND (org, lane) NOT IN (SELECT org, id FROM tasks WHERE claimed)";
        let closed = "DELETE FROM requests WHERE NOT open AND unixepoch(doc ->> 'closed_at', 'subsec') * 1000 < ?";
        [sent, closed].iter().try_for_each(|sql| rows::execute(db, sql, [before.timestamp_millis()]).map(drop))
    })?;
    let old = "SELECT json_quote(id) FROM runs WHERE outcome IS NOT NULL AND started_at < ?
               AND (org, subject) NOT IN (SELECT org, id FROM tasks WHERE claimed)";
    let old: Vec<String> = store.read(|db| rows::all(db, old, [before.timestamp_millis()]))?;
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
