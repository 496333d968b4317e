//! Free space, and the reserve that lets a result be stored on a full disk.

use std::fs::{self, File};
use std::path::Path;

use rustix::fs::{FallocateFlags, fallocate, statvfs};

use super::folder::StateFolder;
use crate::config::paths;

const RESERVE: u64 = 8 << 20;
/// With less than this free, a write might not fit.
const NEARLY_FULL: u64 = 2 << 20;

/// The file system's id and its free bytes. The folder need not exist yet.
pub fn free(folder: &Path) -> Option<(u64, u64)> {
    let disk = folder.ancestors().find_map(|folder| statvfs(folder).ok())?;
    // Some network file systems report no size at all.
    (disk.f_blocks > 0).then(|| (disk.f_fsid, disk.f_bavail.saturating_mul(disk.f_frsize)))
}

/// Does nothing while space is short, or on a file system that cannot set space aside.
pub fn keep_reserve(state_dir: &Path) {
    let path = StateFolder(state_dir).reserve();
    let is_whole = path.metadata().is_ok_and(|file| file.len() == RESERVE);
    if !is_whole && free(state_dir).is_some_and(|(_, free)| free > 2 * RESERVE) {
        let _ = File::create(&path).map(|file| fallocate(file, FallocateFlags::empty(), 0, RESERVE));
    }
}

pub(super) fn make_room(state_dir: &Path) {
    if free(state_dir).is_some_and(|(_, free)| free < NEARLY_FULL) {
        give_up_reserve(state_dir);
    }
}

pub(super) fn give_up_reserve(state_dir: &Path) {
    if fs::remove_file(StateFolder(state_dir).reserve()).is_ok() {
        tracing::warn!("the disk of {} is full; its reserve now holds the results", state_dir.display());
    }
}

/// The bytes in a file or under a folder. Links are not followed.
pub fn size(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => paths::entries(path).map(|entry| size(&entry)).sum(),
        found => found.map_or(0, |found| found.len()),
    }
}
