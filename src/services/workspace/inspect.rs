//! `doctor`'s checks of a checkout. Nothing is fetched into it.

use std::time::Duration;

use anyhow::Result;

use super::Workplace;
use super::git::{self, Git};
use crate::base::process::Vars;
use crate::config::finding::Finding;
use crate::config::task_settings::{Isolation, TaskSettings};

const LIMIT: Duration = Duration::from_secs(20);

pub async fn inspect(check: &str, workplace: &Workplace, settings: &TaskSettings, vars: &Vars) -> Finding {
    if settings.isolation == Isolation::None {
        return Finding::ok(check, format!("{}, worked in directly", workplace.checkout.display()));
    }
    let found =
        starting_point(check, &Git::new(&workplace.checkout, vars, LIMIT), settings.base.as_deref()).await;
    found.unwrap_or_else(|error| {
        Finding::fail(check, format!("{error:#}"), "see that `git status` works there")
    })
}

async fn starting_point(check: &str, git: &Git, base: Option<&str>) -> Result<Finding> {
    let folder = git.folder.display();
    let (remote, branch) = super::remote::remote_and_branch(git, base).await?;
    let remote = remote.as_deref();
    let (wanted, branch) = (base.unwrap_or("HEAD"), branch.unwrap_or("HEAD"));

    let fetched = format!("refs/remotes/{}/{branch}", remote.unwrap_or("origin"));
    let mut has_base = git.commits(&[wanted, &fetched]).await?.iter().any(Option::is_some);
    let mut unreachable = None;
    if let Some(remote) = remote.filter(|_| base != Some("HEAD")) {
        let output = git.spawn(&["ls-remote", "--", remote, branch]).output(LIMIT, 64 << 10).await?;
        has_base |= output.succeeded() && !output.stdout.trim().is_empty();
        unreachable =
            (!output.succeeded()).then(|| format!("cannot reach `{remote}`: {}", git::error_line(&output)));
    }
    Ok(match (has_base, base, unreachable) {
        (false, None, _) => {
            Finding::fail(check, format!("{folder} has no commit to start from"), "make a first commit there")
        }
        (false, Some(base), _) => Finding::fail(
            check,
            format!("{folder} has no branch, tag or commit `{base}`"),
            "correct `tasks.base`",
        ),
        (true, _, Some(why)) => Finding::warn(
            check,
            format!("tasks would start from the last fetch, since git {why}"),
            format!("make `git fetch` work in {folder} without a prompt"),
        ),
        (true, _, None) => Finding::ok(check, folder.to_string()),
    })
}
