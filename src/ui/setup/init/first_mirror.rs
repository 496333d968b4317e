//! Offers to build the org's memory index.

use std::path::Path;

use anyhow::Result;

use super::Options;
use super::ask::question;
use super::setup::Setup;
use crate::config::Config;
use crate::daemon::Code;
use crate::services::memory::index;
use crate::ui::setup::mirror;

/// The set-up is saved by now and works without memory, so a failure here is only reported.
pub async fn offer(file: &Path, setup: &Setup, options: &Options) -> Result<()> {
    let Ok(config) = Config::load(file) else { return Ok(()) };
    let org = config.org(&setup.org.name)?;
    if options.mirror.is_none() && index::path(&config.state_dir, &org.name).exists() {
        return Ok(());
    }
    let asked =
        question("--mirror", &options.mirror, "Build the first mirror, for runs to recall from?").or("yes");
    let report = |error: &anyhow::Error| errln!("error: {error:#}");
    let is_built = match setup.asker.confirm(asked).await {
        Ok(true) => matches!(mirror::build(&config, org, false).await.inspect_err(report), Ok(Code::Fine)),
        Err(error) if options.mirror.is_some() => return Err(error),
        _ => false,
    };
    if !is_built {
        outln!("`agent-worker mirror {:?}` builds the mirror later.", org.name);
    }
    Ok(())
}
