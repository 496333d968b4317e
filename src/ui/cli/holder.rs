//! `holder`: tells the start and stop scripts which process holds the state folder.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::base::process::socket;
use crate::config::Config;
use crate::store::folder::StateFolder;
use crate::store::holder::is_locked;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Prints `STATE PID FOLDER`. The state is `free`, `locked` or `listening`, and an unknown pid is `-`.
pub async fn run(config_file: &Path) -> Result<()> {
    let state_dir = Config::state_dir_in(config_file)?;
    let (state, pid) = find(&state_dir).await?;
    let pid = pid.filter(|pid| *pid > 0).map_or("-".into(), |pid| pid.to_string());
    let _ = writeln!(std::io::stdout(), "{state} {pid} {}", state_dir.display());
    Ok(())
}

async fn find(state_dir: &Path) -> Result<(&'static str, Option<i64>)> {
    let folder = StateFolder(state_dir);
    let connection = tokio::time::timeout(CONNECT_TIMEOUT, socket::connect(&folder.control_socket())).await;
    // Prefer the socket's peer pid: the pid file may have been edited, or written in another container.
    if let Ok(Ok(stream)) = connection {
        return Ok(("listening", stream.peer_cred()?.pid().map(i64::from)));
    }
    let Some(pid) = folder.recorded_pid() else { return Ok(("free", None)) };
    Ok(if is_locked(state_dir)? { ("locked", Some(pid.into())) } else { ("free", None) })
}
