//! `--rehearse`: the demo's first task, done by the operator's `claude.bin` against the scripted model.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::base::process::{SystemProcesses, descendants};
use crate::config::Config;
use crate::config::finding::Finding;
use crate::ui::setup::demo::{Demo, Run, offline_vars, start_model};
use crate::ui::setup::demo_org::{DemoOrg, TASKS};

const CHECK: &str = "rehearsal";
const LIMIT: Duration = Duration::from_secs(180);

pub async fn check(config: &Config) -> Finding {
    let mut scratch = match tempfile::Builder::new().prefix("agent-worker-rehearsal-").tempdir() {
        Ok(scratch) => scratch,
        Err(error) => {
            return Finding::fail(CHECK, error.to_string(), "set TMPDIR to a folder that you can write to");
        }
    };
    rehearse(config, scratch.path()).await.unwrap_or_else(|error| {
        scratch.disable_cleanup(true);
        let fix = format!(
            "go back to the Claude Code that worked, or upgrade agent-worker; the run's files are in {}",
            scratch.path().join("state/runs").display()
        );
        Finding::fail(CHECK, format!("{error:#}"), fix)
    })
}

async fn rehearse(config: &Config, scratch: &std::path::Path) -> Result<Finding> {
    let mut vars = offline_vars(scratch)?;
    config.vars.get("PATH").into_iter().for_each(|path| vars.set("PATH", path));
    let model = start_model()?;
    let org = DemoOrg::create(scratch.into(), &config.claude_bin, Some(model.url()), &vars).await?;
    let demo = Demo { org, vars };

    let once = demo.worker(&["once"]).output(LIMIT, 64 << 10).await?;
    let runs: Vec<Run> = serde_json::from_str(&demo.ask(&["runs", "--json"]).await?)?;
    let run = runs.first().with_context(|| format!("no run started: `once` {}", once.failure()))?;
    if run.outcome.is_none() {
        descendants::end(&SystemProcesses, &run.id).await;
    }
    let (outcome, reason) = (run.outcome.as_deref().unwrap_or("unfinished"), run.reason.clone());
    ensure!(outcome == "done", "the run is {outcome}: {}", reason.unwrap_or_else(|| once.failure()));
    ensure!(once.succeeded(), "`once` {}", once.failure());
    ensure!(demo.ask(&["diff", &run.id]).await?.contains(TASKS[0].new), "the session's edit was not made");
    Ok(match run.cost_usd {
        Some(_) => Finding::ok(CHECK, "a task was edited, journalled, priced and handed back"),
        None => Finding::warn(
            CHECK,
            "the task was done, but Claude Code reported no cost",
            "upgrade agent-worker",
        ),
    })
}
