//! Frees disk space, for `gc` and `once`.

use anyhow::Result;

use crate::base::text::words;
use crate::config::Config;
use crate::daemon::Settings;
use crate::store::Store;
use crate::store::folder::StateFolder;
use crate::work::gc::{self, Depth, Report};

/// Before the first run there is nothing to free, and nothing is created.
pub async fn collect(config: Config, org: Option<&str>, depth: Depth<'_>) -> Result<Report> {
    if !StateFolder(&config.state_dir).database().exists() {
        return Ok(Report::default());
    }
    let store = Store::open(&config.state_dir)?;
    let mut contexts = Settings::new(config, store).contexts;
    contexts.retain(|context| org.is_none_or(|org| words::same(org, &context.org().name)));
    gc::collect(&contexts, depth).await
}
