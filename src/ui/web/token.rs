//! The dashboard's secret, which lives in the state folder.

use std::path::Path;

use anyhow::{Context, Result};
use uuid::Uuid;

use crate::base::text::file;
use crate::config::Config;
use crate::store::folder::StateFolder;

const SHORTEST: usize = 32;

fn read(state_dir: &Path) -> Option<String> {
    let token = file::read_text(&StateFolder(state_dir).dashboard_token(), 1024).ok()?.trim().to_string();
    (token.len() >= SHORTEST && token.chars().all(|c| c.is_ascii_alphanumeric())).then_some(token)
}

/// Reads the token, or writes a new one if the file is missing or invalid.
pub(super) fn ensure(state_dir: &Path) -> Result<String> {
    if let Some(token) = read(state_dir) {
        return Ok(token);
    }
    let (path, token) = (StateFolder(state_dir).dashboard_token(), Uuid::new_v4().simple().to_string());
    file::write_atomic(&path, token.as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(token)
}

/// The link that signs a browser in. A run gets none, since it could approve its own calls with it.
pub fn link(config: &Config) -> Option<String> {
    let dashboard = config.dashboard.as_ref()?;
    if std::env::var_os(crate::base::process::descendants::RUN_VARIABLE).is_some() {
        return None;
    }
    Some(format!("{}?token={}", dashboard.url(), read(&config.state_dir)?))
}
