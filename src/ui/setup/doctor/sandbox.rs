//! Checks that the sandbox can start, if any session is set to use it.

use super::sessions::Planned;
use crate::config::Config;
use crate::config::finding::Finding;
use crate::services::sandbox::why_unavailable;

pub async fn check(config: &Config, sessions: &[Planned<'_>]) -> Option<Finding> {
    sessions.iter().find(|session| session.settings.sandbox.is_some())?;
    Some(match why_unavailable(&config.vars).await {
        None => Finding::ok("sandbox", "it can start"),
        Some(why) => Finding::fail("sandbox", why.cause, why.fix),
    })
}
