//! The checkouts in which a task is done.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    /// `<workspaces_dir>/<org>/<task>`
    pub folder: PathBuf,
    /// Never empty. The first is the working directory.
    pub trees: Vec<Tree>,
    /// Its card was Done, and its folder is gone.
    #[serde(default)]
    pub removed: bool,
    /// Why it stays although its card is Done.
    #[serde(default)]
    pub kept: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    pub repo: String,
    pub checkout: PathBuf,
    pub path: PathBuf,
    /// `None` with `isolation: none`, where `path` is the checkout.
    pub branch: Option<String>,
    /// The card's `base`, which counts instead of `tasks.base`.
    #[serde(default)]
    pub wanted_base: Option<String>,
    /// The name of the ref that the branch started from, once prepared.
    pub base: Option<String>,
    pub base_commit: Option<String>,
    /// The card no longer names this repository. It stays for the sake of the work in it.
    pub retired: bool,
    /// From its removal until it is made again.
    #[serde(default)]
    pub saved: Option<Saved>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    /// The branch's last commit.
    pub tip: String,
    /// Holds the changed files and their list.
    #[serde(default)]
    pub folder: Option<PathBuf>,
    /// The patch that release 0.1.0 saved instead.
    pub since_tip: Option<PathBuf>,
    /// Likewise, for when the branch's commits are gone.
    pub since_base: Option<PathBuf>,
}

impl Workspace {
    pub fn has_worktree(&self) -> bool {
        !self.removed && self.trees.iter().any(|tree| tree.branch.is_some())
    }

    /// Outside every repository, and removed with them.
    pub fn attachments(&self) -> PathBuf {
        self.folder.join(".agent-worker/attachments")
    }
}
