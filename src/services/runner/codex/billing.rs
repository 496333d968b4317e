//! Makes sure that a run is billed to the subscription, or goes to the operator's own server.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::message::text_of;
use crate::base::process::Vars;
use crate::base::sort;
use crate::base::text::json::items;
use crate::base::text::{file, secrets};
use crate::config::codex::{CodexSettings, ModelServer};
use crate::config::{Config, paths};
use crate::model::{Ending, Fault};
use crate::services::runner::Limits;

/// The provider under which the CLI knows `codex.server`. Its threads are stored with this name.
pub const OWN_PROVIDER: &str = "agent_worker";
const SUBSCRIPTION_PROVIDER: &str = "openai";

pub fn create_home(codex: &CodexSettings) -> Result<()> {
    file::create_private_dir(&codex.home)
        .with_context(|| format!("cannot create {}; check `codex.home`", codex.home.display()))
}

/// The CLI's variables: none that could name a key, a login or an address.
pub fn cli_vars(codex: &CodexSettings, vars: &Vars) -> Vars {
    let mut vars = vars.clone();
    vars.0.retain(|name, _| !name.starts_with("OPENAI_") && !name.starts_with("CODEX_"));
    vars.set("CODEX_HOME", paths::text(&codex.home));
    vars
}

pub fn provider(codex: &CodexSettings) -> &'static str {
    if codex.server.is_some() { OWN_PROVIDER } else { SUBSCRIPTION_PROVIDER }
}

/// The key of `codex.server`, if it needs one.
pub fn server_key(config: &Config) -> Result<Option<&str>> {
    let key = |name| {
        let key = config.vars.get(name);
        key.inspect(|key| secrets::register(key)).with_context(|| {
            format!("codex.server.key_env: {name} is not set; add it to {}", config.env_file().display())
        })
    };
    config.codex.key_env().map(key).transpose()
}

pub fn provider_entry(server: &ModelServer) -> Value {
    json!({"name": "codex.server", "base_url": server.base_url})
}

/// Judges the answer to `account/read`.
pub fn verify_account(answer: &Value) -> Result<(), Ending> {
    match answer["account"]["type"].as_str() {
        Some("chatgpt") => Ok(()),
        None if answer["requiresOpenaiAuth"] != false => {
            Err(Ending::LoginRefused("it is not logged in".into()))
        }
        None => Err(other_provider()),
        Some(kind) => Err(Ending::fault(
            Fault::Billing,
            format!("Codex would bill `{kind}` and not the subscription; run `agent-worker login codex`"),
        )),
    }
}

/// Judges the answer to `thread/start` or `thread/resume`.
pub fn verify_provider(answer: &Value, expected: &str, is_resume: bool) -> Result<(), Ending> {
    match answer["modelProvider"] == expected {
        true => Ok(()),
        false if is_resume => Err(Ending::SessionLost),
        false => Err(other_provider()),
    }
}

fn other_provider() -> Ending {
    let cause = "Codex would use another provider than the subscription; \
        remove `model_provider` from the config.toml in `codex.home`, and set `codex.server` for your own model";
    Ending::fault(Fault::Billing, cause)
}

/// The service would not refuse such a run: it would take the price from the credits.
pub fn refuse_overage(limits: &Limits) -> Result<(), Ending> {
    let message = "further work would be paid for with credits. Set `codex.allow_overage: true` to go on at that price.";
    match limits.overage {
        true => Err(Ending::UsageLimit { resets_at: limits.resets_at, message: message.into() }),
        false => Ok(()),
    }
}

/// From the answer to `config/read`: the `projects` entries that turn off each repository's `.codex/` that would load.
/// Others get none, because an entry also keeps the CLI from reading `AGENTS.md`.
pub fn distrust(answer: &Value) -> Map<String, Value> {
    let folders = items(&answer["layers"])
        .filter(|layer| layer["name"]["type"] == "project" && layer["disabledReason"].is_null())
        .filter_map(|layer| Path::new(text_of(&layer["name"]["dotCodexFolder"])).parent());
    sort::collect(folders.map(|folder| (paths::text(folder), json!({"trust_level": "untrusted"}))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_subscription_passes() {
        let verdict = |answer| format!("{:?}", verify_account(&answer));
        assert_eq!(verdict(json!({"account": {"type": "chatgpt"}})), "Ok(())");
        assert!(verdict(json!({"account": {"type": "apiKey"}})).contains("Billing"));
        assert!(verdict(json!({"account": null, "requiresOpenaiAuth": false})).contains("Billing"));
        assert!(verdict(json!({"account": null, "requiresOpenaiAuth": true})).contains("LoginRefused"));
    }
}
