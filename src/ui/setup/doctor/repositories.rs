//! Checks an org's checkouts, and the settings that tasks get in each.

use std::path::Path;

use futures_util::StreamExt;

use super::commands;
use crate::base::process::find_program;
use crate::config::finding::Finding;
use crate::config::task_settings::TaskSettings;
use crate::config::{Config, Org};
use crate::services::runner::claude::inspect;
use crate::services::workspace::{self, Workplace};

/// Repositories are checked in parallel, since each check waits for a remote.
const AT_ONCE: usize = 8;

/// A fault is a failure in a repository that a Ready card or the configuration names, and a warning in any other.
pub async fn check(config: &Config, org: &Org, mut wanted: Vec<String>) -> Vec<Finding> {
    wanted.extend(org.repos.iter().map(|(name, _)| name.clone()));
    let (mut findings, mut workplaces) = (Vec::new(), Vec::<(Workplace, bool)>::new());
    let others = workspace::checkouts(org);
    for (name, is_wanted) in
        wanted.iter().map(|name| (name, true)).chain(others.iter().map(|other| (&other.name, false)))
    {
        match workspace::resolve(org, std::slice::from_ref(name)) {
            Ok(found) if workplaces.iter().any(|(known, _)| found.contains(known)) => {}
            Ok(found) => workplaces.extend(found.into_iter().map(|workplace| (workplace, is_wanted))),
            Err(why) => {
                let finding = Finding::fail(
                    "repositories",
                    why,
                    "clone the repository into the org, or correct its name",
                );
                findings.push(if is_wanted { finding } else { finding.as_warning() });
            }
        }
    }
    if workplaces.is_empty() && findings.is_empty() {
        let fix = format!("clone one into {}", org.layer.parent().unwrap_or(&config.root).display());
        findings.push(Finding::warn("repositories", "the org has no checkout for tasks to be done in", fix));
    }

    let shared = permissions("tasks", &org.tasks, &config.root, config, org);
    let each = workplaces.iter().map(|(workplace, is_wanted)| async {
        let mut found = repository(config, org, workplace).await;
        found.retain(|finding| !shared.iter().any(|known| known.detail == finding.detail));
        if *is_wanted { found } else { found.iter().map(Finding::as_warning).collect() }
    });
    findings.extend(futures_util::stream::iter(each).buffered(AT_ONCE).concat().await);
    [findings, shared].concat()
}

async fn repository(config: &Config, org: &Org, workplace: &Workplace) -> Vec<Finding> {
    let (check, checkout) = (format!("repository {}", workplace.name), &workplace.checkout);
    let (settings, vars) = (org.tasks_in(&workplace.name), config.child_vars(org).unwrap_or_default());
    let mut findings = vec![workspace::inspect(&check, workplace, settings, &vars).await];
    // A later step may run what an earlier one makes, such as `.venv/bin/pip`.
    let is_made =
        |step: usize, argv: &[String]| step > 0 && argv.first().is_some_and(|name| name.contains('/'));
    for (_, argv) in settings.setup.iter().enumerate().filter(|(step, argv)| !is_made(*step, argv)) {
        findings.extend(commands::program(&check, "setup", argv, checkout, &vars));
    }
    for (key, argv) in [("check", &settings.check), ("after", &settings.after)] {
        let Some(argv) = argv else { continue };
        let may_be_made = !settings.setup.is_empty()
            && argv.first().is_some_and(|name| name.contains('/') && !name.starts_with('/'));
        // Such as `.venv/bin/python` after `python3 -m venv .venv`.
        let folder = argv.first().and_then(|name| Some(name.split_once('/')?.0));
        let is_made = may_be_made
            && settings.setup.iter().flatten().any(|word| Some(word.as_str()) == folder && word != ".");
        let found = if is_made { Vec::new() } else { commands::program(&check, key, argv, checkout, &vars) };
        findings.extend(
            found.into_iter().map(|finding| if may_be_made { finding.as_warning() } else { finding }),
        );
        if argv.iter().any(|word| Path::new(word).ends_with("open-pr.sh"))
            && find_program("gh", checkout, &vars).is_none()
        {
            let detail = "open-pr.sh needs `gh`, which is not on PATH";
            findings.push(Finding::fail(&check, detail, "install the GitHub CLI, and run `gh auth login`"));
        }
    }
    findings.extend(inspect::diversions_in(checkout).into_iter().map(|name| {
        let detail =
            format!("its Claude settings set {name}, which would divert billing; the worker overrides it");
        Finding::warn(&check, detail, "remove it from .claude/settings.json")
    }));
    findings.extend(permissions(&check, settings, checkout, config, org));
    findings
}

fn permissions(check: &str, settings: &TaskSettings, cwd: &Path, config: &Config, org: &Org) -> Vec<Finding> {
    let mut findings = commands::session(check, &settings.session, cwd, config, org);
    if settings.expose_token {
        let detail = "`expose_token` lets a session read and change all that the board's token can";
        findings.push(Finding::warn(check, detail, "turn it off; the worker's own tools need no token"));
    }
    findings
}
