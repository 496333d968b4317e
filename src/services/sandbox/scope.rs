//! The paths and hosts that a confined command reaches, the same for a session's shell and for `check`.

use std::path::{Path, PathBuf};

use crate::base::process::Vars;
use crate::config::sandbox::Sandbox;
use crate::config::{Org, paths};

/// In the home folder. None of them is where its tool keeps a login.
const TOOLCHAINS: &str = ".cargo/bin .rustup .nvm .volta .fnm .nodenv .bun/bin .deno/bin .pyenv .rbenv .asdf \
    .tool-versions .sdkman .nix-profile .local/bin .local/lib .local/pipx .local/share/pipx .local/share/uv/python \
    .local/share/uv/tools .local/share/mise .local/share/fnm .local/share/pnpm .local/share/virtualenvs \
    .cache/pypoetry/virtualenvs .cache/node/corepack .cache/ms-playwright miniconda3 miniforge3 go/bin sdk \
    .config/git/ignore";
/// In the home folder, and writable, since a package manager fails on a cache that it cannot write.
const CACHES: &str = ".npm/_cacache .cache/pip .cache/uv .cache/yarn .yarn/berry/cache .local/share/pnpm/store \
    .cargo/registry .cargo/git go/pkg .cache/go-build .m2/repository .gradle/caches";

/// What is in no list can be read and not written. Of two paths, the deeper one decides.
#[derive(Clone, Debug)]
pub struct Scope {
    pub hidden: Vec<PathBuf>,
    /// Visible although a folder above is hidden.
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Read-only although a folder above is writable.
    pub protected: Vec<PathBuf>,
    pub domains: Vec<String>,
}

impl Scope {
    /// Without the workspace, which the caller adds.
    pub fn new(sandbox: &Sandbox, org: &Org, vars: &Vars) -> Scope {
        let home = paths::home();
        let in_home = |names: &str| Vec::from_iter(names.split_whitespace().map(|name| home.join(name)));
        let hidden: Vec<_> = org.hidden.iter().chain([&home]).map(|path| paths::real(path)).collect();
        let is_harmless = |folder: &PathBuf| {
            let real = paths::real(folder);
            folder.is_absolute()
                && !hidden.iter().any(|hidden| hidden.starts_with(&real))
                && !org.hidden.iter().any(|hidden| real.starts_with(paths::real(hidden)))
        };
        let programs = std::env::split_paths(vars.get("PATH").unwrap_or_default());
        let certificates = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"];
        let certificates = certificates.iter().filter_map(|name| vars.get(name)).map(PathBuf::from);
        let usual = in_home(TOOLCHAINS).into_iter().chain(programs).chain(certificates).filter(is_harmless);
        let existing = |path: &PathBuf| path.exists();
        let read =
            usual.chain([org.layer.join("skills")]).chain(sandbox.read.clone()).filter(existing).collect();
        let write = in_home(CACHES).into_iter().chain(sandbox.write.clone()).filter(existing).collect();
        Scope { hidden, read, write, protected: Vec::new(), domains: sandbox.domains.clone() }
    }

    /// A link is left out: a session may have made it, and it could lead into a hidden folder.
    pub fn protect(&mut self, path: &Path) {
        if path.symlink_metadata().is_ok_and(|file| !file.is_symlink()) {
            self.protected.push(path.to_path_buf());
        }
    }
}
