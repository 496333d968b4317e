//! The `codex` key: how the Codex CLI is started, and whose model it asks.

use std::path::{Path, PathBuf};

use super::table::{Read, Table};
use super::values::{base_url, program, variable_name};

#[derive(Clone, Debug, PartialEq)]
pub struct CodexSettings {
    pub bin: Vec<String>,
    /// The worker's own `CODEX_HOME`, which holds its login.
    pub home: PathBuf,
    /// For a session whose own `model` names none for Codex.
    pub model: Option<String>,
    pub server: Option<ModelServer>,
    /// Whether a session's commands may use the network.
    pub network: bool,
    pub allow_overage: bool,
}

/// A server that speaks the Responses API. It takes the place of the subscription.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelServer {
    pub base_url: String,
    pub context_window: Option<u64>,
    /// The variable that holds its key.
    pub key_env: Option<String>,
}

impl CodexSettings {
    pub fn read(mut table: Table, state_dir: &Path) -> Read<Self> {
        let settings = CodexSettings {
            bin: program(&mut table, "bin")?.unwrap_or_else(|| vec!["codex".into()]),
            home: table.path("home")?.unwrap_or_else(|| state_dir.join("codex")),
            model: table.text("model")?,
            server: ModelServer::read(table.table("server")?)?,
            network: table.flag("network")?.unwrap_or(false),
            allow_overage: table.flag("allow_overage")?.unwrap_or(false),
        };
        table.finish().map(|()| settings)
    }

    pub fn key_env(&self) -> Option<&str> {
        self.server.as_ref()?.key_env.as_deref()
    }
}

impl ModelServer {
    fn read(mut table: Table) -> Read<Option<Self>> {
        if table.entries().is_empty() {
            return Ok(None);
        }
        let server = ModelServer {
            base_url: base_url(&mut table)?
                .ok_or_else(|| table.missing("base_url", "http://127.0.0.1:8080/v1"))?,
            context_window: table.number("context_window", 1_000..=100_000_000)?,
            key_env: variable_name(&mut table, "key_env")?,
        };
        table.finish().map(|()| Some(server))
    }
}
