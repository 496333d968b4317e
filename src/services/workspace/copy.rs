//! Brings untracked files, such as `.env`, from the checkout into a worktree.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;

use super::files;
use super::record::Record;
use crate::base::blocking;
use crate::config::paths;
use crate::model::Tree;

pub async fn bring_all(
    tree: &Tree,
    wanted: &[String],
    record: &mut Record,
    folder: &Path,
    notes: &mut Vec<String>,
) -> Result<()> {
    let mut names = Vec::new();
    for name in wanted {
        if tree.checkout.join(name).exists() {
            names.extend(missing(tree, Path::new(name)));
        } else {
            notes.push(format!(
                "`{name}` was not copied, because {} has no such file",
                tree.checkout.display()
            ));
        }
    }
    names.sort();
    names.dedup_by(|later, earlier| later.starts_with(earlier));
    if names.is_empty() {
        return Ok(());
    }
    // Stored first: after a crash, a secret that arrived unlisted would reach the patch.
    record.copied.extend(names.iter().map(|name| paths::text(name)));
    record.copied.sort();
    record.copied.dedup();
    record.save(folder)?;
    let (tree, folder) = (tree.clone(), folder.to_path_buf());
    let failures = blocking::try_run(move || {
        let failures = names.iter().filter_map(|name| Some((name, bring(&tree, name, &folder).err()?)));
        failures
            .map(|(name, error)| format!("`{}` was not copied: {error}", name.display()))
            .collect::<Vec<_>>()
    });
    notes.extend(failures.await?);
    Ok(())
}

/// What of `wanted` the worktree lacks. A folder that both have is compared file by file.
fn missing(tree: &Tree, wanted: &Path) -> Vec<PathBuf> {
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
fn bring(tree: &Tree, name: &Path, staging: &Path) -> io::Result<()> {
    let target = tree.path.join(name);
    if !paths::real(&target).starts_with(paths::real(&tree.path)) {
        return Err(io::Error::other("a link leads it out of the workspace"));
    }
    let stage = tempfile::tempdir_in(staging)?;
    let staged = stage.path().join("copy");
    files::copy(&tree.checkout.join(name).canonicalize()?, &staged)?;
    fs::create_dir_all(target.parent().unwrap_or(&tree.path))?;
    fs::rename(staged, target)
}
