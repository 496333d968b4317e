//! The `sandbox` setting, in two layers. Bubblewrap around Codex hides folders and limits writing. Codex's own
//! sandbox, around each command, takes away the login and the network, which Codex itself needs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::files::Folders;
use crate::base::process::{self, Spawn};
use crate::base::sort;
use crate::config::paths;
use crate::config::sandbox::Sandbox;
use crate::services::runner::Launch;
use crate::services::sandbox::{Scope, placeholders, with_network};

/// In a working folder. They name commands that later run outside the sandbox.
const READ_ONLY: [&str; 4] = [".git", ".claude", ".codex", ".mcp.json"];

pub struct Confinement {
    scope: Scope,
    /// `CODEX_HOME`, and the login if a link leads out of it.
    login: Vec<PathBuf>,
    working: Vec<PathBuf>,
    pub has_network: bool,
}

impl Confinement {
    pub fn new(
        launch: &Launch,
        sandbox: &Sandbox,
        folders: &Folders,
        home: &Path,
        has_network: bool,
    ) -> Result<Self> {
        let live = launch.folder.live();
        crate::base::text::file::create_private_dir(&live)
            .and_then(|()| placeholders::watch(&live, &folders.working, &[]))
            .with_context(|| format!("cannot write to {}", live.display()))?;
        let mut scope = Scope::new(sandbox, launch.org, &launch.vars);
        scope.hidden.extend(folders.hidden.clone());
        scope.read.extend(launch.git_folders());
        scope.read.extend([live, process::own_binary(), "/etc/resolv.conf".into()]);
        let working = if launch.settings.read_only { &mut scope.read } else { &mut scope.write };
        working.extend(launch.working_folders());
        folders.protected.iter().for_each(|folder| scope.protect(folder));
        let (home, file) = (paths::real(home), paths::real(&home.join("auth.json")));
        let login =
            Some(file).filter(|file| !file.starts_with(&home)).into_iter().chain([home.clone()]).collect();
        Ok(Confinement { scope, login, working: folders.working.clone(), has_network })
    }

    pub fn wrap(&self, spawn: &Spawn) -> Result<Spawn> {
        let (mut scope, mut spawn) = (self.scope.clone(), spawn.clone());
        for folder in &self.working {
            // Only what exists can be made read-only. Where this fails, the session cannot create it either.
            let _ = std::fs::create_dir(folder.join(".claude"));
            READ_ONLY.iter().for_each(|name| scope.protect(&folder.join(name)));
        }
        let words = || spawn.argv.iter().skip(1);
        let named = words().filter_map(|word| match word.as_str() {
            "codex" => process::find_program(word, Path::new("/"), &spawn.vars),
            _ => Some(PathBuf::from(word)).filter(|path| path.is_absolute() && path.is_file()),
        });
        for program in named.chain([spawn.program()?]) {
            scope.read.extend([installation(&program), program]);
        }
        // Codex inherits no such variable, so only `codex.bin` can set it.
        let certificates = words().filter_map(|word| word.strip_prefix("CODEX_CA_CERTIFICATE="));
        scope
            .read
            .extend(certificates.map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file()));
        scope.hidden.retain(|hidden| !self.login.iter().any(|login| hidden.starts_with(login)));
        scope.write.extend(self.login.clone());
        spawn.vars.set("TMPDIR", self.temporary_folder());
        Ok(with_network(&spawn, &scope)?)
    }

    /// Codex makes no helper programs if its home lies in the temporary folder.
    fn temporary_folder(&self) -> &'static str {
        if self.login.iter().any(|path| path.starts_with("/tmp")) { "/var/tmp" } else { "/tmp" }
    }

    /// A denied path also keeps a command inside when the model asks to run it outside the sandbox.
    pub fn profile(&self) -> Value {
        let writable = self.scope.write.iter().filter(|path| path.exists()).map(|path| paths::real(path));
        let writable = writable.chain([self.temporary_folder().into()]).map(|path| (path, "write"));
        let all = writable.chain(self.login.iter().map(|path| (path.clone(), "deny")));
        let mut files: Map<_, _> =
            sort::collect(all.map(|(path, access)| (paths::text(&path), Value::from(access))));
        files.insert(":root".into(), "read".into());
        json!({"filesystem": files, "network": {"enabled": self.has_network}})
    }
}

/// The folder that holds a program together with the files that it needs.
fn installation(program: &Path) -> PathBuf {
    let real = paths::real(program);
    let packages = real.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let release = || real.ancestors().take(3).find(|folder| folder.join("codex-resources").is_dir());
    packages.or_else(release).unwrap_or(&real).to_path_buf()
}
