//! How far a tree's preparation got, kept beside it so that it outlives a crash.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::file_clock::FileTime;
use crate::base::text::file;
use crate::model::Tree;

/// In a workspace, beside its trees.
pub const OWN_FOLDER: &str = ".agent-worker";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Progress {
    /// The files may be incomplete, and no session has seen them.
    #[default]
    Creating,
    Created,
    SetUp,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub progress: Progress,
    /// It differs from the planned name if that clashed with another branch.
    pub branch: Option<String>,
    pub base: Option<String>,
    /// What changes are measured against: the base commit, or a snapshot with `isolation: none`.
    pub start: String,
    /// What `copy` brought, which no patch may show.
    pub copied: Vec<String>,
    /// The folder of saved work that was put back.
    pub restored: Option<PathBuf>,
    /// The git settings that make the repository's filters work in this worktree.
    #[serde(default)]
    pub filters: BTreeMap<String, String>,
    /// The blockers' work that `start` holds.
    #[serde(default)]
    pub layers: Vec<Layer>,
    /// Files that an update left with a conflict.
    #[serde(default)]
    pub conflicts: Vec<String>,
    /// Set while a merge of the base is open, since someone may abort it.
    pub start_before_merge: Option<String>,
    /// The tree that the last update put in the index.
    pub staged: Option<String>,
    /// As in `Position`.
    pub pushed: Option<String>,
    /// Set while the files change.
    pub moving_to: Option<Position>,
    #[serde(default)]
    pub news: News,
    /// The worktree was made again without all of its earlier work, and the session has not been told.
    #[serde(default)]
    pub has_lost_work: bool,
    /// When the checkout was complete, by the clock of its files.
    pub checked_out_at: Option<FileTime>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    pub head: String,
    /// The base commit, or a snapshot of it with the `layers`.
    pub start: String,
    /// The tree of the working files, without what `copy` brought.
    pub files: String,
    pub base: Option<String>,
    pub layers: Vec<Layer>,
    /// The base commit that the files hold and the branch does not yet.
    pub merge_head: Option<String>,
    /// The head of its branch on the remote, as last pushed or taken in.
    pub pushed: Option<String>,
    /// Files that a merge left with a conflict.
    pub conflicts: Vec<String>,
}

/// A blocker's work that the base lacks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layer {
    pub task_id: String,
    pub title: String,
    pub branch: String,
    pub files: String,
}

/// What an update did, for one claim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct News {
    pub claim_id: String,
    /// Each is a note for the report, and what else the session needs to know.
    pub items: Vec<(String, String)>,
    /// Files with a conflict that markers cannot show, each with a hash of what the update left.
    pub unmarked: Vec<(String, String)>,
}

impl News {
    pub fn add(&mut self, note: String, detail: String) {
        if self.items.iter().all(|(other, _)| *other != note) {
            self.items.push((note, detail));
        }
    }
}

/// The worker's own folder for one tree.
pub fn folder(workspace: &Path, tree: &Tree) -> PathBuf {
    workspace
        .join(OWN_FOLDER)
        .join(if tree.branch.is_some() { "worktree" } else { "in-place" })
        .join(&tree.repo)
}

impl Record {
    pub fn load(folder: &Path) -> Option<Record> {
        serde_json::from_slice(&file::read_bytes(&folder.join("record.json"), 16 << 20).ok()?).ok()
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let bytes = serde_json::to_vec(self)?;
        file::create_private_dir(folder)
            .and_then(|()| file::write_atomic(&folder.join("record.json"), &bytes))
            .with_context(|| format!("cannot write in {}", folder.display()))
    }
}
