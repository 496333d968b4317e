//! The folders and the branch that a task gets.

use std::path::{Path, PathBuf};

use super::Workplace;
use super::git::{self, GIT_LIMIT, Git, GitDirs};
use super::record::{self, Record};
use crate::base::process::Vars;
use crate::base::text::words;
use crate::config::task_settings::Isolation;
use crate::config::{Org, paths};
use crate::model::{Proposal, Tree, Workspace};

impl Workspace {
    /// The trees follow the card's order. Those of `earlier` keep their folder and branch.
    pub fn plan(
        workspaces_dir: &Path,
        org: &Org,
        task_id: &str,
        title: &str,
        workplaces: &[Workplace],
        earlier: Option<&Workspace>,
    ) -> Workspace {
        let fresh = || workspaces_dir.join(&org.name).join(folder_name(task_id));
        let folder = earlier.map_or_else(fresh, |earlier| earlier.folder.clone());
        let old = earlier.map_or(&[][..], |earlier| &earlier.trees);
        let branch = old.iter().find_map(|tree| tree.branch.clone());
        let branch = branch.unwrap_or_else(|| branch_name(&org.name, task_id, Proposal::plain_title(title)));
        let tree = |Workplace { name, checkout }: &Workplace| {
            let before = old.iter().find(|tree| tree.repo == *name);
            let wants_worktree = org.tasks_in(name).isolation == Isolation::Worktree;
            // A worktree that was prepared may hold work; otherwise a changed setting applies.
            let kept = before.filter(|tree| tree.branch.is_some() && (wants_worktree || tree.base.is_some()));
            let tree = match kept {
                Some(tree) => tree.clone(),
                None if wants_worktree => {
                    Tree { path: folder.join(name), branch: Some(branch.clone()), ..Tree::default() }
                }
                None => Tree { path: checkout.clone(), ..Tree::default() },
            };
            Tree { repo: name.clone(), checkout: checkout.clone(), retired: false, ..tree }
        };
        let mut trees: Vec<_> = workplaces.iter().map(tree).collect();
        if trees.is_empty() {
            return Workspace { folder, trees: old.to_vec(), removed: false, kept: None };
        }
        let unnamed = old.iter().filter(|tree| !workplaces.iter().any(|place| place.name == tree.repo));
        trees.extend(
            unnamed.filter(|tree| tree.branch.is_some()).map(|tree| Tree { retired: true, ..tree.clone() }),
        );
        Workspace { folder, trees, removed: false, kept: None }
    }

    /// Sets the first tree's base, unless its branch has been made.
    pub fn start_from(&mut self, base: Option<String>) {
        let Some(tree) = self.trees.first_mut() else { return };
        let record = Record::load(&record::folder(&self.folder, tree));
        if tree.base.is_none() && record.is_none_or(|record| record.base.is_none()) {
            tree.wanted_base = base;
        }
    }
}

impl Tree {
    /// The card's base, else the operator's. `None` is the remote's default branch.
    pub(super) fn base_setting<'a>(&'a self, org: &'a Org) -> Option<&'a str> {
        self.wanted_base.as_deref().or(org.tasks_in(&self.repo).base.as_deref())
    }

    /// Where a worktree's history is kept, outside the worktree.
    pub fn shared_git_folder(&self) -> Option<PathBuf> {
        self.branch.as_ref().and_then(|_| GitDirs::of(&self.checkout)).map(|dirs| dirs.common)
    }

    /// Git in this tree.
    pub(super) fn git(&self, vars: &Vars) -> Git {
        let mut git = Git::new(&self.path, vars, GIT_LIMIT);
        self.export_filters(&mut git.vars);
        git
    }

    pub(super) fn export_filters(&self, vars: &mut Vars) {
        let workspace = self.path.parent().filter(|_| self.branch.is_some());
        let record = workspace.and_then(|workspace| Record::load(&record::folder(workspace, self)));
        record
            .iter()
            .flat_map(|record| &record.filters)
            .for_each(|(key, value)| git::add_setting(vars, key, value));
    }

    pub fn export(&self, vars: &mut Vars) {
        self.export_filters(vars);

        vars.set("AGENT_WORKER_WORKSPACE", paths::text(&self.path));
        vars.set("AGENT_WORKER_CHECKOUT", paths::text(&self.checkout));
        for (name, value) in [("AGENT_WORKER_BRANCH", &self.branch), ("AGENT_WORKER_BASE", &self.base)] {
            match value {
                Some(value) => vars.set(name, value),
                None => drop(vars.0.remove(name)),
            }
        }
    }
}

/// A slug never holds `_`, so an id that had to be changed cannot meet one that did not.
fn folder_name(task_id: &str) -> String {
    let slug = words::slug(task_id, 64);
    if slug == task_id && !slug.is_empty() { slug } else { format!("{slug}_{}", words::digest(task_id, 12)) }
}

/// Ids can share their last characters, so the tail ends in a hash of the whole id.
fn branch_name(org: &str, task_id: &str, title: &str) -> String {
    let title = Some(words::slug(title, 40)).filter(|slug| !slug.is_empty()).unwrap_or_else(|| "task".into());
    let id = words::slug(task_id, 300);
    let word = id.rsplit('-').next().unwrap_or_default();
    let tail = &word[word.len().saturating_sub(8)..];
    let hash = words::digest(&format!("{org}/{task_id}"), 6);
    if title.ends_with(tail) {
        format!("agent/{title}-{hash}")
    } else {
        format!("agent/{title}-{tail}-{hash}")
    }
}
