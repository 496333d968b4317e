//! Puts saved work back into a worktree that was just checked out.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Result, ensure};

use super::files;
use super::git::Git;
use super::ignores;
use super::index::{Entries, Entry};
use super::work_list::{FILES, Item, WorkList};
use crate::base::blocking;
use crate::base::text::cut;
use crate::config::paths;
use crate::model::Saved;

impl Saved {
    /// The files that need no checkout, since `restore` brings them. Git LFS may have pruned their content.
    pub(super) async fn replaces(&self, head: &Entries) -> HashSet<PathBuf> {
        let items = self.list().await.unwrap_or_default().0.into_iter();
        items
            .filter(|item| {
                !item.is_deleted
                    && item.at_tip != item.at_start
                    && item.at_tip.as_ref() == head.get(&item.path)
            })
            .map(|item| item.path)
            .collect()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.folder.as_ref().is_some_and(|folder| folder.join(FILES).join(name).symlink_metadata().is_ok())
    }

    async fn list(&self) -> Result<WorkList> {
        let Some(folder) = self.folder.clone() else { return Ok(WorkList::default()) };
        blocking::try_run(move || WorkList::load(&folder)).await?
    }

    /// Returns a note for the report if some of the work is not back. The saved copy stays either way.
    pub(super) async fn restore(
        &self,
        git: &Git,
        head: &Entries,
        has_commits: bool,
        record_folder: &Path,
    ) -> Option<String> {
        let patch = if has_commits { &self.since_tip } else { &self.since_base };
        let (place, result) = match &self.folder {
            Some(folder) => {
                (folder.join(FILES), self.put_back(folder, git, head, has_commits, record_folder).await)
            }
            None => (patch.clone()?, apply(git, patch.as_ref()?).await),
        };
        Some(format!(
            "the task's earlier work in {} could not be put back: {:#}",
            place.display(),
            result.err()?
        ))
    }

    async fn put_back(
        &self,
        folder: &Path,
        git: &Git,
        head: &Entries,
        has_commits: bool,
        record_folder: &Path,
    ) -> Result<()> {
        let list = self.list().await?;
        list.save(record_folder)?;
        fs::copy(folder.join(ignores::FILE), record_folder.join(ignores::FILE))?;
        let mut failures = Vec::new();
        for item in list.0 {
            let (before, now) =
                (if has_commits { &item.at_tip } else { &item.at_start }, head.get(&item.path));
            let (saved, tree) = (folder.join(FILES).join(&item.path), git.folder.clone());
            let path = item.path.clone();
            let result = if before.as_ref() == now {
                blocking::try_run(move || put(&item, &saved, &tree)).await?.map_err(anyhow::Error::from)
            } else if item.is_committed && (has_commits || item.at_tip.as_ref() == now)
                || item.is_deleted && now.is_none()
            {
                Ok(())
            } else {
                merge(git, &path, before.as_ref(), &saved, record_folder).await
            };
            failures.extend(result.err().map(|error| format!("`{}`: {error:#}", path.display())));
        }
        ensure!(failures.is_empty(), "{}", cut::line(&failures.join("; "), 1000));
        Ok(())
    }
}

/// Runs `setup`, and then puts back what it overwrote of the work that came from the `saved` folder.
pub async fn keeping_restored<T>(
    tree: &Path,
    saved: Option<&Path>,
    setup: impl Future<Output = T>,
) -> Result<T> {
    let Some(folder) = saved.map(Path::to_path_buf) else { return Ok(setup.await) };
    let (tree, copies) = (tree.to_path_buf(), folder.join(FILES));
    let is_intact = {
        let (tree, copies) = (tree.clone(), copies.clone());
        move |item: &Item| files::same(&copies.join(&item.path), &tree.join(&item.path))
    };
    let was_intact = is_intact.clone();
    let intact = blocking::try_run(move || {
        Vec::from_iter(WorkList::load(&folder).unwrap_or_default().0.into_iter().filter(was_intact))
    })
    .await?;
    let result = setup.await;
    blocking::try_run(move || {
        intact
            .iter()
            .filter(|item| !is_intact(item))
            .try_for_each(|item| put(item, &copies.join(&item.path), &tree))
    })
    .await??;
    Ok(result)
}

fn put(item: &Item, saved: &Path, tree: &Path) -> io::Result<()> {
    let target = tree.join(&item.path);
    let parent = target.parent().unwrap_or(tree);
    if paths::real(parent) != paths::real(tree).join(item.path.parent().unwrap_or(Path::new(""))) {
        return if item.is_deleted { Ok(()) } else { Err(io::Error::other("its folder is now a link")) };
    }
    if item.is_deleted {
        if target.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            fs::remove_file(&target)?;
            let _ = parent.ancestors().take_while(|folder| *folder != tree).try_for_each(fs::remove_dir);
        }
        return Ok(());
    }
    saved.symlink_metadata()?;
    fs::create_dir_all(parent)?;
    // First, so that nothing is written through a link.
    let _ = fs::remove_file(&target);
    files::copy(saved, &target)
}

/// For a file that the branch has changed since. It is left as the branch has it, unless both changes fit.
async fn merge(git: &Git, path: &Path, before: Option<&Entry>, saved: &Path, scratch: &Path) -> Result<()> {
    const CLASH: &str = "the branch has changed it since";
    let sides = [git.folder.join(path), saved.to_path_buf()];
    let [ours, theirs] = sides.clone();
    if blocking::try_run(move || files::same(&ours, &theirs)).await? {
        return Ok(());
    }
    let can_merge = |side: &PathBuf| side.is_file() && !side.is_symlink() && !files::is_large(side);
    let Some(before) = before.filter(|_| sides.iter().all(can_merge)) else { anyhow::bail!(CLASH) };
    let base = tempfile::NamedTempFile::new_in(scratch)?;
    let as_path = format!("--path={}", path.display());
    fs::write(&base, git.bytes(&["cat-file", "--filters", &as_path, &before.id], &[]).await?)?;
    let [ours, base, theirs] = [&sides[0], base.path(), saved].map(paths::text);
    let (output, merged) = git.exchange(&["merge-file", "--stdout", &ours, &base, &theirs], &[]).await?;
    ensure!(output.succeeded(), CLASH);
    Ok(fs::write(&sides[0], merged)?)
}

/// Release 0.1.0 saved work as patches.
async fn apply(git: &Git, patch: &Path) -> Result<()> {
    if patch.metadata().is_ok_and(|patch| patch.len() == 0) {
        return Ok(());
    }
    let patch = paths::text(patch);
    let Err(error) = git.run(&["apply", "--whitespace=nowarn", &patch]).await else { return Ok(()) };
    git.run(&["apply", "--reverse", "--check", &patch]).await.map(drop).map_err(|_| error)
}
