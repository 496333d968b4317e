//! `--repo`: a repository's `setup` and `check`, run once in a scratch workspace.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::base::process::SystemProcesses;
use crate::base::process::descendants::{self, RUN_VARIABLE};
use crate::base::text::{cut, fence, secrets, words};
use crate::config::finding::Finding;
use crate::config::{Config, Org, Usage};
use crate::model::new_id;
use crate::services::workspace::{self, PrepareError, probe};

/// It fits the report's line, so that the end of the output is not cut off.
const OUTPUT_LIMIT: usize = 700;

/// The org and the repository that `NAME` or `ORG/NAME` means.
pub fn find<'a>(config: &'a Config, typed: &str) -> Result<(&'a Org, String), Usage> {
    let (mut found, mut faults) = (Vec::new(), Vec::new());
    for org in &config.orgs {
        match workspace::resolve(org, &[typed.into()]) {
            Ok(places) => found.extend(places.into_iter().map(|place| (org, place.name))),
            Err(why) => faults.push(format!("{}: {why}", org.name)),
        }
    }
    found.retain(|(org, _)| {
        typed.split_once('/').and_then(|(name, _)| config.org(name).ok()).is_none_or(|named| named == *org)
    });
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => Err(Usage(format!("--repo: {}", faults.join("; ")))),
        [(org, name), ..] => {
            Err(Usage(format!("--repo: several orgs have `{name}`; write one as `{}/{name}`", org.name)))
        }
    }
}

pub async fn check(config: &Config, org: &Org, repo: &str) -> Vec<Finding> {
    let could_not_try = |error| vec![Finding::of_error(&format!("setup of {repo}"), &error, "try again")];
    let findings = run(config, org, repo).await.unwrap_or_else(could_not_try);
    findings.into_iter().map(|finding| Finding { org: Some(org.name.clone()), ..finding }).collect()
}

async fn run(config: &Config, org: &Org, repo: &str) -> Result<Vec<Finding>> {
    let (mut vars, marker) = (config.child_vars(org)?, format!("doctor-{}", new_id()));
    for name in [RUN_VARIABLE, "AGENT_WORKER_TASK_ID", "AGENT_WORKER_TASK_TITLE"] {
        vars.set(name, &marker);
    }
    // A signal stops the command, and the workspace is still removed.
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = CancellationToken::new();
    let on_signal = stop.clone();
    tokio::spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        on_signal.cancel();
    });
    let tried = probe::try_check(&config.workspaces_dir, org, repo, &vars, &stop).await;
    descendants::end(&SystemProcesses, &marker).await;

    let (settings, setup, check) =
        (org.tasks_in(repo), format!("setup of {repo}"), format!("check of {repo}"));
    let shown = |text: &str| cut::head_and_tail(fence::printable(&secrets::mask(text)).trim(), OUTPUT_LIMIT);
    let checked = match tried {
        Ok(checked) => checked,
        Err(PrepareError::Setup(cause)) => {
            return Ok(vec![Finding::fail(
                &setup,
                shown(&cause),
                "correct `setup`; an untracked file such as .env needs `copy`",
            )]);
        }
        Err(error) => return Err(error.into()),
    };
    let line = secrets::mask(&words::shell_line(settings.check.as_deref().unwrap_or_default()));
    let (place, fix) = match settings.session.sandbox {
        Some(_) => (" in the sandbox", "correct `check` or `setup`, or add what it must reach to `sandbox`"),
        None => ("", "correct `check` or `setup`; until then every task is flagged"),
    };
    let checked = match checked {
        None => Finding::warn(
            &check,
            "there is none, so a task's work is not checked",
            "set `check` to the tests' command",
        ),
        Some(Ok(output)) if output.succeeded() => Finding::ok(&check, format!("`{line}` passed{place}")),
        Some(Ok(output)) => {
            Finding::fail(&check, format!("`{line}` {}{place}: {}", output.exit, shown(&output.both)), fix)
        }
        Some(Err(error)) => Finding::fail(&check, shown(&error.to_string()), fix),
    };
    Ok(vec![
        Finding::ok(&setup, format!("{} passed", words::count(settings.setup.len(), "command"))),
        checked,
    ])
}
