//! The command line that continues a session on a person's terminal.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::billing::{self, OWN_PROVIDER};
use crate::base::process::Spawn;
use crate::config::paths;
use crate::services::runner::interface::Interactive;

/// Holds the server's key. The CLI keeps it from the model's commands.
const KEY_VARIABLE: &str = "AGENT_WORKER_MODEL_KEY";

pub fn command(launch: &Interactive) -> Result<Spawn> {
    let codex = &launch.config.codex;
    let thread = launch.known.runner_id.as_deref().context("Codex has no conversation of this session")?;
    let mut vars = billing::cli_vars(codex, launch.vars);
    vars.set("AGENT_WORKER_SESSION_ID", launch.session_id);

    let mut argv = codex.bin.clone();
    // A shared server would outlive the terminal, and keep the thread from the next run.
    argv.extend(["resume", thread, "--no-daemon"].map(String::from));
    // A JSON string, number, flag or list of them is also TOML.
    let mut set = |key: &str, toml: String| argv.extend(["--config".into(), format!("{key}={toml}")]);
    // Otherwise the CLI offers to trust the repository, for good.
    let workspace = json!(paths::text(&paths::real(launch.cwd)));
    set("projects", format!("{{{workspace}={{trust_level=\"untrusted\"}}}}"));
    set("model_provider", json!(billing::provider(codex)).to_string());
    set("check_for_update_on_startup", "false".into());
    set("features.shell_snapshot", "false".into());
    if let Some(server) = &codex.server {
        let mut entry = billing::provider_entry(server);
        if let Some(key) = billing::server_key(launch.config)? {
            vars.set(KEY_VARIABLE, key);
            entry["env_key"] = KEY_VARIABLE.into();
            set("shell_environment_policy.exclude", json!([KEY_VARIABLE]).to_string());
        }
        for (key, value) in entry.as_object().into_iter().flatten() {
            set(&format!("model_providers.{OWN_PROVIDER}.{key}"), Value::to_string(value));
        }
        server.context_window.into_iter().for_each(|tokens| set("model_context_window", tokens.to_string()));
    }
    if let Some(model) = launch.model.as_ref().or(codex.model.as_ref()) {
        argv.extend(["--model".into(), model.clone()]);
    }
    launch.add_dirs.iter().for_each(|folder| argv.extend(["--add-dir".into(), paths::text(folder)]));
    Ok(Spawn::new(&argv, launch.cwd, &vars))
}
