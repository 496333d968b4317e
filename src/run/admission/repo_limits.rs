//! Which repositories and checkouts have room for another run.

use std::path::{Path, PathBuf};

use crate::config::task_settings::Isolation;
use crate::config::{Org, paths};
use crate::run::Context;
use crate::run::live::Needs;
use crate::services::workspace;

/// How many tasks may run in a repository at once.
pub fn cap(org: &Org, repo: &str) -> Option<usize> {
    let settings = org.tasks_in(repo);
    if settings.isolation == Isolation::None { Some(1) } else { settings.max_sessions }
}

/// The real path of the checkout, if the repository's tasks work in it.
fn checkout_in_place(org: &Org, repo: &str) -> Option<PathBuf> {
    let is_in_place = org.tasks_in(repo).isolation == Isolation::None;
    let workplace = is_in_place.then(|| workspace::resolve(org, &[repo.into()]))?.ok()?.pop()?;
    Some(paths::real(&workplace.checkout))
}

/// The first of a task's repositories that has as many runs as it may have.
pub fn busy_repo<'a>(context: &Context, repos: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    let (org, live) = (context.org(), context.shared.live.in_slots());
    let folders: Vec<_> = live.iter().flat_map(|other| &other.needs.folders).collect();
    repos.into_iter().find(|repo| {
        let runs =
            live.iter().filter(|other| other.key.org == org.name && other.needs.repos.contains(repo)).count();
        let is_taken = |checkout: PathBuf| folders.iter().any(|folder| folder.starts_with(&checkout));
        cap(org, repo).is_some_and(|cap| runs >= cap)
            || (!folders.is_empty() && checkout_in_place(org, repo).is_some_and(is_taken))
    })
}

/// Whether the folder is in a checkout that a live task uses.
pub fn has_task(shared: &crate::run::Shared, folder: &Path) -> bool {
    let tasks = shared.live.in_slots().into_iter().filter(|other| !other.needs.repos.is_empty());
    tasks.flat_map(|task| task.needs.folders).any(|checkout| paths::real(folder).starts_with(checkout))
}

/// A slot, and room in each of the task's repositories.
pub fn needs_of_task(org: &Org, repos: Vec<String>) -> Needs {
    Needs {
        slot: true,
        folders: repos.iter().filter_map(|repo| checkout_in_place(org, repo)).collect(),
        repos,
    }
}
