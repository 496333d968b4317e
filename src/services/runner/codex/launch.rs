//! Turns a run's settings into the CLI's command and the parameters of its thread.
//!
//! The parameters go through the CLI's input, so the server's key is in no argument, variable or file.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::billing;
use super::powers::Powers;
use crate::base::process::Spawn;
use crate::base::text::file;
use crate::config::codex::CodexSettings;
use crate::config::paths;
use crate::services::runner::{Launch, skills};

/// What the CLI is told before its first turn.
pub struct Setup {
    pub codex: CodexSettings,
    pub cwd: PathBuf,
    /// The thread to resume.
    pub thread: Option<String>,
    /// Of `thread/start` and `thread/resume`. A `cwd` among them would make the CLI trust the repository for good.
    pub params: Value,
    pub tools: Vec<Value>,
    pub skill_roots: Vec<String>,
}

pub fn command(launch: &Launch) -> Result<Spawn> {
    let live = launch.folder.live();
    file::create_private_dir(&live).with_context(|| format!("cannot create {}", live.display()))?;
    billing::create_home(&launch.config.codex)?;
    let mut vars = billing::cli_vars(&launch.config.codex, &launch.vars);
    vars.set("AGENT_WORKER_SESSION_ID", &launch.session_id);
    vars.set("AGENT_WORKER_SOCKET", paths::text(&launch.folder.socket()));
    let argv = [&launch.config.codex.bin[..], &["app-server".into()]].concat();
    Ok(Spawn::new(&argv, &launch.cwd, &vars))
}

impl Setup {
    pub fn new(launch: &Launch, powers: &Powers) -> Result<Setup> {
        let of_layer = skills::of_layer(&launch.org.layer).into_iter().map(|folder| folder.path());
        let roots = of_layer.chain([launch.cwd.join(".claude/skills")]);
        // Not through MCP: the CLI sends those tools as a `namespace`, which other servers drop.
        let tools = powers.tools().list().into_iter().map(|tool| {
            json!({"type": "function", "name": tool.name, "description": tool.description, "inputSchema": tool.schema})
        });
        Ok(Setup {
            codex: launch.config.codex.clone(),
            cwd: launch.cwd.clone(),
            thread: launch.known.runner_id.clone().filter(|_| launch.known.established),
            params: thread_params(launch, powers)?,
            tools: tools.collect(),
            skill_roots: roots.filter(|root| root.is_dir()).map(|root| paths::text(&root)).collect(),
        })
    }
}

fn thread_params(launch: &Launch, powers: &Powers) -> Result<Value> {
    let codex = &launch.config.codex;
    let mut config = json!({
        "project_doc_fallback_filenames": ["CLAUDE.md"],
        "features": {"unbounded_connection_retries": false, "omit_skill_descriptions": false},
        // The CLI's own skills install other skills, or need tools that are off.
        "skills": {"bundled": {"enabled": false}},
    });
    if let Some(server) = &codex.server {
        let mut entry = billing::provider_entry(server);
        if let Some(key) = billing::server_key(launch.config)? {
            entry["experimental_bearer_token"] = key.into();
        }
        config["model_providers"] = json!({billing::OWN_PROVIDER: entry});
        server.context_window.into_iter().for_each(|tokens| config["model_context_window"] = tokens.into());
    }
    let mut params = json!({
        "model": launch.settings.model.as_ref().or(codex.model.as_ref()),
        "modelProvider": billing::provider(codex),
        "developerInstructions": format!("{}\n\n{}", launch.system_prompt, powers.instructions()).trim(),
        "config": config,
    });
    powers.apply(&mut params);
    Ok(params)
}
