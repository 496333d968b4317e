//! `agents`: lists the standing agents.

use anyhow::Result;
use clap::Args;

use crate::base::text::cut;
use crate::config::Config;
use crate::ops::report::agents::{self, Listed};
use crate::ops::report::wording;
use crate::store::Store;
use crate::ui::terminal;

#[derive(Args)]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(config: &Config, options: &Options) -> Result<()> {
    let store = Store::open_if_present(&config.state_dir)?;
    let (agents, problems) = store.read(|db| agents::all(config, db, None, chrono::Utc::now()))?;
    problems.iter().for_each(|problem| errln!("skipped {problem}"));
    let row = |agent: &Listed| {
        [
            agent.name.clone(),
            agent.org.clone(),
            agent.parent.as_deref().unwrap_or(if agent.home { "(home)" } else { "-" }).into(),
            agent.state.into(),
            agent.unread.to_string(),
            agent.last_turn.map_or("-".into(), |time| wording::time(time, config.timezone)),
            match agent.unpriced_runs {
                0 => format!("${:.4}", agent.cost_usd),
                unpriced => wording::sum(agent.cost_usd, unpriced),
            },
            cut::line(&agent.role, 50),
        ]
    };
    if options.json {
        return terminal::json(&agents);
    }
    let if_empty = "No agents. Set `agents_dir`, and put a NAME.md there; `agents.example/` has two.";
    let headings = ["AGENT", "ORG", "PARENT", "STATE", "UNREAD", "LAST TURN", "COST", "ROLE"];
    terminal::table_or(if_empty, headings, agents.iter().map(row));
    Ok(())
}
