//! What a task's work stands on: a commit of the base, and the work of its blockers that is not in it.

use anyhow::Result;

use super::base_branch::BaseBranch;
use super::record::Layer;
use super::task_branch::{TaskBranch, snapshot_ref};
use crate::base::text::cut;
use crate::model::{Task, Workspace};

pub struct Foundation {
    pub name: String,
    pub commit: String,
    /// `commit`, or a snapshot that adds the `layers` to it.
    pub start: String,
    pub layers: Vec<Layer>,
    /// The blockers whose work is in neither, each with a sentence that says why.
    pub missing: Vec<(String, String)>,
}

impl TaskBranch {
    /// As `foundation_on`, with the accepted work that is not pushed yet.
    pub async fn foundation(&self, base: &BaseBranch, blockers: &[Task]) -> Result<Foundation> {
        let mut found = Foundation::bare(base, &base.commit);
        if let Some(accepted) = base.unpushed(true).await?.first()
            && let Some(common) = self.git.merge_base(&base.commit, accepted).await?
        {
            if common == base.commit {
                found = Foundation::bare(base, accepted);
            } else {
                let layer =
                    Layer { title: "the accepted work that is not pushed".into(), ..Layer::default() };
                self.add_layer(&mut found, layer, &common, accepted).await?;
            }
        }
        self.add_blockers(found, blockers).await
    }

    /// Each blocker comes after its own blockers.
    pub async fn foundation_on(
        &self,
        base: &BaseBranch,
        commit: &str,
        blockers: &[Task],
    ) -> Result<Foundation> {
        self.add_blockers(Foundation::bare(base, commit), blockers).await
    }

    async fn add_blockers(&self, mut found: Foundation, blockers: &[Task]) -> Result<Foundation> {
        for blocker in blockers {
            let Some(workspace) = &blocker.workspace else { continue };
            let tree = workspace.trees.iter().find(|tree| tree.repo == self.tree.repo && tree.base.is_some());
            let Some((tree, branch)) = tree.and_then(|tree| Some((tree, tree.branch.clone()?))) else {
                continue;
            };
            let title = format!("the work of \"{}\"", cut::line(&blocker.title, 80));
            let work = if !workspace.removed && tree.path.is_dir() {
                let _lock = workspace.lock().await?;
                let position = TaskBranch::open(workspace, tree, &self.git.vars).await?.position().await?;
                Some((position.start, position.files))
            } else {
                self.kept_work(&branch).await?
            };
            let missing_before = found.missing.len();
            match work {
                Some((start, files)) => {
                    let layer = Layer { task_id: blocker.id.clone(), title, branch, files: files.clone() };
                    self.add_layer(&mut found, layer, &start, &files).await?
                }
                None => found.missing.push((
                    blocker.id.clone(),
                    format!("It starts from {} without {title}, unless that is merged: it was discarded, or no snapshot of it was kept.", found.name),
                )),
            }
            if blocker.is_merged {
                found.missing.truncate(missing_before);
            }
        }
        Ok(found)
    }

    async fn kept_work(&self, branch: &str) -> Result<Option<(String, String)>> {
        let name = snapshot_ref(branch);
        let Some(start) = self.git.commit_of(&format!("{name}^")).await? else { return Ok(None) };
        Ok(Some((start, self.git.files_of(&name).await?)))
    }

    async fn add_layer(&self, found: &mut Foundation, layer: Layer, from: &str, work: &str) -> Result<()> {
        if self.git.has_landed(&found.start, from, work).await? {
            return Ok(());
        }
        let merged = self.git.merge(from, work, &found.start).await?;
        if let Some(path) = merged.conflicts.first() {
            let why = format!(
                "It starts from {} without {}, which no longer applies: `{path}` conflicts.",
                found.name, layer.title
            );
            found.missing.push((layer.task_id, why));
        } else {
            found.start = self.git.snapshot(&merged.files, &[&found.commit]).await?;
            found.layers.push(layer);
        }
        Ok(())
    }
}

impl Foundation {
    pub fn bare(base: &BaseBranch, commit: &str) -> Foundation {
        let (name, commit) = (base.name.clone(), commit.to_string());
        Foundation { name, start: commit.clone(), commit, layers: Vec::new(), missing: Vec::new() }
    }
}

impl Workspace {
    /// The ids of the blockers whose work it stands on.
    pub fn stacked_on(&self) -> Vec<String> {
        let layers = self.records().flat_map(|(_, record)| record.layers);
        layers.map(|layer| layer.task_id).filter(|id| !id.is_empty()).collect()
    }
}
