//! `recall`: searches an org's memory.

use std::ffi::OsString;
use std::io::{IsTerminal, Read};

use anyhow::{Result, bail};

use crate::config::{Config, Usage};
use crate::daemon::Code;
use crate::model::HealthState;
use crate::services::memory::{self, Asker, Query};
use crate::services::runner::prompt::NO_MEMORY;
use crate::ui::terminal;

const INPUT_LIMIT: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Options {
    /// The org whose memory to search
    org: String,
    /// Any text; its first line counts most [default: standard input]
    #[arg(allow_hyphen_values = true)]
    query: Option<OsString>,
    /// Favour this repository, as a task in it would
    #[arg(long, value_name = "NAME")]
    repo: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(config: &Config, options: Options) -> Result<Code> {
    let org = config.chosen_org(Some(&options.org))?;
    let mut text = Vec::new();
    match options.query {
        Some(query) => text = query.into_encoded_bytes(),
        None if std::io::stdin().is_terminal() => {
            bail!(Usage("give a query after the org, or on standard input".into()))
        }
        None => _ = std::io::stdin().take(INPUT_LIMIT).read_to_end(&mut text)?,
    }
    let query = Query::of_text(&String::from_utf8_lossy(&text), options.repo.as_deref());
    let recalled = memory::recall(config, org, &query, Asker::Person).await;
    terminal::warnings(recalled.memory.complaint(&org.name).map(|fault| format!("{}: {fault}", org.name)));
    if options.json {
        terminal::json(&recalled)?;
    } else {
        terminal::line(recalled.block.as_deref().unwrap_or(NO_MEMORY));
    }
    let works = matches!(recalled.memory.state, HealthState::Ok | HealthState::Stale | HealthState::Missing);
    Ok(if works { Code::Fine } else { Code::Failed })
}
