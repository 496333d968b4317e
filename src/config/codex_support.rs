//! The session settings that Codex cannot honour.

use super::approval::Mode;
use super::tool_rule::ToolRule;
use crate::base::text::cut;

#[derive(Debug, PartialEq)]
pub struct Unsupported {
    pub key: String,
    pub cause: String,
    pub fix: String,
}

/// The settings that can ask for too much.
pub struct Asked<'a> {
    pub approval: Mode,
    pub engines: &'a [&'static str],
    pub permission_mode: &'a str,
    pub allowed_tools: &'a [String],
    /// Each MCP server's name and `type`.
    pub servers: Vec<(&'a str, Option<&'a str>)>,
}

pub fn unsupported(settings: &Asked) -> Vec<Unsupported> {
    let mut found = Vec::new();
    let mut refuse = |key: &str, cause: &str, fix: &str| {
        let fix = format!("{fix}, or take `codex` out of `runner`");
        found.push(Unsupported { key: key.into(), cause: cause.into(), fix });
    };
    if settings.approval == Mode::Engine {
        refuse("approval.mode", "`engine` needs a subagent, and Codex runs without them", "write `ask`");
    } else if !settings.engines.is_empty() {
        refuse("engines", "engines are subagents, and Codex runs without them", "write `engines: []`");
    }
    if settings.permission_mode == "auto" {
        refuse(
            "permission_mode",
            "Codex lacks the safety check that `auto` relies on",
            "write `acceptEdits`",
        );
    }
    for ToolRule { tool, scope } in ToolRule::all(settings.allowed_tools) {
        let cause = match (tool.as_str(), scope) {
            ("Bash" | "Read" | "Edit", _) | ("Write" | "Glob" | "Grep" | "Skill", None) => continue,
            (name, None) if name.starts_with("mcp__") => continue,
            (_, None) => format!("Codex runs without the tool `{}`", cut::line(&tool, 80)),
            (_, Some(scope)) => {
                format!("Codex cannot honour the rule `{}`", cut::line(&format!("{tool}({scope})"), 80))
            }
        };
        refuse("allowed_tools", &cause, "remove the rule");
    }
    for (server, transport) in &settings.servers {
        if let Some(transport) = transport.filter(|name| !["stdio", "http"].contains(name)) {
            let cause = format!("Codex cannot reach a server by `{}`", cut::line(transport, 80));
            refuse(&format!("mcp_servers.{server}.type"), &cause, "use `stdio` or `http`");
        }
    }
    found
}
