//! `doctor`'s checks of Codex, and the command that logs it in.
//!
//! The checks never start the CLI with the login: a process that is cut short while it refreshes one can lose it.

use std::process::Command;

use serde_json::Value;

use super::billing;
use crate::base::process::Vars;
use crate::base::text::file;
use crate::config::codex::{CodexSettings, ModelServer};
use crate::config::finding::Finding;
use crate::config::{Config, FILE_LIMIT, Org, paths};
use crate::model::Provider;
use crate::services::runner::version::Release;

const RELEASE: Release = Release {
    runner: Provider::Codex,
    tested: "0.177.3",
    install: "install it with `npm install -g @openai/codex`, or correct `codex.bin`",
    update: "run `npm install -g @openai/codex`",
};
const LOG_IN: &str = "run `agent-worker login codex`";
/// Keys of `config.toml` that change where requests go.
const ADDRESSES: [&str; 2] = ["openai_base_url", "chatgpt_base_url"];

pub async fn check(config: &Config, org: &Org) -> Vec<Finding> {
    let mut findings = vec![
        version(config, org).await.unwrap_or_else(|error| Finding::of_error("codex", &error, "try again")),
    ];
    match &config.codex.server {
        Some(server) => findings.push(own_server(config, server)),
        None => {
            findings.push(login(&config.codex));
            findings.extend(other_addresses(&config.codex));
        }
    }
    findings
}

/// With `by_device_code` it needs no browser on this machine.
pub fn login_command(config: &Config, by_device_code: bool) -> Command {
    let mut argv = config.codex.bin.iter();
    let mut command = Command::new(argv.next().map_or("codex", String::as_str));
    command.args(argv).arg("login").args(by_device_code.then_some("--device-auth"));
    command.env_clear().envs(billing::cli_vars(&config.codex, &config.vars_with(Vars::default())).0);
    command
}

async fn version(config: &Config, org: &Org) -> anyhow::Result<Finding> {
    let scratch = tempfile::Builder::new().prefix("agent-worker-doctor-").tempdir()?;
    let mut vars = billing::cli_vars(&config.codex, &config.child_vars(org)?);
    vars.set("CODEX_HOME", paths::text(scratch.path()));
    Ok(RELEASE.check(&config.codex.bin, scratch.path(), &vars).await)
}

fn own_server(config: &Config, server: &ModelServer) -> Finding {
    let origin =
        url::Url::parse(&server.base_url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
    match billing::server_key(config) {
        Ok(_) => Finding::ok("codex login", format!("none is needed; requests go to {origin}")),
        Err(error) => {
            Finding::fail("codex login", error.to_string(), "set the variable, or remove `key_env`")
        }
    }
}

fn login(codex: &CodexSettings) -> Finding {
    let path = codex.home.join("auth.json");
    let about = |what: &str| format!("{} {what}", path.display());
    let stored = file::read_text(&path, FILE_LIMIT)
        .map(|text| serde_json::from_str::<Value>(&text).unwrap_or_default());
    match stored {
        Err(_) if own_keys(codex).iter().any(|key| key == "cli_auth_credentials_store") => {
            Finding::warn("codex login", about("is not there; a keyring may still hold a login"), LOG_IN)
        }
        Err(error) => Finding::fail("codex login", about(&format!("cannot be read: {error}")), LOG_IN),
        Ok(login) if login["auth_mode"] != "chatgpt" && login["OPENAI_API_KEY"].is_string() => {
            Finding::fail("codex login", about("holds an API key, not a subscription's login"), LOG_IN)
        }
        Ok(login) if login["tokens"].is_object() => {
            Finding::ok("codex login", about("holds one; only a run can show that it is valid"))
        }
        Ok(_) => Finding::fail("codex login", about("holds no subscription's login"), LOG_IN),
    }
}

fn other_addresses(codex: &CodexSettings) -> impl Iterator<Item = Finding> {
    own_keys(codex).into_iter().filter(|key| ADDRESSES.contains(&key.as_str())).map(|key| {
        let detail =
            format!("{} sets `{key}`, and the login goes there", codex.home.join("config.toml").display());
        Finding::warn("billing", detail, "remove it, unless you trust that gateway and know whom it bills")
    })
}

/// Those of the operator's `config.toml` that stand before its first table.
fn own_keys(codex: &CodexSettings) -> Vec<String> {
    let text = file::read_text(&codex.home.join("config.toml"), FILE_LIMIT).unwrap_or_default();
    let top = text.lines().map(str::trim).take_while(|line| !line.starts_with('['));
    top.filter_map(|line| Some(line.split_once('=')?.0.trim().to_string())).collect()
}
