//! The CLI's hooks, through which the approval gate sees each tool call before it runs.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::event::{ToolCall, text_of};
use crate::base::mcp::{Gating, ToolSpec, Tools};
use crate::base::process;
use crate::base::text::json::items;
use crate::base::text::secrets;
use crate::config::paths;
use crate::config::session_settings::SessionSettings;
use crate::services::runner::gate::{Call, Effect, Gatekeeper, Report, Ruling};

/// The worker's own timeout comes first, since it can say why.
const GRACE: Duration = Duration::from_secs(30);
const FIRST_HOOK_LIMIT: Duration = Duration::from_secs(10);
/// What a subagent or a skill goes on to call passes the hook too.
const READ_ONLY: [&str; 7] = ["Read", "Glob", "Grep", "WebFetch", "WebSearch", "Skill", "Agent"];

/// Adds the hooks to the CLI's settings. A failing hook blocks the call only with both `onFailure` and exit code 2.
pub(super) fn install(settings: &mut Value, session: &SessionSettings, socket: &Path) {
    if !session.is_gated() {
        return;
    }
    let command = command(socket);
    let hook = |limit: Duration| json!({"type": "command", "command": command, "timeout": limit.as_secs()});
    let mut before = hook(session.approval.timeout + GRACE);
    before["onFailure"] = "block".into();
    settings["hooks"] = json!({
        "SessionStart": [{"hooks": [hook(GRACE)]}],
        "PreToolUse": [{"matcher": "*", "hooks": [before]}],
        "PostToolUse": [{"matcher": "Agent", "hooks": [hook(GRACE)]}],
    });
    // A command inside a skill's text would run without a tool call.
    settings["disableSkillShellExecution"] = true.into();
}

fn command(socket: &Path) -> String {
    let quote = |path: &Path| format!("'{}'", paths::text(path).replace('\'', r"'\''"));
    format!("{} hook {} || exit 2", quote(&process::own_binary()), quote(socket))
}

/// A run's tools, with the answers to its hooks.
pub(super) struct ToolsWithHooks {
    tools: Arc<dyn Tools>,
    gate: Option<Arc<dyn Gatekeeper>>,
    has_started: Notify,
    is_read_only: OnceLock<HashMap<String, bool>>,
}

impl ToolsWithHooks {
    pub fn new(tools: Arc<dyn Tools>, gate: Option<Arc<dyn Gatekeeper>>) -> Arc<ToolsWithHooks> {
        Arc::new(ToolsWithHooks { tools, gate, has_started: Notify::new(), is_read_only: OnceLock::new() })
    }

    /// Takes the answers to `get_settings` and `mcp_status`. The CLI drops hooks silently, so one must have been called.
    pub async fn verify(&self, socket: &Path, settings: &Value, servers: &Value) -> Result<(), &'static str> {
        let _ = self.is_read_only.set(read_only_hints(servers));
        let is_listed = items(&settings["effective"]["hooks"]["PreToolUse"])
            .flat_map(|entry| items(&entry["hooks"]))
            .any(|hook| hook["command"] == command(socket));
        if is_listed && tokio::time::timeout(FIRST_HOOK_LIMIT, self.has_started.notified()).await.is_ok() {
            return Ok(());
        }
        Err("Claude Code does not run the approval gate's hooks; \
            remove what turns hooks off from `claude.bin` or the managed settings, or set `approval.mode: off` and ask for no plan")
    }

    fn call_of(&self, event: &Value) -> Call {
        let call = ToolCall::named_in(event);
        let (name, input) = (call.name.as_str(), &call.input);
        let is_hinted = self.is_read_only.get().and_then(|hints| hints.get(name)) == Some(&true);
        let effect = match (name, call.file(), name.strip_prefix("mcp__worker__")) {
            ("Bash", ..) => Effect::Shell(text_of(&input["command"])),
            ("Edit" | "Write" | "NotebookEdit", Some(file), _) => {
                let path = paths::real(&Path::new(&text_of(&event["cwd"])).join(paths::expand(file)));
                // What is still a link leads to a file that is not there yet, and could be anywhere.
                match path.ancestors().any(Path::is_symlink) {
                    true => Effect::Declared(Gating::Ask),
                    false => Effect::Edit(path),
                }
            }
            (.., Some(tool)) => Effect::Declared(self.tools.gating(tool)),
            // An isolated subagent gets a worktree and a branch.
            _ if is_hinted || (READ_ONLY.contains(&name) && input["isolation"].is_null()) => {
                Effect::Declared(Gating::Free)
            }
            _ => Effect::Declared(Gating::Ask),
        };
        let subagent = event["agent_type"].as_str().map(String::from);
        Call { summary: call.summary(), tool: call.name, input: call.input, subagent, effect }
    }
}

#[async_trait]
impl Tools for ToolsWithHooks {
    fn list(&self) -> Vec<ToolSpec> {
        self.tools.list()
    }

    async fn call(&self, name: &str, arguments: &Value) -> Result<String> {
        self.tools.call(name, arguments).await
    }

    async fn hook(&self, event: &Value) -> Option<Value> {
        let decision = |decision: &str, reason: &str| {
            json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": decision,
                "permissionDecisionReason": secrets::mask(reason),
            }})
        };
        match event["hook_event_name"].as_str()? {
            "SessionStart" => self.has_started.notify_one(),
            "PostToolUse" => report_of(event)
                .into_iter()
                .zip(&self.gate)
                .for_each(|(report, gate)| gate.note_report(report)),
            "PreToolUse" => match self.gate.as_ref()?.rule(self.call_of(event)).await {
                Ruling::Pass => {}
                Ruling::Allow => return Some(decision("allow", "Approved.")),
                Ruling::Deny(reason) => return Some(decision("deny", &reason)),
            },
            _ => return None,
        }
        Some(json!({}))
    }
}

/// By the name that a hook sees. Two tools can come to share one, and then both must be read-only.
fn read_only_hints(status: &Value) -> HashMap<String, bool> {
    let mut hints = HashMap::new();
    for server in items(&status["mcpServers"]) {
        for tool in items(&server["tools"]) {
            let name = format!("mcp__{}__{}", text_of(&server["name"]), text_of(&tool["name"]))
                .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            *hints.entry(name).or_insert(true) &= tool["annotations"]["readOnly"] == true;
        }
    }
    hints
}

/// The model chooses the call's `subagent_type`; only the CLI writes `agentType`.
fn report_of(event: &Value) -> Option<Report> {
    let response = &event["tool_response"];
    let subagent = response["agentType"].as_str().filter(|_| event["tool_name"] == "Agent")?.to_string();
    let is_whole = response["status"] == "completed" && response["turnLimit"].is_null();
    let blocks: Vec<_> = items(&response["content"]).map(|block| text_of(&block["text"])).collect();
    Some(Report {
        subagent,
        prompt: text_of(&response["prompt"]),
        answer: is_whole.then(|| blocks.join("\n")),
    })
}
