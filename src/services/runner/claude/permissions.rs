//! Which tools a session is offered and allowed, and which paths it is denied.

use std::path::{Path, PathBuf};

use crate::config::paths;
use crate::config::session_settings::SessionSettings;

/// None of these schedules, sends a message or leaves the workspace.
const OFFERED: [&str; 8] = ["Bash", "Read", "Edit", "Write", "Glob", "Grep", "Skill", "Agent"];
/// Offering these without an allow rule would only spend tokens on denials.
const OFFERED_WHEN_ALLOWED: [&str; 3] = ["WebFetch", "WebSearch", "NotebookEdit"];
const EDITING: [&str; 3] = ["Edit", "Write", "NotebookEdit"];

/// The CLI's own plan mode would deny the worker's tools, so the gate keeps a read-only run from writing.
pub fn mode(settings: &SessionSettings) -> &'static str {
    if settings.read_only { "dontAsk" } else { settings.permission_mode }
}

pub fn offered(settings: &SessionSettings) -> String {
    let is_allowed = |tool: &&str| {
        settings.permission_mode == "bypassPermissions"
            || settings.allowed_tools.iter().any(|rule| rule.contains(tool))
    };
    OFFERED
        .into_iter()
        .chain(OFFERED_WHEN_ALLOWED.into_iter().filter(is_allowed))
        .filter(|tool| !(settings.read_only && EDITING.contains(tool)))
        .collect::<Vec<_>>()
        .join(",")
}

pub fn allow_rules(settings: &SessionSettings, readable: &[PathBuf]) -> Vec<String> {
    let servers = settings.mcp_servers.iter().flat_map(|server| server_rules(&server.name, &server.allow));
    let commands = settings.allowed_commands.iter().map(|line| command_rule(line));
    let reads = readable.iter().map(|folder| format!("Read({}/**)", pattern(&paths::real(folder))));
    ["mcp__worker", "Skill"]
        .map(String::from)
        .into_iter()
        .chain(settings.sandbox.iter().map(|_| "Bash".into()))
        .chain(servers)
        .chain(reads)
        .chain(commands)
        .collect()
}

/// A bare `*` would let any text stand in its place.
fn command_rule(line: &str) -> String {
    let escaped = line.replace('*', r"\*").replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)");
    format!("Bash({escaped})")
}

/// Deny beats allow, so a denied folder that holds a needed one is denied piece by piece.
pub fn deny_rules(settings: &SessionSettings, denied: &[PathBuf], needed: &[PathBuf]) -> Vec<String> {
    let needed: Vec<_> = needed.iter().map(|path| paths::real(path)).collect();
    let mut open: Vec<_> = denied.iter().map(|path| paths::real(path)).collect();
    let mut rules = Vec::new();
    while let Some(path) = open.pop() {
        if !needed.iter().any(|needed| needed.starts_with(&path)) {
            let pattern = pattern(&path) + if path.is_file() { "" } else { "/**" };
            rules.extend(["Read", "Edit"].map(|tool| format!("{tool}({pattern})")));
        } else if !needed.contains(&path) {
            open.extend(paths::entries(&path));
        }
    }
    let servers = settings.mcp_servers.iter().flat_map(|server| server_rules(&server.name, &server.deny));
    rules.into_iter().chain(servers).collect()
}

pub fn edit_rule(folder: &Path) -> String {
    format!("Edit({}/**)", pattern(folder))
}

fn server_rules(server: &str, globs: &[String]) -> impl Iterator<Item = String> {
    globs.iter().map(
        move |glob| if glob == "*" { format!("mcp__{server}") } else { format!("mcp__{server}__{glob}") },
    )
}

/// An absolute path in a rule starts with two slashes, and follows gitignore's syntax.
fn pattern(path: &Path) -> String {
    let escape = |c: char| "*?[]()\\".contains(c).then_some('\\').into_iter().chain([c]);
    std::iter::once('/').chain(paths::text(path).chars().flat_map(escape)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::task_settings::TaskSettings;
    use crate::config::yaml::Node;

    #[test]
    fn a_workspace_inside_a_denied_folder_stays_reachable() {
        let state = tempfile::tempdir().unwrap();
        let root = paths::real(state.path());
        for folder in ["runs", "work/a", "work/b"] {
            std::fs::create_dir_all(root.join(folder)).unwrap();
        }
        let settings = TaskSettings::read(Path::new("f"), "", &Node::Null).unwrap().session;
        let mut rules = deny_rules(&settings, std::slice::from_ref(&root), &[root.join("work/a")]);
        rules.retain(|rule| rule.starts_with("Read"));
        rules.sort();
        assert_eq!(rules, ["runs", "work/b"].map(|folder| format!("Read(/{}/{folder}/**)", root.display())));
    }
}
