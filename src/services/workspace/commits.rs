//! Notices a commit or a push that got past the guard. Only what happens while a session runs counts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::git::{GIT_LIMIT, Git};
use super::reflog::{self, Kind, Reflog};
use crate::base::process::Vars;
use crate::base::sort;
use crate::base::text::file;
use crate::config::FILE_LIMIT;
use crate::model::Workspace;

/// For each worktree, the commits of its branch and of its `HEAD`.
type Tips = BTreeMap<String, Vec<Option<String>>>;

/// Kept in a file, so that it outlives a crash.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Watch {
    claim_id: String,
    /// From a session's start until it has been compared.
    before: Tips,
    /// The length of each reflog at the same moment.
    logs: BTreeMap<PathBuf, u64>,
    found: Vec<String>,
}

impl Watch {
    fn compare(&mut self, now: &Tips, logs: &[Reflog]) {
        let lengths = std::mem::take(&mut self.logs);
        for (repo, before) in std::mem::take(&mut self.before) {
            let mut has_moved = false;
            let pairs = before.iter().zip(now.get(&repo).into_iter().flatten());
            if let Some((old, new)) = pairs.into_iter().find(|(old, new)| old != new) {
                let [old, new] =
                    [old, new].map(|id| id.as_deref().and_then(|id| id.get(..10)).unwrap_or("nothing"));
                self.found.push(format!("While the session ran, {repo} went from commit {old} to {new}."));
                has_moved = true;
            }
            // A watch that an earlier version saved has no lengths.
            for log in logs.iter().filter(|log| log.repo == repo && !lengths.is_empty()) {
                if !(has_moved && log.kind == Kind::Head) {
                    self.found.extend(log.finding_after(lengths.get(&log.path).copied().unwrap_or(0)));
                }
            }
        }
    }
}

impl Workspace {
    /// Call it just before a session starts.
    pub async fn watch_commits(&self, claim_id: &str, vars: &Vars) -> Result<()> {
        let (mut watch, now) = (self.watch(claim_id), self.tips(vars).await?);
        // A run that crashed never got to its comparison.
        let logs = self.reflogs();
        watch.compare(&now, &logs);
        let logs = sort::collect(logs.iter().map(|log| (log.path.clone(), log.length())));
        self.save_watch(&Watch { before: now, logs, ..watch })
    }

    /// A sentence for each time that a worktree moved under a session of this claim.
    pub async fn commits_by_session(&self, claim_id: &str, vars: &Vars) -> Result<Vec<String>> {
        let mut watch = self.watch(claim_id);
        if !watch.before.is_empty() {
            watch.compare(&self.tips(vars).await?, &self.reflogs());
            self.save_watch(&watch)?;
        }
        Ok(watch.found)
    }

    /// A checkout that is worked in directly is left out: its branch is the operator's too.
    async fn tips(&self, vars: &Vars) -> Result<Tips> {
        let mut tips = Tips::new();
        for tree in self.trees.iter().filter(|tree| !tree.retired) {
            let Some(branch) = &tree.branch else { continue };
            let git = Git::new(&tree.path, vars, GIT_LIMIT);
            tips.insert(tree.repo.clone(), git.commits(&[&format!("refs/heads/{branch}"), "HEAD"]).await?);
        }
        Ok(tips)
    }

    fn reflogs(&self) -> Vec<Reflog> {
        let trees = self.trees.iter().filter(|tree| !tree.retired);
        let of_tree =
            trees.filter_map(|tree| Some(reflog::all(&tree.repo, &tree.path, tree.branch.as_ref()?)));
        of_tree.flatten().collect()
    }

    fn watch(&self, claim_id: &str) -> Watch {
        let bytes = file::read_bytes(&self.watch_file(), FILE_LIMIT).unwrap_or_default();
        let known = serde_json::from_slice(&bytes).ok().filter(|watch: &Watch| watch.claim_id == claim_id);
        known.unwrap_or_else(|| Watch { claim_id: claim_id.into(), ..Watch::default() })
    }

    fn save_watch(&self, watch: &Watch) -> Result<()> {
        let path = self.watch_file();
        file::write_atomic(&path, &serde_json::to_vec(watch)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn watch_file(&self) -> PathBuf {
        self.folder.join(".agent-worker/commits.json")
    }
}
