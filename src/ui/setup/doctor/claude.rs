//! Checks Claude Code, its login, and settings that would change who is billed.

use crate::base::process::Vars;
use crate::config::Config;
use crate::config::environment::diverts_claude;
use crate::config::finding::Finding;
use crate::services::runner::claude::inspect;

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
    findings.push(inspect::login(config).await);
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
