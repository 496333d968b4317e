//! `engines install`: copies the bundled subagents to the Claude folder.

use anyhow::Result;
use clap::Subcommand;

use crate::base::process::Vars;
use crate::services::runner::claude::engines::{self, Installed};
use crate::services::runner::claude::transcript;
use crate::ui::terminal;

#[derive(Subcommand)]
pub enum Command {
    /// Copy the engines to your Claude folder, for interactive use
    Install,
}

pub fn run(Command::Install: Command) -> Result<()> {
    for (path, how) in engines::install(&transcript::claude_folder(&Vars::of_process()))? {
        let path = path.display();
        terminal::line(&match how {
            Installed::Written => format!("Wrote {path}"),
            Installed::Current => format!("{path} is up to date"),
            Installed::Beside => format!("Wrote {path}; the file that you edited stays as it is"),
        });
    }
    Ok(())
}
