//! A folder has another path on each host, so a file in it holds an id for it.

use std::fs::Permissions;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::base::text::file;
use crate::services::board::{BoardError, BoardResult};

const FILE: &str = ".agent-worker-id";

pub fn of(folder: &Path) -> BoardResult<String> {
    let path = folder.join(FILE);
    let read = || file::read_text(&path, 200);
    let name = match read() {
        Err(error) if error.kind() == ErrorKind::NotFound => create(folder).and_then(|()| read()),
        name => name,
    };
    name.map(|name| format!("folder:{}", name.trim())).map_err(|error| {
        let fix = "see that the tracker is mounted, and that the worker may write in it";
        BoardError::Unavailable(format!("cannot use {}: {error}; {fix}", path.display()))
    })
}

/// Of several hosts that try at once, the first wins.
fn create(folder: &Path) -> io::Result<()> {
    let mut new = tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(folder)?;
    writeln!(new, "{}", uuid::Uuid::new_v4())?;
    new.as_file().sync_all()?;
    match new.persist_noclobber(folder.join(FILE)) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}
