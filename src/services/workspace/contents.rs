//! What a workspace holds at one moment, to tell what a command did to it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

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

    /// Stores the contents for `changed_since_kept`. Those that a crash left in the same claim stay.
    pub async fn keep_contents(&self, claim_id: &str, vars: &Vars) -> Result<()> {
        if self.kept_contents().is_ok_and(|(claim, _)| claim == claim_id) {
            return Ok(());
        }
        let (json, file) =
            (serde_json::to_vec(&(claim_id, self.contents(vars).await?.0))?, self.contents_file());
        fs::write(&file, json).with_context(|| format!("cannot write {}", file.display()))
    }

    pub async fn changed_since_kept(&self, vars: &Vars) -> Result<Vec<String>> {
        let before = Contents(self.kept_contents()?.1);
        let changed = before.differences(&self.contents(vars).await?);
        fs::remove_file(self.contents_file())?;
        Ok(changed.into_iter().collect())
    }

    fn kept_contents(&self) -> Result<(String, BTreeMap<String, String>)> {
        Ok(serde_json::from_slice(&fs::read(self.contents_file())?)?)
    }

    fn contents_file(&self) -> PathBuf {
        self.folder.join(record::OWN_FOLDER).join("contents.json")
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
