//! Has git find the renames in a patch, and the difference between two patches of one task.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::index::{self, FileDiff, Index, Kind};
use super::section::{self, Section};
use crate::base::process::Vars;
use crate::model::Workspace;
use crate::services::workspace::scratch::{Original, Scratch};

/// With more bytes of added and deleted files than this, renames are not looked for.
const RENAME_LIMIT: u64 = 64 << 20;

/// Replaces each deleted and added pair that git takes for a rename. The patch holds both files whole.
pub async fn find_renames(
    files: &mut Vec<FileDiff>,
    workspace: Option<&Workspace>,
    vars: &Vars,
) -> Result<()> {
    let [deleted, added] = [Kind::Deleted, Kind::Added]
        .map(|kind| Vec::from_iter(files.iter().filter(|file| file.kind == kind && !file.is_submodule())));
    let size: u64 = deleted.iter().chain(&added).map(|file| file.size()).sum();
    if deleted.is_empty() || added.is_empty() || size > RENAME_LIMIT {
        return Ok(());
    }
    let scratch = Scratch::new(workspace, vars).await?;
    let old = scratch.apply(&[], patch_of(&deleted), true).await?;
    let new = scratch.apply(&[], patch_of(&added), false).await?;
    let renames = index::read(&Section::whole(scratch.compare(&old, &new, true).await?)?)?.files;
    let replaced: HashSet<_> =
        renames.iter().flat_map(|file| file.renamed_from.iter().chain([&file.path])).collect();
    files.retain(|file| !replaced.contains(&file.path));
    files.extend(renames);
    Ok(())
}

/// What `now` changes beyond `before`, and whether changes of the base are among it.
pub async fn between(
    before: &[FileDiff],
    now: &[FileDiff],
    workspace: Option<&Workspace>,
    vars: &Vars,
) -> Result<(Index, bool)> {
    let (old, new) = (not_in(before, now), not_in(now, before));
    // Git cannot apply these, so they are shown as the task has them now.
    let (as_they_are, new): (Vec<_>, Vec<_>) = new.into_iter().partition(|file| !can_apply(file));
    let old = Vec::from_iter(old.into_iter().filter(|file| can_apply(file)));
    let scratch = Scratch::new(workspace, vars).await?;
    let start = originals(&old, &new);
    let new_tree = scratch.apply(&start, patch_of(&new), false).await?;
    // The earlier work is put on today's base, so that a base that has moved adds nothing to the result.
    let (old_tree, shows_base) = match scratch.apply(&start, patch_of(&old), false).await {
        Ok(tree) => (tree, false),
        Err(_) => (scratch.apply(&originals(&new, &old), patch_of(&old), false).await?, true),
    };
    let mut index = index::read(&Section::whole(scratch.compare(&old_tree, &new_tree, false).await?)?)?;
    index.files.extend(as_they_are.into_iter().cloned());
    Ok((index, shows_base))
}

fn can_apply(file: &FileDiff) -> bool {
    !file.is_too_large && !file.is_submodule()
}

/// The files whose change `others` does not have. Of a file that is too large, nothing is known.
fn not_in<'a>(files: &'a [FileDiff], others: &[FileDiff]) -> Vec<&'a FileDiff> {
    let others: HashMap<_, _> = others.iter().map(|file| (&file.path, (&file.old, &file.new))).collect();
    files
        .iter()
        .filter(|file| file.is_too_large || others.get(&file.path) != Some(&(&file.old, &file.new)))
        .collect()
}

/// What two patches start from. Where they disagree, `preferred` counts.
fn originals<'a>(others: &[&'a FileDiff], preferred: &[&'a FileDiff]) -> Vec<Original<'a>> {
    let mut found = HashMap::new();
    for file in others.iter().chain(preferred) {
        // A change of mode alone names no content. Any will do, unless the other patch names it.
        let id = if file.old.id.is_empty() {
            found.get(&file.path).map_or("", |known: &Original| known.id)
        } else {
            &file.old.id
        };
        match file.kind {
            Kind::Added => found.remove(&file.path),
            _ => found.insert(&file.path, Original { path: &file.path, mode: &file.old.mode, id }),
        };
    }
    found.into_values().collect()
}

fn patch_of(files: &[&FileDiff]) -> section::Joined {
    section::join(files.iter().map(|file| file.section.clone()))
}
