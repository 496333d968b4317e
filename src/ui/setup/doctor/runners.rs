//! Checks each runner that some session may use, and no other.

use super::claude;
use super::sessions::Planned;
use crate::base::clock::Clock;
use crate::config::Config;
use crate::config::finding::Finding;
use crate::config::runners::distinct;
use crate::model::Provider;
use crate::run::admission::pause::{self, Cause};
use crate::services::runner::codex;
use crate::store::Store;

pub fn in_use(sessions: &[Planned]) -> Vec<Provider> {
    distinct(sessions.iter().flat_map(|session| session.settings.runners.clone()))
}

pub async fn check(config: &Config, sessions: &[Planned<'_>]) -> Vec<Finding> {
    let on = |runner| sessions.iter().filter(move |session| session.settings.runners.contains(&runner));
    let (mut findings, uses_claude) = (Vec::new(), on(Provider::Claude).next().is_some());
    if uses_claude {
        findings.extend(claude::check(config).await);
    }
    if let Some(session) = on(Provider::Codex).next() {
        findings.extend(codex::inspect::check(config, session.org).await);
        findings.extend(unbound_dollars(config, on(Provider::Codex)));
    }
    findings.extend(paused(config));
    findings.extend(parallel_login(config).filter(|_| uses_claude));
    findings
}

fn unbound_dollars<'a>(config: &Config, unpriced: impl Iterator<Item = &'a Planned<'a>>) -> Option<Finding> {
    let has_dollar_limit = |session: &&Planned| {
        session.settings.max_cost_usd.is_some()
            || [&config.budget, &session.org.budget]
                .iter()
                .any(|budget| budget.day_usd.or(budget.week_usd).is_some())
    };
    let mut names = Vec::from_iter(unpriced.filter(has_dollar_limit).map(|session| session.name.as_str()));
    names.dedup();
    (!names.is_empty()).then(|| {
        let detail =
            format!("Codex gives no price, so no dollar limit binds its runs for {}", names.join(", "));
        Finding::warn("budget", detail, "limit them with `max_tokens`, `budget.day_runs` or `budget.reserve`")
    })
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

fn parallel_login(config: &Config) -> Option<Finding> {
    let token = crate::config::environment::LOGIN_TOKEN;
    (config.max_sessions > 1 && config.vars.get(token).is_none()).then(|| {
        let fix =
            format!("run `claude setup-token`, and put that long-lived token in the `env` file as {token}");
        Finding::warn("max_sessions", "parallel sessions can log each other out of one stored login", fix)
    })
}
