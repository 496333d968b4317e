//! `notify`: where alerts go.

use super::table::{Read, Table};
use super::values::{program, variable_name};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NotifySettings {
    pub command: Option<Vec<String>>,
    /// The variable that holds the address, which is a secret.
    pub webhook_env: Option<String>,
    /// With `None`, the address decides the format.
    pub format: Option<Format>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    Text,
}

impl NotifySettings {
    pub fn read(parent: &mut Table) -> Read<Option<NotifySettings>> {
        let mut table = parent.table("notify")?;
        let formats = [
            ("json", Format::Json),
            ("slack", Format::Json),
            ("discord", Format::Json),
            ("ntfy", Format::Text),
        ];
        let settings = NotifySettings {
            command: program(&mut table, "command")?,
            webhook_env: variable_name(&mut table, "webhook_env")?,
            format: table.choice("format", &formats)?,
        };
        table.finish()?;
        match (&settings.command, &settings.webhook_env) {
            (Some(_), Some(_)) => {
                Err(parent.problem("notify", "it has both `command` and `webhook_env`", "keep one of them"))
            }
            (None, None) => Ok(None),
            _ => Ok(Some(settings)),
        }
    }
}
