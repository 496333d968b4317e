//! The settings of Claude Code's built-in sandbox, and what the session is told about it.

use std::path::PathBuf;

use serde_json::{Value, json};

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
