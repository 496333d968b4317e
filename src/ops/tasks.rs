//! Finds the task or the repository that a person means.

use anyhow::{Result, bail};

use crate::config::{Config, Org, Usage, paths};
use crate::model::Run;
use crate::services::workspace;
use crate::store::{Store, runs};

/// How far back a workspace is looked for.
const RECENT_RUNS: u32 = 1000;

/// A run of the task that `typed` names by its id, its link, one of its runs or `last`.
/// Without it, of the task in whose workspace this process runs.
pub fn find(store: &Store, typed: Option<&str>) -> Result<Run> {
    let run = match typed {
        Some(typed) => store.read(|db| runs::find(db, typed))?,
        None => {
            let here = std::env::current_dir()?;
            let is_here = |run: &Run| {
                run.task_id().is_some()
                    && run.workspace.as_ref().is_some_and(|path| here.starts_with(paths::real(path)))
            };
            let found = store.read(|db| runs::newest(db, Some(RECENT_RUNS)))?.into_iter().find(is_here);
            found.ok_or_else(|| Usage("name a task, or run this in a task's workspace".into()))?
        }
    };
    require_task(&run).map(|()| run)
}

pub fn require_task(run: &Run) -> Result<()> {
    if run.task_id().is_none() {
        bail!(Usage(format!("{} is not a task's", run.label())));
    }
    Ok(())
}

/// The org and the repository of the checkout or workspace that holds the working directory.
pub fn checkout_here(config: &Config) -> Option<(&Org, String)> {
    let here = paths::real(&std::env::current_dir().ok()?);
    config.orgs.iter().find_map(|org| {
        let checkouts = workspace::checkouts(org).into_iter();
        let around =
            checkouts.filter(|repo| here.starts_with(paths::real(&repo.checkout))).map(|repo| repo.name);
        let in_workspace = here.strip_prefix(paths::real(&config.workspaces_dir).join(&org.name)).ok();
        let of_workspace = in_workspace.and_then(|rest| Some(rest.iter().nth(1)?.to_str()?.to_string()));
        let is_usable = |name: &String| workspace::resolve(org, std::slice::from_ref(name)).is_ok();
        Some((org, around.chain(of_workspace).find(is_usable)?))
    })
}
