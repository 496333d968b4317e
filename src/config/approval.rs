//! The `approval` key: which tool calls need approval, and who gives it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::table::{Read, Table};

const LONGEST_TIMEOUT: Duration = Duration::from_secs(86_400);

/// From the most lenient to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Mode {
    Off,
    Engine,
    Ask,
    Strict,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Approval {
    pub mode: Mode,
    /// Without one, a person answers in `attention`.
    pub command: Option<Vec<String>>,
    /// Where the command runs: beside the settings, since a session could rewrite a script in its workspace.
    pub folder: PathBuf,
    pub timeout: Duration,
}

impl Approval {
    pub fn read(mut table: Table) -> Read<Self> {
        let modes =
            [("off", Mode::Off), ("ask", Mode::Ask), ("strict", Mode::Strict), ("engine", Mode::Engine)];
        let (mode, command) = (table.choice("mode", &modes)?, table.argv("command")?);
        let timeout = table.duration("timeout")?.unwrap_or(Duration::from_secs(330));
        if mode.is_none() && command.is_some() {
            return Err(table.missing("mode", "ask"));
        }
        if timeout > LONGEST_TIMEOUT {
            return Err(table.problem("timeout", "it is longer than a day", "write 24h or less"));
        }
        let folder = table.file().parent().unwrap_or(Path::new("/")).to_path_buf();
        table.finish()?;
        Ok(Approval { mode: mode.unwrap_or(Mode::Off), command, folder, timeout })
    }

    pub fn is_on(&self) -> bool {
        self.mode != Mode::Off
    }
}
