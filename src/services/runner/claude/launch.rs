//! Turns a run's settings into the CLI's files and command line. Nothing secret goes in the arguments.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::{billing, permissions, sandbox, transcript};
use crate::base::process::{self, Spawn, Vars};
use crate::base::text::file;
use crate::config::FILE_LIMIT;
use crate::config::environment::LOGIN_TOKEN;
use crate::config::paths;
use crate::config::session_settings::McpServer;
use crate::services::runner::{Launch, skills};
use crate::services::sandbox::{placeholders, unsupported_system};

/// The CLI's own limit on a call to the worker's tools. Each of them keeps a shorter one.
const WORKER_TOOL_TIMEOUT_MS: u64 = 24 * 3600 * 1000;
/// The CLI's own default.
const DEFAULT_TRANSCRIPT_DAYS: u64 = 30;

pub(super) struct Command {
    pub spawn: Spawn,
    pub pinned: BTreeMap<String, String>,
}

impl Launch<'_> {
    pub(super) fn command(&self) -> Result<Command> {
        // The CLI would use another sandbox there, with which the worker's rules are untested.
        if let Some(unsupported) = unsupported_system().filter(|_| self.settings.sandbox.is_some()) {
            anyhow::bail!("{unsupported}");
        }
        let live = self.folder.live();
        file::create_private_dir(&live).with_context(|| format!("cannot create {}", live.display()))?;
        let write = |name: &str, text: String| {
            std::fs::write(live.join(name), text)
                .with_context(|| format!("cannot write to {}", live.display()))?;
            anyhow::Ok(paths::text(&live.join(name)))
        };
        let vars = self.cli_vars();
        let checkout = vars.get("AGENT_WORKER_CHECKOUT").map(Path::new);
        let pinned = billing::pinned_vars(&vars, &[&self.cwd, checkout.unwrap_or(&self.cwd)]);
        let settings = &self.settings;

        let mut argv = self.config.claude_bin.clone();
        let fixed = "-p --input-format stream-json --output-format stream-json --verbose --replay-user-messages \
            --permission-prompts none --setting-sources project --strict-mcp-config --exclude-dynamic-system-prompt-sections";
        argv.extend(fixed.split_whitespace().map(String::from));
        argv.extend(self.is_watched.then(|| "--include-partial-messages".into()));
        let mut flag = |name: &str, value: String| argv.extend([name.to_string(), value]);
        match self.known.established {
            true => flag("--resume", self.known.runner_id.clone().unwrap_or(self.session_id.clone())),
            false => flag("--session-id", self.session_id.clone()),
        }
        flag("--permission-mode", permissions::mode(settings).into());
        flag("--max-turns", settings.max_turns.to_string());
        flag("--tools", permissions::offered(settings));
        let mut cli_settings = self.cli_settings(&pinned);
        super::hook::install(&mut cli_settings, settings, &self.folder.socket());
        flag("--settings", write("settings.json", cli_settings.to_string())?);
        flag("--mcp-config", write("mcp.json", self.mcp_config()?.to_string())?);
        let mut system_prompt = self.system_prompt.clone();
        system_prompt.extend(
            settings
                .sandbox
                .iter()
                .filter(|_| !settings.read_only)
                .map(|own| format!("\n\n{}", sandbox::explanation(own))),
        );
        if !system_prompt.is_empty() {
            flag("--append-system-prompt-file", write("system-prompt.md", system_prompt)?);
        }
        if let Some(plugin) =
            skills::offer(&self.org.layer, &live).context("cannot offer the layer's skills")?
        {
            flag("--plugin-dir", paths::text(&plugin));
        }
        if !settings.engines.is_empty() {
            flag("--agents", super::engines::definitions(&settings.engines).to_string());
        }
        settings.model.iter().for_each(|model| flag("--model", model.clone()));
        settings
            .max_cost_usd
            .iter()
            .for_each(|usd| flag("--max-budget-usd", format!("{:.6}", usd.max(0.000_001))));
        settings.allowed_tools.iter().for_each(|rule| flag("--allowedTools", rule.clone()));
        settings.add_dirs.iter().for_each(|folder| flag("--add-dir", paths::text(folder)));
        // Always, since a repository's own settings can turn the sandbox on.
        placeholders::watch(&live, &self.working_folders(), &self.git_folders())
            .with_context(|| format!("cannot write to {}", live.display()))?;
        Ok(Command { spawn: Spawn::new(&argv, &self.cwd, &vars), pinned })
    }

    fn cli_vars(&self) -> Vars {
        let mut vars = self.vars.clone();
        self.config.vars.get(LOGIN_TOKEN).into_iter().for_each(|token| vars.set(LOGIN_TOKEN, token));
        self.config.claude_base_url.iter().for_each(|url| vars.set("ANTHROPIC_BASE_URL", url));
        // A background task outlives the result and starts paid turns; auto-memory would be shared between tasks.
        vars.set("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
        vars.set("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1");
        vars.set("AGENT_WORKER_SESSION_ID", &self.session_id);
        vars.set("AGENT_WORKER_SOCKET", paths::text(&self.folder.socket()));
        self.export_sandbox_paths(&mut vars);
        vars
    }

    fn cli_settings(&self, pinned: &BTreeMap<String, String>) -> Value {
        let skills = [self.org.layer.join("skills")];
        let needed = [&self.working_folders()[..], &skills].concat();
        let mut denied = permissions::deny_rules(&self.settings, &self.org.hidden, &needed);
        denied.extend(self.protected_folders().iter().map(|folder| permissions::edit_rule(folder)));
        let home = paths::text(&paths::home());
        let mut settings = json!({
            "apiKeyHelper": "",
            "disableAllHooks": false,
            "env": pinned,
            // The operator's personal instructions lie above the workspaces, and are not the org's.
            "claudeMdExcludes": [format!("{home}/CLAUDE.md"), format!("{home}/.claude/**")],
            "permissions": {
                "allow": permissions::allow_rules(&self.settings, &skills),
                "deny": denied,
            },
            "sandbox": self.sandbox_settings(),
        });
        if self.is_guarded {
            // They teach it to commit, and come with a `git status` that delays the first request.
            settings["includeGitInstructions"] = false.into();
        }
        transcript_days(&self.vars).into_iter().for_each(|days| settings["cleanupPeriodDays"] = days.into());
        settings
    }

    fn mcp_config(&self) -> Result<Value> {
        let mut servers = Map::new();
        let vars = self.server_vars();
        for server in &self.settings.mcp_servers {
            let entry =
                server_entry(server, &vars).with_context(|| format!("mcp_servers.{}", server.name))?;
            servers.insert(server.name.clone(), entry);
        }
        let relay = json!({
            "command": paths::text(&process::own_binary()),
            "args": ["relay", paths::text(&self.folder.socket())],
            "alwaysLoad": true,
            "timeout": WORKER_TOOL_TIMEOUT_MS,
        });
        servers.insert("worker".into(), relay);
        Ok(json!({"mcpServers": servers}))
    }
}

