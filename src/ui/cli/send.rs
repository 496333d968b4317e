//! `send`.

use anyhow::Result;
use clap::Args;

use super::steer;
use crate::config::Config;
use crate::daemon::Code;
use crate::ops::steering;
use crate::store::Store;
use crate::ui::terminal;

#[derive(Args)]
pub struct Options {
    /// An agent, or a running task as for `show`
    name: String,
    #[arg(required = true)]
    text: Vec<String>,
    #[arg(long)]
    subject: Option<String>,
}

pub async fn run(config: &Config, options: &Options) -> Result<Code> {
    steer::refuse_sessions("send")?;
    let store = Store::open(&config.state_dir)?;
    let to =
        steering::send(config, &store, &options.name, options.subject.as_deref(), &options.text.join(" "))
            .await?;
    terminal::line(&format!("Sent to {to}."));
    Ok(Code::Fine)
}
