//! Checks Claude Code, its login, and settings that would change who is billed.

use crate::base::clock::Clock;
use crate::base::process::Vars;
use crate::config::Config;
use crate::config::environment::diverts_claude;
use crate::config::finding::Finding;
use crate::run::admission::pause::{self, Cause};
use crate::services::runner::claude::inspect;
use crate::store::Store;

pub async fn check(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    // An org whose `env_file` is at fault has a finding of its own.
    if let Some(org) = config.orgs.iter().find(|org| config.org_vars(org).is_ok()) {
        let could_not_try = |error| vec![Finding::of_error("claude", &error, "try again")];
        findings.extend(inspect::cli(config, org).await.unwrap_or_else(could_not_try));
    }
    findings.extend(diverting_variables(&config.vars));
    findings.extend(config.claude_base_url.iter().map(|url| {
        let host = url::Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        let fix = "remove `claude.base_url`, unless you trust that gateway and know whom it bills";
        Finding::warn("billing", format!("requests and the login token go to {host}"), fix)
    }));
    findings.push(inspect::login(config));
    findings.extend(paused(config));
    findings
}

pub fn diverting_variables(vars: &Vars) -> Vec<Finding> {
    let names = vars.0.keys().filter(|name| diverts_claude(name) && vars.get(name).is_some());
    let warn = |name| {
        let detail = format!("{name} is set; the worker withholds it, so it has no effect on runs");
        Finding::warn("billing", detail, "remove it from the worker's environment and `env` files")
    };
    names.map(warn).collect()
}

/// Reports an active pause. A run that was refused is the only evidence of a bad login.
fn paused(config: &Config) -> Option<Finding> {
    let pauses = Store::open_untouched(&config.state_dir).ok()?.read(pause::all).ok()?;
    let holding = pauses.into_iter().filter(|pause| pause.holds_at(Clock::default().now()));
    holding.max_by_key(|pause| pause.cause == Cause::Login).map(|pause| match pause.cause {
        Cause::Login => {
            Finding::fail("login", pause.to_string(), "renew the login, and run `agent-worker resume`")
        }
        _ => Finding::warn("pause", pause.to_string(), "wait, or run `agent-worker resume`"),
    })
}
