//! The parts of a thread's settings that limit its powers, and what the model is told about them.

use serde_json::{Map, Value, json};

use super::sandbox::Confinement;
use crate::base::sort;

/// Each would act without an approval request, or reach past the workspace.
const FEATURES_OFF: &str = "apps plugins remote_plugin tool_suggest skill_mcp_dependency_install hooks multi_agent \
    multi_agent_v2 goals memories image_generation view_image browser_use browser_use_external computer_use \
    in_app_browser in_app_local_automation workspace_dependencies sleep_tool unified_exec_tty shell_snapshot \
    guardian_approval exec_permission_approvals request_permissions_tool config_tools standalone_web_search";
const PROFILE: &str = "agent-worker";

pub fn settings(servers: Map<String, Value>, sandbox: Option<&Confinement>) -> Value {
    let features: Map<_, _> =
        sort::collect(FEATURES_OFF.split_whitespace().map(|name| (name.to_string(), Value::Bool(false))));
    let mut settings = json!({
        "approvalPolicy": "untrusted",
        "approvalsReviewer": "user",
        "config": {
            "features": features,
            "agents": {"enabled": false},
            "web_search": "disabled",
            // A profile could replace the session's variables.
            "allow_login_shell": false,
            // The git guard's variables have KEY in their names.
            "shell_environment_policy": {
                "inherit": "all",
                "ignore_default_excludes": true,
            },
            "mcp_servers": servers,
        },
    });
    match sandbox {
        Some(sandbox) => {
            settings["permissions"] = PROFILE.into();
            settings["config"]["default_permissions"] = PROFILE.into();
            settings["config"]["permissions"][PROFILE] = sandbox.profile();
        }
        // As on Claude Code, a command that the rules admit is not confined.
        None => settings["sandbox"] = "danger-full-access".into(),
    }
    settings
}

pub fn merge(into: &mut Value, from: &Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            from.iter().for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value));
        }
        (into, from) => *into = from.clone(),
    }
}

pub fn instructions(sandbox: Option<&Confinement>) -> String {
    let commands = match sandbox {
        Some(sandbox) => format!(
            "Commands run in a sandbox that you cannot leave: they write in the working directories and $TMPDIR, \
             git can read but not write, and the home folder is hidden but for toolchains and caches. They have {}.",
            if sandbox.has_network { "the network" } else { "no network" }
        ),
        None => {
            "To read, use cat, ls, rg, grep, find, head, tail, `sed -n 1,80p` and git status, diff, log and \
                 show, inside the working directories, with no variables, substitutions or loops."
                .into()
        }
    };
    format!(
        "The worker answers each approval request by fixed rules, so \"rejected by user\" means that they do not \
         allow the call. Do not ask for escalated permissions. Edit files with apply_patch. {commands}"
    )
}
