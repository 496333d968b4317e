//! The state that the steps of `init` share.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::ask::Asker;
use crate::config::{Config, Org};

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    NewConfig,
    NewOrg,
    /// The configuration has this org already, and stays as it is.
    None,
}

pub struct Setup {
    pub asker: Asker,
    pub change: Change,
    /// The one on disk, or what a new one starts with.
    pub config: Config,
    pub org: Org,
    /// The lines of a new `config.yaml`, apart from `orgs`.
    pub top_lines: Vec<String>,
    /// The lines of the org's entry, after its name and not indented.
    pub org_lines: Vec<String>,
    /// Each after the name of its variable.
    pub unsaved_tokens: Vec<(String, String)>,
}

impl Setup {
    /// Where the org's checkouts go.
    pub fn folder(&self) -> &Path {
        self.org.layer.parent().unwrap_or(&self.config.root)
    }
}

/// Writes a whole file, unless there is one.
pub fn create_file(path: &Path, text: &str) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        outln!("Kept {}", path.display());
        return Ok(());
    }
    let write = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let mut draft =
            tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o644)).tempfile_in(folder)?;
        draft.write_all(text.as_bytes())?;
        draft.persist_noclobber(path).map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    outln!("Wrote {}", path.display());
    Ok(())
}
