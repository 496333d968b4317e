//! Brings untracked files, such as `.env`, from the checkout into a worktree.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::config::paths;
use crate::model::Tree;

/// What of `wanted` the worktree lacks. A folder that both have is compared file by file.
pub fn missing(tree: &Tree, wanted: &Path) -> Vec<PathBuf> {
    let wanted: PathBuf = wanted.components().filter(|part| part.as_os_str() != ".").collect();
    match tree.path.join(&wanted).symlink_metadata() {
        Err(_) => vec![wanted],
        Ok(found) if found.is_dir() => {
            let entries = fs::read_dir(tree.checkout.join(&wanted)).into_iter().flatten().flatten();
            entries.flat_map(|entry| missing(tree, &wanted.join(entry.file_name()))).collect()
        }
        Ok(_) => Vec::new(),
    }
}

/// All or nothing: the copy is made in `staging` and then moved.
pub fn bring(tree: &Tree, name: &Path, staging: &Path) -> io::Result<()> {
    let target = tree.path.join(name);
    if !paths::real(&target).starts_with(paths::real(&tree.path)) {
        return Err(io::Error::other("a link leads it out of the workspace"));
    }
    let stage = tempfile::tempdir_in(staging)?;
    let staged = stage.path().join("copy");
    copy_all(&tree.checkout.join(name).canonicalize()?, &staged)?;
    fs::create_dir_all(target.parent().unwrap_or(&tree.path))?;
    fs::rename(staged, target)
}

/// Links stay links. Sockets and pipes are left out.
fn copy_all(from: &Path, to: &Path) -> io::Result<()> {
    let found = from.symlink_metadata()?;
    if found.is_symlink() {
        std::os::unix::fs::symlink(from.read_link()?, to)?;
    } else if found.is_file() {
        fs::copy(from, to)?;
    } else if found.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            copy_all(&entry.path(), &to.join(entry.file_name()))?;
        }
    }
    Ok(())
}
