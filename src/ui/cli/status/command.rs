//! Prints the status report as text or JSON.

use anyhow::Result;

use super::sections;
use crate::config::Config;
use crate::ops::report::status;
use crate::ui::terminal;

#[derive(clap::Args)]
pub struct Options {
    /// Show up to 100 of each list, and cut no line
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(config: Config, options: &Options) -> Result<()> {
    if options.json {
        terminal::json(&status::json(&config).await?)?;
    } else {
        let (overview, is_served) = status::gather(&config).await?;
        terminal::line(&sections::render(&overview, config.timezone, options.all));
        let link = crate::ui::web::token::link(&config).filter(|_| is_served);
        link.iter().for_each(|link| outln!("Dashboard  {link}"));
    }
    Ok(())
}
