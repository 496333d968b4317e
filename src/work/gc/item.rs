//! One line of what `gc` did or found.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::model::Task;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Freed,
    /// Files of a Done card, which `--discard` removes.
    Discardable,
    /// Files of a card that is not Done.
    Open,
}

#[derive(Clone, Debug, Serialize)]
pub struct Item {
    pub state: State,
    /// `workspace`, `patches` or `run_files`
    pub kind: &'static str,
    pub org: Option<String>,
    pub task_id: Option<String>,
    pub title: Option<String>,
    pub path: PathBuf,
    pub bytes: u64,
    pub reason: Option<String>,
    /// Its card is Done, and its work is in no branch.
    pub not_merged: bool,
}

impl Item {
    pub(super) fn new(
        state: State,
        kind: &'static str,
        task: Option<&Task>,
        path: &Path,
        bytes: u64,
    ) -> Item {
        Item {
            state,
            kind,
            org: task.map(|task| task.org.clone()),
            task_id: task.map(|task| task.id.clone()),
            title: task.map(|task| task.title.clone()),
            path: path.to_path_buf(),
            bytes,
            reason: None,
            not_merged: false,
        }
    }
}
