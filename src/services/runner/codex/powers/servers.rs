//! The operator's `mcp_servers`: how Codex starts them, and which of their tools may run.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use wildmatch::WildMatch;

use super::files::{Permission, Rules};
use crate::base::process::Vars;
use crate::config::session_settings::McpServer;
use crate::services::runner::Launch;

/// The name that rules and the approval gate use.
pub fn tool_name(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{}", plain(tool))
}

fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

impl Rules {
    pub fn server_tool(&self, server: &str, tool: &str) -> Permission {
        let Some(own) = self.settings.mcp_servers.iter().find(|own| own.name == server) else {
            return Permission::Forbidden;
        };
        let is_in =
            |globs: &[String], name: &str| globs.iter().any(|glob| WildMatch::new(glob).matches(name));
        if is_in(&own.deny, tool) || is_in(&own.deny, &plain(tool)) {
            return Permission::Forbidden;
        }
        let has_rule = self.globs_for(own).iter().any(|glob| WildMatch::new(glob).matches(&plain(tool)));
        Permission::allowed_if(has_rule || self.is_in_mode("bypassPermissions"))
    }

    /// From its `allow` and from `allowed_tools`.
    fn globs_for(&self, server: &McpServer) -> Vec<String> {
        let start = format!("mcp__{}", server.name);
        let listed = self.allowed.iter().filter_map(|rule| match rule.tool.strip_prefix(&start)? {
            "" => Some("*"),
            rest => rest.strip_prefix("__"),
        });
        listed.map(String::from).chain(server.allow.clone()).collect()
    }

    /// Codex reads a server's resources without asking, so one whose tools could never run is left out.
    fn is_usable(&self, server: &McpServer) -> bool {
        let may_be_allowed = !self.globs_for(server).is_empty()
            || self.is_in_mode("bypassPermissions")
            || self.settings.approval.is_on();
        may_be_allowed && !server.deny.iter().any(|glob| glob == "*")
    }
}

pub fn entries(launch: &Launch, rules: &Rules) -> Result<Map<String, Value>> {
    let (vars, mut entries) = (launch.server_vars(), Map::new());
    for server in launch.settings.mcp_servers.iter().filter(|server| rules.is_usable(server)) {
        let expanded = server.expanded(&vars).with_context(|| format!("mcp_servers.{}", server.name))?;
        entries.insert(server.name.clone(), entry(&expanded, &launch.vars));
    }
    Ok(entries)
}

fn entry(server: &McpServer, inherited: &Vars) -> Value {
    let mut entry = match &server.command {
        Some(command) => {
            let names = Vec::from_iter(inherited.0.keys());
            json!({"command": command, "args": server.args, "env": server.env, "env_vars": names})
        }
        None => json!({"url": server.url, "http_headers": server.headers}),
    };
    entry["default_tools_approval_mode"] = "prompt".into();
    entry["omit_tools_from"] = json!(["deferred"]);
    entry["disabled_tools"] = server.deny.iter().filter(|glob| !glob.contains('*')).cloned().collect();
    server.timeout_ms.into_iter().for_each(|limit| entry["tool_timeout_sec"] = limit.div_ceil(1000).into());
    entry
}
