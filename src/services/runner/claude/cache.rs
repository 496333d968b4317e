//! The logs that the CLI keeps for each working directory, and never removes.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::process::Vars;
use crate::config::paths;

/// Removes only the logs of MCP connections. Transcripts are elsewhere, and stay.
pub fn forget(cwd: &Path, vars: &Vars) {
    let home = || Some(Path::new(vars.get("HOME")?).join(".cache"));
    let Some(cache) = vars.get("XDG_CACHE_HOME").map(PathBuf::from).or_else(home) else { return };
    let name = paths::text(&paths::real(cwd)).replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let folder = cache.join("claude-cli-nodejs").join(name);
    for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with("mcp-logs-") {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    let _ = fs::remove_dir(folder);
}
