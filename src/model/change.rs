//! One file that a task changed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::text::cut;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub kind: ChangeKind,
    /// Lines; `None` for a binary file.
    pub added: Option<u64>,
    pub removed: Option<u64>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = cut::line(&self.path, 200);
        match (self.kind, self.added.zip(self.removed)) {
            (ChangeKind::Deleted, _) => write!(f, "{path} (deleted)"),
            (ChangeKind::Added, Some((added, _))) => write!(f, "{path} (new, +{added})"),
            (ChangeKind::Added, None) => write!(f, "{path} (new, binary)"),
            (ChangeKind::Modified, Some((0, 0))) => write!(f, "{path} (mode)"),
            (ChangeKind::Modified, Some((added, removed))) => write!(f, "{path} (+{added} -{removed})"),
            (ChangeKind::Modified, None) => write!(f, "{path} (binary)"),
        }
    }
}
