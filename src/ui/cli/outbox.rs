//! `outbox`: the writes that are not on a board.

use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use crate::base::clock;
use crate::config::Config;
use crate::daemon::control;
use crate::model::{Item, WriteResult};
use crate::ops::report::wording;
use crate::store::{Db, Store, outbox};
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
    let now = chrono::Utc::now();
    let said = match options.action {
        None => return list(config, &store.read(outbox::pending_or_set_aside)?, options.json),
        Some(Action::Drop { id }) => store.write(|db| {
            let item = set_aside(db, id)?;
            let said = format!("Dropped {}.", item.describe());
            outbox::give_up(db, item).map(|()| said)
        })?,
        Some(Action::Retry { id }) => store.write(|db| {
            let items = match id {
                Some(id) => vec![set_aside(db, id)?],
                None => outbox::set_aside(db)?,
            };
            items.into_iter().try_for_each(|item| outbox::retry(db, item, now))?;
            outbox::hurry(db, now)?;
            Ok(match outbox::pending_or_set_aside(db)?.is_empty() {
                true => "Nothing waits.".into(),
                false => {
                    "Queued. A running worker sends it now; otherwise the next `run` or `once` does.".into()
                }
            })
        })?,
    };
    control::wake(&config.state_dir).await;
    terminal::line(&said);
    Ok(())
}

fn set_aside(db: &Db, id: i64) -> Result<Item> {
    match outbox::pending_or_set_aside(db)?.into_iter().find(|item| item.id == id) {
        Some(item) if item.result.is_some() => Ok(item),
        Some(_) => bail!("write {id} is not set aside: it is pending, and the worker keeps trying it"),
        None => bail!("no write {id} waits; `agent-worker outbox` lists those that do"),
    }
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
