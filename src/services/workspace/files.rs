//! The files of a folder as they are on disk, whatever git thinks of them. All of it blocks.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::file_clock::{self, FileTime};
use super::record::OWN_FOLDER;

/// A larger file is kept out of patches, since git would read it into memory.
pub const LARGE: u64 = 10 << 20;

/// It changes with every write: no program can set a file's change time back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    pub modified: FileTime,
    pub changed: FileTime,
}

/// Files and links, by their path below the listed folder.
pub type Listing = BTreeMap<PathBuf, Stamp>;

/// Links are not followed. Pipes and sockets hold no bytes, and are left out.
pub fn list(root: &Path) -> Result<Listing> {
    let (mut listing, mut folders) = (Listing::new(), Vec::from_iter(root.exists().then(PathBuf::new)));
    while let Some(folder) = folders.pop() {
        let cannot_read = || format!("cannot read {}", root.join(&folder).display());
        for entry in fs::read_dir(root.join(&folder)).with_context(cannot_read)? {
            let entry = entry.with_context(cannot_read)?;
            let (path, found) = (folder.join(entry.file_name()), entry.metadata().with_context(cannot_read)?);
            if found.is_dir() && path != Path::new(OWN_FOLDER) {
                folders.push(path);
            } else if found.is_file() || found.is_symlink() {
                listing.insert(path, stamp(&found));
            }
        }
    }
    Ok(listing)
}

fn stamp(found: &Metadata) -> Stamp {
    Stamp {
        inode: found.ino(),
        size: found.len(),
        modified: file_clock::modified(found),
        changed: file_clock::changed(found),
    }
}

/// The part of a listing that lies in `folder`, by its paths from there.
pub fn below<'a>(listing: &'a Listing, folder: &'a Path) -> impl Iterator<Item = (&'a Path, &'a Stamp)> {
    listing
        .range(folder.to_path_buf()..)
        .map_while(move |(path, stamp)| Some((path.strip_prefix(folder).ok()?, stamp)))
}

pub fn is_large(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() > LARGE)
}

/// In kind, mode and bytes. What cannot be read is not the same.
pub fn same(one: &Path, other: &Path) -> bool {
    compare(one, other).unwrap_or(false)
}

fn compare(one: &Path, other: &Path) -> io::Result<bool> {
    let (first, second) = (one.symlink_metadata()?, other.symlink_metadata()?);
    if (first.mode(), first.len()) != (second.mode(), second.len()) {
        return Ok(false);
    }
    if first.is_symlink() {
        return Ok(one.read_link()?.as_os_str() == other.read_link()?.as_os_str());
    }
    let (mut first, mut second) = (BufReader::new(File::open(one)?), BufReader::new(File::open(other)?));
    loop {
        let (ours, theirs) = (first.fill_buf()?, second.fill_buf()?);
        let length = ours.len().min(theirs.len());
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        first.consume(length);
        second.consume(length);
    }
}

/// Links stay links. Sockets and pipes are left out.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let found = from.symlink_metadata()?;
    if found.is_symlink() {
        std::os::unix::fs::symlink(from.read_link()?, to)?;
    } else if found.is_file() {
        fs::copy(from, to)?;
    } else if found.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            copy(&entry.path(), &to.join(entry.file_name()))?;
        }
    }
    Ok(())
}

/// Waits until a file, or a folder and all in it, is on the disk.
pub fn sync(path: &Path) -> io::Result<()> {
    let found = path.symlink_metadata()?;
    if found.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| sync(&entry?.path()))?;
    }
    if found.is_symlink() { Ok(()) } else { File::open(path)?.sync_all() }
}
