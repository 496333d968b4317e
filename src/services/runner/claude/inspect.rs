//! `doctor`'s checks of Claude Code.
//!
//! The CLI is never started with the operator's login: a process that is
//! cut short while it refreshes a stored login can lose it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde_json::Value;

use super::runner::Claude;
use super::scripted_model::{self, Answer};
use super::{billing, keychain, launch};
use crate::base::clock::Clock;
use crate::base::loopback::LoopbackServer;
use crate::base::mcp::{ToolSpec, Tools};
use crate::base::process::{Vars, is_portable};
use crate::base::text::file;
use crate::config::environment::{LOGIN_TOKEN, diverts_claude};
use crate::config::finding::Finding;
use crate::config::session_settings::{McpServer, SessionSettings};
use crate::config::tool_rule::ToolRule;
use crate::config::{Config, Fixable, Org, paths};
use crate::model::{Ending, Fault, Provider, SessionState};
use crate::services::runner::Launch;
use crate::services::runner::interface::Runner;
use crate::services::runner::version::Release;
use crate::store::folder::RunFolder;

const RELEASE: Release = Release {
    runner: Provider::Claude,
    tested: "2.1.358",
    install: "install it with `npm install -g @anthropic-ai/claude-code`, or correct `claude.bin`",
    update: "run `claude update`",
};
const CONFIG_DIR: &str = "CLAUDE_CONFIG_DIR";
/// `.claude.json` grows with each project that the CLI has seen.
const ACCOUNT_FILE_LIMIT: u64 = 64 << 20;

/// Keeps the CLI from every request but those to the model.
pub fn keep_offline(vars: &mut Vars) {
    vars.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    vars.set("DISABLE_AUTOUPDATER", "1");
    vars.set("CLAUDE_CODE_MAX_RETRIES", "0");
}

/// The version, and then the pre-flight of a real run, with an empty Claude folder and a made-up token.
pub async fn cli(config: &Config, org: &Org) -> Result<Vec<Finding>> {
    let scratch = tempfile::Builder::new().prefix("agent-worker-doctor-").tempdir();
    let scratch = scratch.map_err(|error| {
        Fixable::new(
            "cannot make a scratch folder",
            format!("set TMPDIR to one that you can write to: {error}"),
        )
    })?;
    let (cwd, claude_dir) = (scratch.path().join("work"), scratch.path().join("claude"));
    [&cwd, &claude_dir].into_iter().try_for_each(std::fs::create_dir)?;
    let mut vars = config.child_vars(org)?;
    keep_offline(&mut vars);
    vars.set(CONFIG_DIR, paths::text(&claude_dir));
    vars.set("XDG_CACHE_HOME", paths::text(&scratch.path().join("cache")));
    vars.set("AGENT_WORKER_WORKSPACE", paths::text(&cwd));
    let version = RELEASE.check(&config.claude_bin, &cwd, &vars).await;
    if version.is_failure() {
        return Ok(vec![version]);
    }

    let routes =
        scripted_model::routes(|request| async move { Answer::text("Unused.").respond_to(&request) });
    let model = LoopbackServer::start(routes)?;
    let mut config = Config { claude_base_url: Some(model.url().into()), ..config.clone() };
    config.vars.set(LOGIN_TOKEN, "made-up-token-for-doctor");
    let launch = Launch {
        is_watched: false,
        is_guarded: false,
        config: &config,
        org,
        folder: RunFolder(scratch.path().join("run")),
        session_id: uuid::Uuid::new_v4().to_string(),
        known: SessionState::default(),
        cwd,
        vars,
        settings: SessionSettings {
            mcp_servers: Vec::new(),
            add_dirs: Vec::new(),
            ..org.tasks.session.clone()
        },
        system_prompt: String::new(),
    };
    let start = match preflight(&launch).await {
        Ok(()) => {
            Finding::ok("billing", "Claude Code takes the worker's flags, and would bill the subscription")
        }
        Err(Ending::Fault(Fault::Billing, cause)) => Finding::fail(
            "billing",
            cause,
            "check `claude.bin` and Claude Code's settings, or run `claude update`",
        ),
        Err(ending) => Finding::fail(
            "claude",
            ending.reason(),
            "run `claude update`, and check `claude.bin` and `tasks`",
        ),
    };
    Ok(vec![version, start])
}

async fn preflight(launch: &Launch<'_>) -> Result<(), Ending> {
    let mut session = Claude.start(launch, Arc::new(NoTools), None)?;
    let result = session.preflight().await;
    session.close().await;
    result
}

struct NoTools;

#[async_trait]
impl Tools for NoTools {
    fn list(&self) -> Vec<ToolSpec> {
        Vec::new()
    }

    async fn call(&self, name: &str, _: &Value) -> Result<String> {
        bail!("there is no tool `{name}`")
    }
}

