//! The paths that a session needs, and those that it must not see. A wrapper in `claude.bin` gets them one a line.

use std::path::{Path, PathBuf};

use crate::base::process::{self, Vars};
use crate::config::paths;
use crate::services::runner::Launch;

pub const WRITABLE: &str = "AGENT_WORKER_WRITABLE";
pub const READABLE: &str = "AGENT_WORKER_READABLE";
const HIDDEN: &str = "AGENT_WORKER_HIDDEN";

/// A path with a line break is left out, since its halves would name other paths.
pub fn add(vars: &mut Vars, name: &str, more: impl IntoIterator<Item = PathBuf>) {
    let mut lines: Vec<_> = vars.get(name).unwrap_or_default().lines().map(String::from).collect();
    for path in more.into_iter().map(|path| paths::text(&path)) {
        if !path.contains('\n') && !lines.contains(&path) {
            lines.push(path);
        }
    }
    vars.set(name, lines.join("\n"));
}

impl Launch<'_> {
    pub(super) fn export_sandbox_paths(&self, vars: &mut Vars) {
        let (config, cwd) = (self.config, paths::real(&self.cwd));
        let needed = [self.folder.live(), process::own_binary(), self.org.layer.join("skills")];
        // These name commands that run outside the sandbox, and a job's folder may hold them.
        let trusted = config.jobs_dir.iter().chain(&config.agents_dir).chain([&self.org.layer]);
        let trusted = trusted.filter(|folder| paths::real(folder).starts_with(&cwd));
        add(vars, WRITABLE, [self.cwd.clone()]);
        add(vars, READABLE, needed.iter().chain(&self.settings.add_dirs).chain(trusted).cloned());
        add(vars, HIDDEN, self.org.hidden.clone());
    }

    pub(super) fn working_folders(&self) -> Vec<PathBuf> {
        [std::slice::from_ref(&self.cwd), &self.settings.add_dirs].concat()
    }

    /// Those that a task's worktrees share with their checkouts, and those of checkouts that are worked in.
    pub(super) fn git_folders(&self) -> Vec<PathBuf> {
        let shared = self.vars.get(READABLE).unwrap_or_default().lines().map(PathBuf::from);
        let above = self.cwd.ancestors().take_while(|folder| folder.starts_with(&self.config.root));
        let own =
            above.map(Path::to_path_buf).chain(self.working_folders()).map(|folder| folder.join(".git"));
        shared
            .chain(own.filter(|git| !git.is_symlink()))
            .filter(|git| git.is_dir())
            .map(|git| paths::real(&git))
            .collect()
    }

    /// Folders in a sandboxed job's `cwd` that name commands which run outside the sandbox, unless `write` lists them.
    pub(super) fn protected_folders(&self) -> Vec<PathBuf> {
        let Some(sandbox) = &self.settings.sandbox else { return Vec::new() };
        let (config, cwd) = (self.config, paths::real(&self.cwd));
        let checkouts = self.org.folders.iter().flat_map(|folder| paths::entries(folder));
        let git_folders = checkouts.map(|checkout| checkout.join(".git")).filter(|git| git.is_dir());
        let trusted = config.jobs_dir.iter().chain(&config.agents_dir).chain([&self.org.layer]).cloned();
        let is_wanted = |folder: &PathBuf| {
            [&cwd, &cwd.join(".git")].contains(&folder)
                || sandbox.write.iter().any(|path| folder.starts_with(paths::real(path)))
        };
        let all = trusted.chain(git_folders).map(|folder| paths::real(&folder));
        all.filter(|folder| folder.starts_with(&cwd) && !is_wanted(folder)).collect()
    }
}
