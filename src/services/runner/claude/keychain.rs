//! Claude Code's login in the macOS Keychain.

use std::path::Path;
use std::time::Duration;

use crate::base::process::{Spawn, Vars, is_portable};
use crate::base::text::words;

const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Asks only whether the item exists, which reads no secret and opens no dialog.
pub(super) async fn has_login(vars: &Vars) -> bool {
    if !is_portable() {
        return false;
    }
    let suffix = vars.get("CLAUDE_CONFIG_DIR").map(|folder| format!("-{}", words::digest(folder, 8)));
    let item = format!("Claude Code-credentials{}", suffix.unwrap_or_default());
    let mut few = vars.clone();
    few.0.retain(|name, _| ["PATH", "HOME", "USER"].contains(&name.as_str()));
    let find = Spawn::new(&["security", "find-generic-password", "-s", &item], Path::new("/"), &few);
    find.output(TIME_LIMIT, 1024).await.is_ok_and(|output| output.succeeded())
}