/// Whether a login is there and could work, from the variable, the CLI's files and the Keychain.
pub async fn login(config: &Config) -> Finding {
    let fix = format!(
        "run `claude setup-token`, and put `{LOGIN_TOKEN}=<the token>` in {}",
        config.env_file().display()
    );
    let folder = config.vars.get(CONFIG_DIR).map_or_else(|| paths::home().join(".claude"), PathBuf::from);
    let stored = folder.join(".credentials.json");
    let is_wrapped = config.claude_bin.len() > 1
        || config.claude_bin.iter().any(|bin| !Path::new(bin).ends_with("claude"));
    let missing = format!("{LOGIN_TOKEN} is not set, and there is no {}", stored.display());
    let account = config.vars.get(CONFIG_DIR).map_or_else(paths::home, PathBuf::from).join(".claude.json");
    let has_api_key = read_json(&account).is_ok_and(|account| has_text(&account["primaryApiKey"]));
    match config.vars.get(LOGIN_TOKEN) {
        _ if has_api_key && !is_always_sandboxed(config) => Finding::fail(
            "login",
            format!(
                "{} holds `primaryApiKey`, a Console login that would be billed instead of the subscription",
                account.display()
            ),
            format!(
                "run `claude auth logout` and log in with the subscription, or set {CONFIG_DIR} to a folder for the worker alone"
            ),
        ),
        Some(token) if token.starts_with("sk-ant-api") => {
            Finding::fail("login", format!("{LOGIN_TOKEN} holds an API key, not a subscription's token"), fix)
        }
        Some(_) => {
            Finding::ok("login", format!("{LOGIN_TOKEN} is set; only a run can show that it is valid"))
        }
        None if is_sandboxed(config) => Finding::fail(
            "login",
            format!("{LOGIN_TOKEN} is not set, and a stored login stays outside the sandbox"),
            fix,
        ),
        None if keychain::has_login(&config.vars).await => {
            Finding::ok("login", "stored in the Keychain; only a run can show that it is valid")
        }
        None if stored.exists() => match stored_login_fault(&stored) {
            Some(fault) if is_wrapped || is_portable() => Finding::warn(
                "login",
                format!("{} {fault}; a wrapper or the Keychain may still hold a login", stored.display()),
                fix,
            ),
            Some(fault) => Finding::fail(
                "login",
                format!("{} {fault}", stored.display()),
                format!("run `claude auth login`, or {fix}"),
            ),
            None => Finding::ok(
                "login",
                format!("stored in {}; only a run can show that it is valid", stored.display()),
            ),
        },
        None if is_wrapped || is_portable() => {
            Finding::warn("login", format!("{missing}; a wrapper or the Keychain may still hold one"), fix)
        }
        None => Finding::fail("login", missing, fix),
    }
}

fn stored_login_fault(file: &Path) -> Option<String> {
    let login = match read_json(file) {
        Ok(stored) => stored["claudeAiOauth"].clone(),
        Err(cause) => return Some(cause),
    };
    let has_expired =
        login["expiresAt"].as_i64().is_some_and(|at| at < Clock::default().now().timestamp_millis());
    let fault = match (has_text(&login["accessToken"]), has_text(&login["refreshToken"])) {
        _ if !login.is_object() => "holds no subscription login",
        (false, _) => "has an empty token, which is what a refused refresh leaves",
        (true, false) if has_expired => "has an expired token, and none to refresh it with",
        _ => return None,
    };
    Some(fault.into())
}

/// The error quotes nothing of the file.
fn read_json(path: &Path) -> Result<Value, String> {
    let text =
        file::read_text(path, ACCOUNT_FILE_LIMIT).map_err(|error| format!("cannot be read: {error}"))?;
    serde_json::from_str(&text).map_err(|_| "is not valid JSON".into())
}

fn has_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.trim().is_empty())
}

fn is_sandboxed(config: &Config) -> bool {
    config.claude_bin.iter().any(|bin| Path::new(bin).ends_with("sandbox.sh"))
}

pub fn is_always_sandboxed(config: &Config) -> bool {
    is_sandboxed(config) && !config.claude_bin.iter().any(|word| word == "--except")
}

/// What the Claude settings of a checkout would divert, if the worker did not override them.
pub fn diversions_in(checkout: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for settings in billing::repository_settings(checkout) {
        names.extend(billing::variable_names(&settings).filter(|name| diverts_claude(name)));
        if settings["apiKeyHelper"].as_str().is_some_and(|helper| !helper.is_empty()) {
            names.push("apiKeyHelper".into());
        }
    }
    names
}

/// The setting that lets a session run any command at all.
pub fn unrestricted_bash(settings: &SessionSettings) -> Option<String> {
    if settings.permission_mode == "bypassPermissions" {
        return Some("`permission_mode: bypassPermissions`".into());
    }
    let is_open = |rule: &&str| {
        let Some(pattern) = rule.strip_prefix("Bash") else { return false };
        let command = pattern.trim_matches(['(', ')', '*', ':', ' ']);
        command.is_empty()
            || pattern.contains('*') && ["sh", "bash", "sh -c", "bash -c", "env"].contains(&command)
    };
    ToolRule::typed(&settings.allowed_tools).find(is_open).map(|rule| format!("`{rule}` in `allowed_tools`"))
}

/// The command that a run would start for this server, with its variables filled in. Empty for a remote one.
pub fn server_argv(server: &McpServer, vars: &Vars) -> Result<Vec<String>> {
    let entry = launch::server_entry(server, vars)?;
    let words = std::iter::once(&entry["command"]).chain(entry["args"].as_array().into_iter().flatten());
    Ok(words.filter_map(Value::as_str).map(String::from).collect())
}
