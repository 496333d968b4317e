//! Tells a sandbox in `claude.bin` which paths a session needs, and which it must not see. One path a line.

use std::path::PathBuf;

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
}
