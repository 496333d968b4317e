//! Saves a workspace's work as plain files, so that the workspace can be removed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::files::{self, Listing};
use super::ignores;
use super::made::{Made, Maker};
use super::record::{self, Progress, Record};
use super::survey::survey;
use super::work_list::{FILES, WorkList};
use crate::base::blocking;
use crate::base::process::Vars;
use crate::base::text::file;
use crate::model::{Saved, Workspace};

impl Workspace {
    /// Writes each tree's work into `target`, and a patch of all into `sum`. It fails, with the reason, if
    /// removing the workspace would then lose anything. That holds for as long as `listing` is current.
    pub async fn save(&mut self, listing: &Listing, vars: &Vars, target: &Path, sum: &Path) -> Result<()> {
        let folder = self.folder.clone();
        let made = Arc::new(blocking::try_run(move || Made::load(&folder)).await?);
        self.check_outside_trees(listing, &made)?;
        let mut present = Vec::new();
        for (index, tree) in self.trees.iter().enumerate() {
            ensure!(tree.branch.is_some(), "{} has `isolation: none`", tree.repo);
            if tree.path.symlink_metadata().is_err() {
                continue;
            }
            let folder = record::folder(&self.folder, tree);
            let record = Record::load(&folder).filter(|record| record.progress != Progress::Creating);
            let record = record.with_context(|| format!("{} is not a complete worktree", tree.repo))?;
            let git = tree.git(vars);
            let branch = format!("refs/heads/{}", tree.branch.as_deref().unwrap_or_default());
            let tip = git.commits(&[&branch, "HEAD"]).await?.into_iter().flatten().next();
            let tip = tip.with_context(|| format!("{} has no commit", tree.repo))?;
            let work =
                survey(tree, &git, &record, &folder, &tip, made.clone()).await.context(tree.repo.clone())?;
            present.push((index, tip, work, folder));
        }
        file::create_private_dir(target)?;
        for (index, tip, work, record_folder) in present {
            let tree = &mut self.trees[index];
            let (from, to) = (tree.path.clone(), target.join(format!("{}.work", tree.repo)));
            tree.saved = Some(Saved { tip, folder: Some(to.clone()), since_tip: None, since_base: None });
            blocking::try_run(move || store(&work, &from, &record_folder, &to)).await??;
        }
        self.changes(vars, sum).await?;
        let written = [sum, target, target.parent().unwrap_or(target)].map(Path::to_path_buf);
        blocking::try_run(move || written.iter().try_for_each(|path| Ok(File::open(path)?.sync_all()?)))
            .await?
    }

    fn check_outside_trees(&self, listing: &Listing, made: &Made) -> Result<()> {
        self.check_attachments()?;
        for entry in fs::read_dir(&self.folder)? {
            let name = PathBuf::from(entry?.file_name());
            let path = self.folder.join(&name);
            if self.trees.iter().any(|tree| tree.path == path && !path.is_symlink()) {
                continue;
            }
            for (below, stamp) in files::below(listing, &name) {
                let file = PathBuf::from_iter(name.iter().chain(below));
                if !made.has(&file, stamp, Maker::Setup) && !made.has(&file, stamp, Maker::Check) {
                    bail!("{} is in no repository", path.display());
                }
            }
        }
        Ok(())
    }

    /// Removes large files from the folders of `earlier` saves, where this one has them too. It blocks.
    pub fn drop_earlier_copies(&self, earlier: &[PathBuf]) -> Result<()> {
        for folder in self.trees.iter().filter_map(|tree| tree.saved.as_ref()?.folder.as_ref()) {
            let twins = earlier.iter().filter_map(|saved| Some(saved.join(folder.file_name()?)));
            let twins: Vec<_> = twins.filter(|twin| twin != folder).collect();
            for (path, _) in
                files::list(&folder.join(FILES))?.iter().filter(|(_, stamp)| stamp.size > files::LARGE)
            {
                let copies = twins.iter().map(|twin| twin.join(FILES).join(path));
                copies
                    .filter(|copy| files::same(copy, &folder.join(FILES).join(path)))
                    .try_for_each(fs::remove_file)?;
            }
        }
        Ok(())
    }
}

/// `target` is replaced only by a complete copy.
fn store(work: &WorkList, tree: &Path, record_folder: &Path, target: &Path) -> Result<()> {
    let draft = target.with_extension("draft");
    let _ = fs::remove_dir_all(&draft);
    let written = fill(work, tree, record_folder, &draft);
    if written.is_err() {
        let _ = fs::remove_dir_all(&draft);
        return written;
    }
    let _ = fs::remove_dir_all(target);
    fs::rename(&draft, target).with_context(|| format!("cannot write {}", target.display()))
}

fn fill(work: &WorkList, tree: &Path, record_folder: &Path, draft: &Path) -> Result<()> {
    file::create_private_dir(draft)?;
    for item in work.0.iter().filter(|item| !item.is_deleted) {
        let (from, to) = (tree.join(&item.path), draft.join(FILES).join(&item.path));
        fs::create_dir_all(to.parent().unwrap_or(draft))
            .and_then(|()| files::copy(&from, &to))
            .with_context(|| format!("cannot save {}", from.display()))?;
    }
    // Rules that cannot be read are stored as none, so that today's do not take their place.
    fs::write(draft.join(ignores::FILE), fs::read(record_folder.join(ignores::FILE)).unwrap_or_default())?;
    work.save(draft)?;
    Ok(files::sync(draft)?)
}
