//! The settings of Claude Code's built-in sandbox, and what the session is told about it.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::reach::READABLE;
use crate::config::paths;
use crate::config::sandbox::Sandbox;
use crate::services::runner::Launch;
use crate::services::sandbox::Scope;

/// In a shared git folder, which the CLI makes writable: what holds the operator's branches and history.
const HISTORY: [&str; 4] = ["refs", "packed-refs", "reftable", "objects/pack"];
/// There too: the state of the operator's own working tree.
const CHECKOUT_STATE: [&str; 2] = ["HEAD", "index"];

impl Launch<'_> {
    pub(super) fn sandbox_settings(&self) -> Value {
        // The git guard lies in the denied state folder, which a sandbox hides even if the repository turned it on.
        let guard = self.folder.live().join("git");
        let Some(sandbox) = &self.settings.sandbox else {
            return json!({"filesystem": {"allowRead": texts(&[guard])}});
        };
        let mut scope = Scope::new(sandbox, self.org, &self.vars);
        let git_folders = self.git_folders();
        scope.read.extend([self.working_folders(), git_folders.clone(), vec![guard]].concat());
        scope.read.extend(scope.write.clone());
        // A job has no git guard, and may commit in its own checkout.
        for folder in git_folders.iter().filter(|_| self.vars.get("AGENT_WORKER_CHECKOUT").is_some()) {
            let is_shared =
                !self.working_folders().iter().any(|working| folder.starts_with(paths::real(working)));
            let state = CHECKOUT_STATE.iter().filter(|_| is_shared);
            HISTORY.iter().chain(state).for_each(|name| scope.protect(&folder.join(name)));
        }
        self.protected_folders().iter().for_each(|folder| scope.protect(folder));
        json!({
            "enabled": true,
            "failIfUnavailable": true,
            "allowUnsandboxedCommands": false,
            "network": {"allowedDomains": scope.domains},
            "filesystem": {
                "denyRead": texts(&scope.hidden),
                "allowRead": texts(&scope.read),
                "allowWrite": texts(&scope.write),
                "denyWrite": texts(&scope.protected),
            },
        })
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
        let checkouts = self
            .org
            .folders
            .iter()
            .flat_map(|folder| std::fs::read_dir(folder).into_iter().flatten().flatten());
        let git_folders = checkouts.map(|checkout| checkout.path().join(".git")).filter(|git| git.is_dir());
        let trusted = config.jobs_dir.iter().chain(&config.agents_dir).chain([&self.org.layer]).cloned();
        let is_wanted = |folder: &PathBuf| {
            [&cwd, &cwd.join(".git")].contains(&folder)
                || sandbox.write.iter().any(|path| folder.starts_with(paths::real(path)))
        };
        let all = trusted.chain(git_folders).map(|folder| paths::real(&folder));
        all.filter(|folder| folder.starts_with(&cwd) && !is_wanted(folder)).collect()
    }
}

/// For the system prompt.
pub(super) fn explanation(sandbox: &Sandbox) -> String {
    let network = match &sandbox.domains[..] {
        [] => "It has no network".to_string(),
        domains => format!("Its network reaches only {}", domains.join(", ")),
    };
    format!(
        "You may run any Bash command. Each runs in a sandbox that you cannot leave: it writes in the working \
         directories and $TMPDIR, and the home folder is hidden but for toolchains and caches. {network}. \
         Start a server and its client in one command. While a command runs, empty placeholders such as .bashrc \
         and .gitmodules show in `git status`: ignore them, and do not use `git add -A`."
    )
}

fn texts(list: &[PathBuf]) -> Vec<String> {
    list.iter().map(|path| paths::text(path)).collect()
}
