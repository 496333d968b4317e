//! The stored list of a worktree's work. Beside it, `files/` has a plain copy of each file that it names.

use std::fs::File;
use std::io::BufReader;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::index::{self, Entry};
use crate::base::text::file;

pub const FILES: &str = "files";
const LIST: &str = "work.json";
const ENCODED: &AsciiSet = &CONTROLS.add(b'%');

/// Deletions come first, since a file may take the place of a folder.
#[derive(Default, Serialize, Deserialize)]
pub struct WorkList(pub Vec<Item>);

#[derive(Serialize, Deserialize)]
pub struct Item {
    #[serde(serialize_with = "encode", deserialize_with = "decode")]
    pub path: PathBuf,
    pub is_deleted: bool,
    /// The branch's last commit has this change too.
    pub is_committed: bool,
    pub at_start: Option<Entry>,
    pub at_tip: Option<Entry>,
}

impl WorkList {
    pub fn load(folder: &Path) -> Result<WorkList> {
        let path = folder.join(LIST);
        let list = File::open(&path).and_then(|file| Ok(serde_json::from_reader(BufReader::new(file))?));
        list.with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let path = folder.join(LIST);
        file::write_atomic(&path, &serde_json::to_vec(self)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

fn encode<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&percent_encode(path.as_os_str().as_bytes(), ENCODED))
}

fn decode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    Ok(index::path(&Vec::from_iter(percent_decode_str(&String::deserialize(deserializer)?))))
}
