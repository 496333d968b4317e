//! Shows a patch in the pager that git would use.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use tokio::process::Command;

use crate::base::process::{Spawn, Vars};
use crate::ui::cli::runs;

const GIT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);
/// A shell's exit codes for a program that it cannot find or start.
const NOT_STARTED: [i32; 2] = [126, 127];

/// Secrets are masked. Without a pager that starts, the patch is printed.
pub async fn show(patch: &Path) -> Result<()> {
    let mut masked = tempfile::tempfile()?;
    let mut out = BufWriter::new(&masked);
    runs::write_masked(File::open(patch)?, &mut out).and_then(|()| out.flush())?;
    drop(out);
    masked.rewind()?;
    let mut pager = Command::new("sh");
    pager.args(["-c", &chosen().await]).stdin(masked.try_clone()?);
    if std::env::var_os("LESS").is_none() {
        pager.env("LESS", "FRX");
    }
    let status = pager.status().await.context("cannot start the pager")?;
    if status.code().is_some_and(|code| NOT_STARTED.contains(&code)) {
        masked.rewind()?;
        std::io::copy(&mut masked, &mut std::io::stdout())?;
    }
    Ok(())
}

/// Git is asked outside any repository, since a session can write a workspace's settings.
async fn chosen() -> String {
    let git = Spawn::new(&["git", "var", "GIT_PAGER"], Path::new("/"), &Vars::of_process());
    let named = git.output(GIT_TIMEOUT, 4096).await.ok().filter(|output| output.succeeded());
    named.map_or("less".into(), |output| output.stdout.trim().into())
}
