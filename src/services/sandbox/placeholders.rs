//! While a command runs, Claude Code's sandbox puts an empty file or folder at each absent path that it protects.
//! A kill leaves them, and the one named `config.lock` stops git in the operator's checkout.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::base::process::linux;
use crate::base::text::file;
use crate::config::{FILE_LIMIT, paths};

/// In a run's live folder. Its time is when the session started.
const RECORD: &str = "placeholder-folders.json";
/// Placeholders that are not read-only files, each before the folder that holds it.
const IN_WORKING_FOLDER: [&str; 2] = [".claude/.cc-writes", ".claude"];
const IN_GIT_FOLDER: [&str; 8] = [
    "config.worktree",
    "glab-cli",
    "NOTES_MERGE_WORKTREE",
    "info/.claude-sandbox-noreplace",
    "lfs/.claude-sandbox-noreplace",
    "lfs/tmp/.claude-sandbox-noreplace",
    "objects/info/.claude-sandbox-noreplace",
    "objects/info/commit-graphs/.claude-sandbox-noreplace",
];

/// Notes the working folders and shared git folders of a session that is about to start.
pub fn watch(live: &Path, working: &[PathBuf], git: &[PathBuf]) -> std::io::Result<()> {
    let texts =
        [working, git].map(|list| Vec::from_iter(list.iter().map(|path| paths::text(&paths::real(path)))));
    fs::write(live.join(RECORD), serde_json::to_vec(&texts)?)
}

/// Removes those made since `watch`, unless another session's command still uses them. The run has no process left.
pub fn remove(live: &Path) {
    let record = live.join(RECORD);
    let since = record.metadata().and_then(|file| file.modified());
    let folders = file::read_bytes(&record, FILE_LIMIT).ok();
    let folders = folders.and_then(|bytes| serde_json::from_slice::<[Vec<PathBuf>; 2]>(&bytes).ok());
    let (Ok(since), Some([working, shared])) = (since, folders) else { return };

    let mut found = Vec::new();
    for folder in &working {
        let hidden = paths::entries(folder)
            .filter(|path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")));
        found.extend(
            hidden.chain(paths::entries(&folder.join(".claude"))).filter(|path| is_read_only_file(path)),
        );
        found.extend(IN_WORKING_FOLDER.map(|name| folder.join(name)));
    }
    for folder in
        shared.iter().flat_map(|shared| paths::entries(&shared.join("worktrees")).chain([shared.clone()]))
    {
        found.extend(paths::entries(&folder).filter(|path| is_read_only_file(path)));
        found.extend(IN_GIT_FOLDER.map(|name| folder.join(name)));
    }
    found.retain(|path| is_new_and_empty(path, since) && paths::real(path) == *path);
    // Only the sandbox of Linux makes placeholders.
    if found.is_empty() || !cfg!(target_os = "linux") {
        return;
    }
    let in_use = linux::mount_points();
    for path in found.iter().filter(|path| !in_use.contains(*path)) {
        // A folder that holds anything stays.
        let _ = if path.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) };
    }
}

fn is_read_only_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o222 == 0)
}

fn is_new_and_empty(path: &Path, since: SystemTime) -> bool {
    path.symlink_metadata().is_ok_and(|file| {
        (file.is_dir() || file.len() == 0)
            && file.created().or(file.modified()).is_ok_and(|made| made > since)
    })
}
