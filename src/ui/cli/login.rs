//! `login`: signs a runner in, for the worker alone.

use anyhow::{Context, Result, bail};
use clap::Subcommand;

use crate::base::text::file;
use crate::config::Config;
use crate::daemon::control;
use crate::ops::steering::refuse_sessions;
use crate::services::runner::codex;

#[derive(Subcommand)]
pub enum Runner {
    /// Sign in with a ChatGPT plan. The login is kept in `codex.home`, apart from your own
    Codex {
        /// Enter a code on another device, where this machine has no browser
        #[arg(long)]
        device_auth: bool,
    },
}

pub async fn run(config: &Config, Runner::Codex { device_auth }: Runner) -> Result<()> {
    refuse_sessions("login")?;
    let home = &config.codex.home;
    file::create_private_dir(home).with_context(|| format!("cannot create {}", home.display()))?;
    let mut command = tokio::process::Command::from(codex::inspect::login_command(config, device_auth));
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let status = command.status().await;
    let status =
        status.with_context(|| format!("cannot start `{program}`; install Codex, or set `codex.bin`"))?;
    if !status.success() {
        bail!("the login ended with {status}; without a browser here, add --device-auth");
    }
    control::wake(&config.state_dir).await;
    outln!("The login is in {}. `agent-worker doctor` checks it.", home.display());
    Ok(())
}
