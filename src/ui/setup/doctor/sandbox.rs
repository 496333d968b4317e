//! Checks that the sandbox can start, if any session is set to use it.

use crate::config::Config;
use crate::config::finding::Finding;
use crate::services::sandbox::why_unavailable;
use crate::store::Store;
use crate::work::agent::Roster;
use crate::work::job::{self, Action};

pub async fn check(config: &Config) -> Option<Finding> {
    is_used(config).then_some(())?;
    Some(match why_unavailable(&config.vars).await {
        None => Finding::ok("sandbox", "it can start"),
        Some(why) => Finding::fail("sandbox", why.cause, why.fix),
    })
}

fn is_used(config: &Config) -> bool {
    let mut tasks =
        config.orgs.iter().flat_map(|org| org.repos.iter().map(|(_, tasks)| tasks).chain([&org.tasks]));
    let roster =
        Store::in_memory().and_then(|store| store.read(|db| Roster::load(config, db))).unwrap_or_default();
    tasks.any(|tasks| tasks.session.sandbox.is_some())
        || roster.agents.iter().any(|agent| agent.settings.sandbox.is_some())
        || job::load(config)
            .jobs
            .iter()
            .any(|job| matches!(&job.action, Action::Claude { settings, .. } if settings.sandbox.is_some()))
}
