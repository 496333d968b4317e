//! Confines a command that runs what a session wrote: `check`, or `setup` in a workspace that was used.

use std::io;

use super::git::GitDirs;
use crate::base::process::Spawn;
use crate::config::Org;
use crate::model::Workspace;
use crate::services::sandbox::{Confined, Scope};

impl Workspace {
    /// Gives `spawn` the reach of a session's shell in this workspace. With no `sandbox` set, it stays as it is.
    pub fn confine(&self, org: &Org, spawn: &Spawn) -> io::Result<Confined> {
        let trees = || self.trees.iter().filter(|tree| !tree.retired);
        let settings = org.session_in(trees().map(|tree| tree.repo.as_str()));
        let Some(sandbox) = &settings.sandbox else { return Ok(Confined::unconfined(spawn.clone())) };
        let mut scope = Scope::new(sandbox, org, &spawn.vars);
        scope.write.extend(settings.add_dirs);
        for tree in trees() {
            scope.write.push(tree.path.clone());
            scope.read.extend(GitDirs::of(&tree.checkout).map(|dirs| dirs.common));
            // Git and Claude Code run what these name, outside the sandbox. Only what exists can be protected.
            let _ = std::fs::create_dir(tree.path.join(".claude"));
            [".git", ".claude"].iter().for_each(|name| scope.protect(&tree.path.join(name)));
        }
        Confined::new(spawn, &scope)
    }

    /// Whether a session may have written any of its files. Ask before it is prepared.
    pub(super) fn was_used(&self) -> bool {
        self.trees.iter().any(|tree| tree.base.is_some() || tree.saved.is_some() || tree.branch.is_none())
    }
}
