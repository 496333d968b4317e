//! `outbox`: the writes that are not on a board.

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use crate::base::clock;
use crate::config::Config;
use crate::model::{Item, WriteResult};
use crate::ops::report::wording;
use crate::ops::writes;
use crate::store::{Store, outbox};
use crate::ui::terminal;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON, with each write's text
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Try a set-aside write again, or all writes without an id
    Retry { id: Option<i64> },
    /// Give up a set-aside write
    Drop { id: i64 },
}

pub async fn run(config: &Config, options: &Options) -> Result<()> {
    let store = Store::open_if_present(&config.state_dir)?;
    match options.action {
        None => list(config, &store.read(outbox::pending_or_set_aside)?, options.json)?,
        Some(Action::Drop { id }) => {
            outln!("Dropped {}.", writes::give_up(config, &store, id).await?.describe())
        }
        Some(Action::Retry { id }) => terminal::line(match writes::retry(config, &store, id).await? {
            true => "Queued. A running worker sends it now; otherwise the next `run` or `once` does.",
            false => "Nothing waits.",
        }),
    }
    Ok(())
}

fn list(config: &Config, items: &[Item], as_json: bool) -> Result<()> {
    if as_json {
        return terminal::json(&items.iter().map(view).collect::<Vec<_>>());
    }
    let row = |item: &Item| {
        let (org, queued) = (item.address.org.clone(), wording::time(item.queued_at, config.timezone));
        let (state, why) = (state(item).replace('_', " "), item.error.clone().unwrap_or_default());
        [item.id.to_string(), queued, org, state, item.describe(), why]
    };
    let headings = ["ID", "QUEUED", "ORG", "STATE", "WRITE", "WHY"];
    terminal::table_or("Nothing waits.", headings, items.iter().map(row));
    if items.iter().any(|item| item.result.is_some()) {
        outln!("\nFix the cause and run `agent-worker outbox retry`, or give up with `outbox drop ID`.");
    }
    Ok(())
}

fn state(item: &Item) -> &'static str {
    item.result.map_or("pending", WriteResult::name)
}

fn view(item: &Item) -> Value {
    json!({
        "id": item.id,
        "org": item.address.org,
        "state": state(item),
        "write": item.describe(),
        "text": item.write.text(),
        "error": item.error,
        "queued_at": clock::rfc3339(item.queued_at),
        "next_try_at": item.result.is_none().then(|| clock::rfc3339(item.due())),
    })
}
