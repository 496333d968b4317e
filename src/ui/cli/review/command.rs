//! Prints the list as a table or as JSON, or starts the walk through it.

use std::io::IsTerminal;

use anyhow::{Result, bail};

use super::{table, walk};
use crate::config::{Config, Usage};
use crate::daemon::Code;
use crate::ops::report::review::{Selection, Waiting};
use crate::ops::steering;
use crate::ui::terminal;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// Go through them: read the report and the diff, then accept, send back, open or skip
    #[arg(long, short, conflicts_with = "json")]
    interactive: bool,
    /// When a card is accepted, push the base branch too
    #[arg(long, requires = "interactive")]
    push: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(config: &Config, options: &Options) -> Result<Code> {
    if options.interactive {
        steering::refuse_sessions("review --interactive")?;
        if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
            bail!(Usage(
                "--interactive needs a terminal; a script can use `review --json` and `accept`".into()
            ));
        }
    }
    let settings = Selection::settings(config)?;
    let list = options.selection.cards(&settings).await?;
    terminal::warnings(&list.problems);
    if options.json {
        return terminal::json(&list.cards).map(|()| Code::Fine);
    }
    terminal::line(&table::render(&list, table::terminal_width()));
    let problem = |card: &Waiting| Some(format!("{}: {}", card.short_id, card.problem.as_ref()?));
    terminal::warnings(list.cards.iter().filter_map(problem));
    if options.interactive && !list.cards.is_empty() {
        return walk::run(&settings, list.cards, options.push).await;
    }
    Ok(Code::Fine)
}
