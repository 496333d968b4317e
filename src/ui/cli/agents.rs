//! `agents`.

use anyhow::Result;
use clap::Args;

use crate::base::text::cut;
use crate::config::Config;
use crate::daemon::Code;
use crate::ops::report::agents::{self, Listed};
use crate::store::Store;
use crate::ui::terminal;

#[derive(Args)]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(config: &Config, options: &Options) -> Result<Code> {
    let store = Store::open_if_present(&config.state_dir)?;
    let (agents, problems) = store.read(|db| agents::all(config, db, None, chrono::Utc::now()))?;
    problems.iter().for_each(|problem| terminal::complaint(&format!("skipped {problem}")));
    let row = |agent: &Listed| {
        [
            agent.name.clone(),
            agent.org.clone(),
            agent.parent.as_deref().unwrap_or(if agent.home { "(home)" } else { "-" }).into(),
            agent.state.into(),
            agent.unread.to_string(),
            agent.last_turn.map_or("-".into(), |time| terminal::time(time, config.timezone)),
            format!("${:.4}", agent.cost_usd),
            cut::line(&agent.role, 50),
        ]
    };
    if options.json {
        terminal::json(&agents)?;
    } else if agents.is_empty() {
        terminal::line("No agents. Set `agents_dir`, and put a NAME.md there; `agents.example/` has two.");
    } else {
        terminal::table(
            ["AGENT", "ORG", "PARENT", "STATE", "UNREAD", "LAST TURN", "COST", "ROLE"],
            agents.iter().map(row),
        );
    }
    Ok(Code::Fine)
}
