//! What a workspace holds at one moment, to tell what a command did to it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::git;
use super::record::{self, Record};
use super::snapshot::Snapshot;
use crate::base::process::Vars;
use crate::model::{Tree, Workspace};

/// The mode and hash of each file that git does not ignore, by its path in the list of changes.
pub struct Contents(BTreeMap<String, String>);

impl Contents {
    pub fn differences(&self, other: &Contents) -> BTreeSet<String> {
        let paths = self.0.keys().chain(other.0.keys());
        paths.filter(|path| self.0.get(*path) != other.0.get(*path)).cloned().collect()
    }
}

impl Workspace {
    pub async fn contents(&self, vars: &Vars) -> Result<Contents> {
        let mut files = BTreeMap::new();
        for tree in self.trees.iter().filter(|tree| !tree.retired) {
            let git = tree.git(vars);
            let snapshot = Snapshot::take(git, &record::folder(&self.folder, tree)).await?;
            let listed = snapshot.git.run(&["ls-files", "--stage", "-z"]).await?;
            ensure!(listed.len() < git::OUTPUT_LIMIT, "{} has too many files to list", tree.path.display());
            let prefix = self.prefix(tree);
            let entries = listed.split('\0').filter_map(|entry| entry.split_once('\t'));
            files.extend(entries.map(|(content, path)| (format!("{prefix}{path}"), content.to_string())));
        }
        Ok(Contents(files))
    }

    /// The prefix of a tree's paths in the list of changes.
    pub fn prefix(&self, tree: &Tree) -> String {
        if self.trees.len() > 1 { format!("{}/", tree.repo) } else { String::new() }
    }

    /// What `copy` brought into a tree.
    pub fn copied(&self, tree: &Tree) -> Vec<String> {
        Record::load(&record::folder(&self.folder, tree)).map(|record| record.copied).unwrap_or_default()
    }
}
