//! Removes a workspace in two steps: a rename, which is atomic, and the slow deletion.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::git::{self, GitDirs};
use crate::base::text::file;
use crate::config::paths;
use crate::model::Workspace;

/// No task's folder starts with a dot.
const BIN: &str = ".removing";

impl Workspace {
    /// Branches stay. `empty_bin` of the folder's parent frees the space.
    pub fn move_to_bin(&self) -> Result<()> {
        if self.folder.symlink_metadata().is_err() {
            return Ok(());
        }
        let worktrees = self.trees.iter().filter(|tree| tree.branch.is_some());
        let registrations: Vec<_> = worktrees.filter_map(|tree| registration(&tree.path)).collect();
        let bin = self.folder.with_file_name(BIN);
        file::create_private_dir(&bin)
            .and_then(|()| fs::rename(&self.folder, bin.join(uuid::Uuid::new_v4().to_string())))
            .with_context(|| format!("cannot remove {}", self.folder.display()))?;
        registrations.iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
        Ok(())
    }
}

/// Only one that leads back here, since after a fresh clone the link may name another task's.
fn registration(tree: &Path) -> Option<PathBuf> {
    let GitDirs { own, common } = GitDirs::of(tree)?;
    let target = paths::real(&own.join(git::first_line(&own.join("gitdir"))?));
    (own != common && target == paths::real(tree).join(".git")).then_some(own)
}

/// `parent` is a folder of workspaces.
pub fn empty_bin(parent: &Path) -> Result<()> {
    let bin = parent.join(BIN);
    if !bin.exists() || fs::remove_dir_all(&bin).is_ok() {
        return Ok(());
    }
    make_writable(&bin);
    fs::remove_dir_all(&bin).with_context(|| format!("cannot remove {}", bin.display()))
}

/// Some build tools leave read-only folders.
fn make_writable(folder: &Path) {
    if folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        let _ = fs::set_permissions(folder, fs::Permissions::from_mode(0o700));
        fs::read_dir(folder).into_iter().flatten().flatten().for_each(|entry| make_writable(&entry.path()));
    }
}
