//! The entries of git's trees and indexes, with paths as bytes, since a file's name need not be text.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::git::Git;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub mode: String,
    pub id: String,
}

pub type Entries = BTreeMap<PathBuf, Entry>;

impl Entry {
    pub fn new(mode: &str, id: &str) -> Entry {
        Entry { mode: mode.into(), id: id.into() }
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }

    pub fn is_regular_file(&self) -> bool {
        self.mode.starts_with("100")
    }
}

/// The fields of output that was asked for with `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_inclusive(|byte| *byte == 0).map(|field| field.strip_suffix(b"\0").unwrap_or(field))
}

pub fn path(field: &[u8]) -> PathBuf {
    OsStr::from_bytes(field).into()
}

/// Input for `-z --stdin`, with `prefix` before each path.
pub fn input(prefix: &str, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    paths
        .into_iter()
        .flat_map(|path| [prefix.as_bytes(), path.as_ref().as_os_str().as_bytes(), b"\0"].concat())
        .collect()
}

/// Each path with the words before its tab.
pub fn rows(output: &[u8]) -> impl Iterator<Item = (PathBuf, Vec<&str>)> {
    fields(output).filter_map(|row| {
        let (words, name) = row.split_at(row.iter().position(|byte| *byte == b'\t')?);
        Some((path(&name[1..]), str::from_utf8(words).ok()?.split(' ').collect()))
    })
}

impl Git {
    pub async fn entries(&self, commit: &str) -> Result<Entries> {
        let listed = self.bytes(&["ls-tree", "-r", "-z", commit], &[]).await?;
        Ok(rows(&listed)
            .filter_map(|(path, words)| Some((path, Entry::new(words.first()?, words.get(2)?))))
            .collect())
    }

    pub async fn paths(&self, args: &[&str], input: &[u8]) -> Result<Vec<PathBuf>> {
        Ok(fields(&self.bytes(args, input).await?).map(path).collect())
    }

    /// Puts entries in the index, whether or not their blobs exist. A mode of zero removes one.
    pub async fn stage(&self, entries: &Entries) -> Result<()> {
        if !entries.is_empty() {
            let rows = entries
                .iter()
                .flat_map(|(path, Entry { mode, id })| input(&format!("{mode} {id}\t"), [path]));
            self.bytes(&["update-index", "-z", "--index-info"], &Vec::from_iter(rows)).await?;
        }
        Ok(())
    }
}
