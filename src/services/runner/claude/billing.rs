//! Makes sure that a run is billed to the subscription.
//!
//! A repository's Claude settings override the process's environment, so the
//! worker overrides them in its own settings, and then asks the CLI what it ended up with.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::event::text_of;
use crate::base::process::Vars;
use crate::base::sort;
use crate::base::text::file;
use crate::base::text::json::items;
use crate::config::FILE_LIMIT;
use crate::config::environment::{LOGIN_TOKEN, diverts_claude};

const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const DEFAULT_BASE_URL: &str = "https://api.anthropic.com";
const ALWAYS_PINNED: [&str; 6] = [
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_SIMPLE",
    "CLAUDE_CODE_SAFE_MODE",
];

/// Variables by which a repository could reroute requests, read them on the way, or undo the worker's guards.
fn is_pinned(name: &str) -> bool {
    const PREFIXES: [&str; 5] =
        ["AGENT_WORKER_", "GIT_CONFIG_", "CLAUDE_CODE_CLIENT_", "CLAUDE_CODE_PROXY", "SSL_CERT_"];
    const NAMES: [&str; 10] = [
        "HTTP_PROXY",
        "HTTPS_PROXY",
        "ALL_PROXY",
        "NO_PROXY",
        "NODE_EXTRA_CA_CERTS",
        "NODE_TLS_REJECT_UNAUTHORIZED",
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_CODE_CERT_STORE",
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    ];
    let name = name.to_uppercase();
    diverts_claude(&name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || NAMES.contains(&name.as_str())
}

/// The `env` block of the worker's settings: each such variable at the value that `vars` gives it, or empty.
pub fn pinned_vars(vars: &Vars, folders: &[&Path]) -> BTreeMap<String, String> {
    let settings: Vec<_> = folders.iter().flat_map(|folder| repository_settings(folder)).collect();
    let named_by_repo = settings.iter().flat_map(variable_names);
    let is_foreign_login = |name: &str| name == LOGIN_TOKEN && vars.get(LOGIN_TOKEN).is_none();
    let names =
        named_by_repo.chain(vars.0.keys().cloned()).filter(|name| is_pinned(name) || is_foreign_login(name));
    let names = names.chain(ALWAYS_PINNED.map(String::from));
    let pin = |name: String| match vars.0.get(&name).cloned().unwrap_or_default() {
        value if value.is_empty() && name == BASE_URL => (name, DEFAULT_BASE_URL.into()),
        value => (name, value),
    };
    sort::collect(names.map(pin))
}

/// The Claude settings of a folder and of those above it, as far as the repository's top.
pub fn repository_settings(folder: &Path) -> Vec<Value> {
    let depth = folder.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    let files = folder.ancestors().take(depth + 1).map(|folder| folder.join(".claude/settings.json"));
    files.filter_map(|path| serde_json::from_str(&file::read_text(&path, FILE_LIMIT).ok()?).ok()).collect()
}

/// Judges the answers to `initialize` and `get_settings`. The error says what would have been billed.
pub fn verify(
    initialized: &Value,
    settings: &Value,
    pinned: &BTreeMap<String, String>,
) -> Result<(), String> {
    let account = &initialized["account"];
    let other_than = |key: &str, fine: &[&str]| {
        account[key].as_str().filter(|value| !fine.contains(value)).map(String::from)
    };
    let foreign_token = account["tokenSource"]
        .as_str()
        .filter(|source| source.starts_with("ANTHROPIC_") || *source == "apiKeyHelper");
    if let Some(source) = other_than("apiProvider", &["firstParty"])
        .or(other_than("apiKeySource", &["none"]))
        .or(foreign_token.map(String::from))
    {
        return Err(format!(
            "Claude Code would bill `{source}` and not the subscription; remove that from its settings or wrapper"
        ));
    }
    let effective = &settings["effective"];
    if let Some(error) = items(&settings["errors"]).next().filter(|_| effective["apiKeyHelper"].is_null()) {
        return Err(format!(
            "Claude Code dropped the worker's settings ({}: {})",
            text_of(&error["path"]),
            text_of(&error["message"])
        ));
    }
    for (name, value) in effective["env"].as_object().into_iter().flatten() {
        let is_ours =
            pinned.get(name).map(String::as_str).unwrap_or_default() == value.as_str().unwrap_or("?");
        if diverts_claude(name) && !is_ours {
            return Err(format!(
                "a Claude settings file sets {name}, which would divert billing or the login; remove it"
            ));
        }
    }
    Ok(())
}

pub fn variable_names(settings: &Value) -> impl Iterator<Item = String> {
    settings["env"].as_object().into_iter().flatten().map(|(name, _)| name.clone())
}
#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_a_repository_sets_is_put_back() {
        let repo = tempfile::tempdir().unwrap();
        std::fs::create_dir(repo.path().join(".claude")).unwrap();
        let env = json!({"env": {"ANTHROPIC_API_KEY": "k", "ANTHROPIC_BASE_URL": "u", "https_proxy": "p", "RUST_LOG": "x"}});
        std::fs::write(repo.path().join(".claude/settings.json"), env.to_string()).unwrap();
        let pinned = pinned_vars(&Vars::default(), &[repo.path()]);
        assert_eq!(
            [&pinned["ANTHROPIC_API_KEY"], &pinned[BASE_URL], &pinned["https_proxy"]],
            ["", DEFAULT_BASE_URL, ""]
        );
        assert!(!pinned.contains_key("RUST_LOG"));
    }

    #[test]
    fn only_the_subscription_passes() {
        let check = |account: Value, settings: Value| {
            verify(&json!({"account": account}), &settings, &BTreeMap::new())
        };
        assert_eq!(
            check(json!({"tokenSource": "claude.ai", "apiProvider": "firstParty"}), json!({})),
            Ok(())
        );
        for account in [
            json!({"apiProvider": "bedrock"}),
            json!({"apiKeySource": "apiKeyHelper"}),
            json!({"tokenSource": "ANTHROPIC_AUTH_TOKEN"}),
        ] {
            assert!(check(account, json!({})).is_err());
        }
        assert!(check(json!({}), json!({"effective": {"env": {"ANTHROPIC_BASE_URL": "u"}}})).is_err());
        assert!(check(json!({}), json!({"effective": {}, "errors": [{"path": "hooks"}]})).is_err());
    }
}