/// How long the CLI keeps transcripts, the operator's own among them. It does not load their settings, and without
/// a period it deletes none. `None` if the settings cannot be understood, since they may name a longer one.
fn transcript_days(vars: &Vars) -> Option<u64> {
    let file = transcript::claude_folder(vars).join("settings.json");
    let text =
        if file.symlink_metadata().is_ok() { file::read_text(&file, FILE_LIMIT).ok()? } else { "{}".into() };
    match &serde_json::from_str::<Value>(&text).ok()?["cleanupPeriodDays"] {
        Value::Null => Some(DEFAULT_TRANSCRIPT_DAYS),
        days => days.as_u64().filter(|days| *days > 0),
    }
}

pub(super) fn server_entry(server: &McpServer, vars: &Vars) -> Result<Value> {
    let server = server.expanded(vars)?;
    let mut entry = match &server.command {
        Some(command) => json!({"type": "stdio", "command": command, "args": server.args, "env": server.env}),
        None => json!({
            "type": server.transport.as_deref().unwrap_or("http"),
            "url": server.url,
            "headers": server.headers,
        }),
    };
    // Tools that are not loaded up front need a search tool that sessions are not offered.
    entry["alwaysLoad"] = server.always_load.unwrap_or(true).into();
    server.timeout_ms.into_iter().for_each(|limit| entry["timeout"] = limit.into());
    Ok(entry)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::session_settings::expand;

    #[test]
    fn transcripts_are_kept_as_long_as_the_operator_says() {
        let (folder, mut vars) = (tempfile::tempdir().unwrap(), Vars::default());
        vars.set("CLAUDE_CONFIG_DIR", paths::text(folder.path()));
        assert_eq!(transcript_days(&vars), Some(30));
        for (text, days) in
            [("{}", Some(30)), (r#"{"cleanupPeriodDays": 400}"#, Some(400)), ("{broken", None)]
        {
            std::fs::write(folder.path().join("settings.json"), text).unwrap();
            assert_eq!(transcript_days(&vars), days);
        }
    }

    #[test]
    fn variables_expand_or_are_named() {
        let mut vars = Vars::default();
        vars.set("A", "1");
        assert_eq!(expand("x${A}y${B:-2}$C", &vars).unwrap(), "x1y2$C");
        assert!(expand("${B}", &vars).unwrap_err().to_string().starts_with("B is not set"));
    }
}
