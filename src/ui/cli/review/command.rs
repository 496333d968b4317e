//! Prints the list as a table or as JSON, or starts the walk through it.

use anyhow::Result;

use super::table;
use crate::config::Config;
use crate::daemon::Code;
use crate::ops::report::review::Selection;
use crate::ui::terminal;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(config: &Config, options: &Options) -> Result<Code> {
    let settings = Selection::settings(config)?;
    let list = options.selection.cards(&settings).await?;
    terminal::warnings(&list.problems);
    if options.json {
        return terminal::json(&list.cards).map(|()| Code::Fine);
    }
    terminal::line(&table::render(&list, table::terminal_width()));
    let problem = |card: &crate::ops::report::review::Waiting| {
        Some(format!("{}: {}", card.short_id, card.problem.as_ref()?))
    };
    terminal::warnings(list.cards.iter().filter_map(problem));
    Ok(Code::Fine)
}
