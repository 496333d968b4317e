//! Which files of a workspace came from the checkout, `setup` or `check`, and are unchanged since.

use std::collections::HashSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::file_clock::{self, FileTime};
use super::files::{self, Listing, Stamp};
use super::index::Entries;
use super::record::OWN_FOLDER;
use crate::base::blocking;
use crate::base::text::file;
use crate::model::Workspace;

#[derive(Clone, Copy, Debug)]
pub enum Maker<'a> {
    /// With the id of the blob.
    Checkout(&'a str),
    Setup,
    Check,
}

type Mark = [u8; 16];

/// A hash of each such file's path, stamp and maker.
pub struct Made {
    file: PathBuf,
    marks: HashSet<Mark>,
}

impl Made {
    /// If it cannot be read, nothing counts as made, and more is saved.
    pub fn load(workspace: &Path) -> Made {
        let file = workspace.join(OWN_FOLDER).join("made");
        let marks = fs::read(&file).unwrap_or_default().as_chunks().0.iter().copied().collect();
        Made { file, marks }
    }

    /// `path` starts at the workspace.
    pub fn has(&self, path: &Path, stamp: &Stamp, maker: Maker) -> bool {
        self.marks.contains(&mark(path, stamp, maker))
    }

    /// Returns a time that is later than any of the marked stamps, so that the next write changes its file's stamp.
    fn add(mut self, marks: Vec<Mark>) -> Result<Option<FileTime>> {
        let Some(folder) = self.file.parent().filter(|_| !marks.is_empty()) else { return Ok(None) };
        self.marks.extend(marks);
        file_clock::next_tick(folder)
            .and_then(|tick| {
                file::write_atomic(&self.file, Vec::from_iter(self.marks).as_flattened()).map(|()| Some(tick))
            })
            .with_context(|| format!("cannot write {}", self.file.display()))
    }
}

fn mark(path: &Path, stamp: &Stamp, maker: Maker) -> Mark {
    let Stamp { inode, size, modified, changed } = stamp;
    let maker = match maker {
        Maker::Checkout(blob) => blob,
        Maker::Setup => "setup",
        Maker::Check => "check",
    };
    let facts = format!("\0{maker} {inode} {size} {} {} {} {}", modified.0, modified.1, changed.0, changed.1);
    let hash = Sha256::new().chain_update(path.as_os_str().as_bytes()).chain_update(facts).finalize();
    std::array::from_fn(|index| hash[index])
}

/// Notes the files of a worktree that was just checked out. Returns the time from which changes are not the checkout's.
pub async fn note_checkout(tree: &Path, entries: Entries) -> Result<Option<FileTime>> {
    let (Some(workspace), Some(name)) = (tree.parent(), tree.file_name()) else { return Ok(None) };
    let (workspace, name) = (workspace.to_path_buf(), PathBuf::from(name));
    blocking::try_run(move || {
        let listing = files::list(&workspace.join(&name))?;
        let marks = listing.iter().filter_map(|(path, stamp)| {
            Some(mark(&name.join(path), stamp, Maker::Checkout(&entries.get(path)?.id)))
        });
        Made::load(&workspace).add(marks.collect())
    })
    .await?
}

impl Workspace {
    pub async fn listing(&self) -> Result<Listing> {
        let folder = self.folder.clone();
        blocking::try_run(move || files::list(&folder)).await?
    }

    /// Runs `command`, and notes the files that it made. A file that it only changed or moved is still work.
    pub async fn noting_files<T>(&self, maker: Maker<'static>, command: impl Future<Output = T>) -> T {
        let before = self.listing().await;
        let result = command.await;
        let folder = self.folder.clone();
        let noted = blocking::try_run(move || note_new(&folder, before?, maker)).await;
        if let Err(error) = noted.unwrap_or_else(|error| Err(error.into())) {
            tracing::warn!("the files that a command made will count as work: {error:#}");
        }
        result
    }
}

fn note_new(workspace: &Path, mut work: Listing, maker: Maker) -> Result<()> {
    let made = Made::load(workspace);
    work.retain(|path, stamp| !made.has(path, stamp, Maker::Setup) && !made.has(path, stamp, Maker::Check));
    let identity = |stamp: &Stamp| (stamp.inode, stamp.size, stamp.modified);
    let moved: HashSet<_> = work.values().map(identity).collect();
    let mut new = files::list(workspace)?;
    new.retain(|path, stamp| {
        !work.contains_key(path) && !moved.contains(&identity(stamp)) && !made.has(path, stamp, Maker::Setup)
    });
    made.add(new.iter().map(|(path, stamp)| mark(path, stamp, maker)).collect()).map(drop)
}
