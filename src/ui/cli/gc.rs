//! `gc`: frees disk space and lists what was freed.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use clap::Args;

use crate::base::text::{cut, words};
use crate::config::Config;
use crate::daemon::Code;
use crate::model::Run;
use crate::ops::disk::collect;
use crate::store::{Store, runs};
use crate::ui::terminal;
use crate::work::gc::{Depth, Item, Report, State};

#[derive(Args)]
pub struct Options {
    /// Also remove the patches and workspaces of Done cards, for good
    #[arg(long)]
    discard: bool,
    /// Discard only this task's work, even if it is not Done: its id, its link or one of its runs
    #[arg(requires = "discard")]
    task: Option<String>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(config: Config, options: &Options) -> Result<Code> {
    let find = |task| Store::open_if_present(&config.state_dir)?.read(|db| runs::find(db, task));
    let named = options.task.as_deref().map(find).transpose()?;
    let depth = match &named {
        Some(run) => {
            ensure!(run.task_id().is_some(), "run {} is not a task's", run.id);
            config.org(&run.org)?;
            Depth::DiscardTask(run)
        }
        None if options.discard => Depth::Discard,
        None => Depth::List,
    };
    if options.discard && std::io::stdin().is_terminal() && !may_discard(&config, named.as_ref()).await? {
        terminal::line("Nothing was discarded.");
        return Ok(Code::Fine);
    }
    let Report { items, failures } = collect(config, None, depth).await?;
    if options.json {
        terminal::json(&items)?;
    } else {
        show(&items);
    }
    failures.iter().for_each(|failure| errln!("error: {failure}"));
    Ok(if failures.is_empty() { Code::Fine } else { Code::Failed })
}

/// Asks if any of the work is in no branch.
async fn may_discard(config: &Config, named: Option<&Run>) -> Result<bool> {
    let mut items = collect(config.clone(), None, Depth::List).await?.items;
    items.retain(|item| item.not_merged && named.is_none_or(|run| item.task_id.as_deref() == run.task_id()));
    items.dedup_by(|one, other| one.task_id == other.task_id);
    if items.is_empty() {
        return Ok(true);
    }
    errln!("This work is not merged, and would be gone for good:");
    items.iter().flat_map(|item| &item.title).for_each(|title| errln!("  {}", cut::line(title, 80)));
    errln!("Discard it? [y/N]");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

fn show(items: &[Item]) {
    if items.is_empty() {
        return terminal::line("Nothing to free.");
    }
    let row = |item: &Item| {
        let state = ["freed", "discardable", "open"][item.state as usize].into();
        let [task, title, reason] =
            [&item.task_id, &item.title, &item.reason].map(|text| text.clone().unwrap_or_default());
        let reason = if item.not_merged { format!("not merged {reason}").trim().into() } else { reason };
        [state, item.kind.replace('_', " "), words::bytes(item.bytes), task, title, reason]
    };
    terminal::table(["STATE", "WHAT", "SIZE", "TASK", "TITLE", "NOTE"], items.iter().map(row));
    let total = |state| items.iter().filter(|item| item.state == state).map(|item| item.bytes).sum();
    outln!("\nFreed {}.", words::bytes(total(State::Freed)));
    if total(State::Discardable) > 0 {
        let more = words::bytes(total(State::Discardable));
        outln!("`gc --discard` would free {more} more, and that work would be gone.");
    }
}
