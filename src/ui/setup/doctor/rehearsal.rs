//! `--rehearse`: the demo's first task, done by the operator's own CLI against a scripted model.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::base::loopback::LoopbackServer;
use crate::base::process::{SystemProcesses, descendants};
use crate::config::finding::Finding;
use crate::config::{Config, paths};
use crate::model::Provider;
use crate::services::runner::codex::scripted_model as codex;
use crate::ui::setup::demo::{Demo, Run, offline_vars, start_model};
use crate::ui::setup::demo_org::{self, DemoOrg, TASKS, scripted_codex_answer};

const LIMIT: Duration = Duration::from_secs(180);

pub async fn check(config: &Config, runners: &[Provider]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for runner in runners {
        findings.push(check_runner(config, *runner).await);
    }
    findings
}

async fn check_runner(config: &Config, runner: Provider) -> Finding {
    let mut scratch = match tempfile::Builder::new().prefix("agent-worker-rehearsal-").tempdir() {
        Ok(scratch) => scratch,
        Err(error) => {
            return Finding::fail(
                name(runner),
                error.to_string(),
                "set TMPDIR to a folder that you can write to",
            );
        }
    };
    rehearse(config, runner, scratch.path()).await.unwrap_or_else(|error| {
        scratch.disable_cleanup(true);
        let fix = format!(
            "go back to the {} that worked, or upgrade agent-worker; the run's files are in {}",
            runner.program(),
            scratch.path().join("state/runs").display()
        );
        Finding::fail(name(runner), format!("{error:#}"), fix)
    })
}

fn name(runner: Provider) -> &'static str {
    match runner {
        Provider::Claude => "rehearsal",
        Provider::Codex => "rehearsal on Codex",
    }
}

/// The model, and the runner's keys that lead to it.
fn start_model_for(config: &Config, runner: Provider, scratch: &Path) -> Result<(LoopbackServer, Value)> {
    match runner {
        Provider::Claude => {
            let model = start_model()?;
            let keys = json!({"bin": config.claude_bin, "base_url": model.url()});
            Ok((model, keys))
        }
        Provider::Codex => {
            let routes = codex::routes(|request| async move { scripted_codex_answer(&request).response() });
            let (model, home) = (LoopbackServer::start(routes)?, scratch.join("codex"));
            demo_org::write(&home.join(codex::SETTINGS_FILE), &codex::offline_settings(model.url()))?;
            let server = json!({"base_url": format!("{}{}", model.url(), codex::BASE_PATH)});
            let keys = json!({"bin": config.codex.bin, "home": paths::text(&home), "model": "scripted", "server": server});
            Ok((model, keys))
        }
    }
}

async fn rehearse(config: &Config, runner: Provider, scratch: &Path) -> Result<Finding> {
    let mut vars = offline_vars(scratch)?;
    config.vars.get("PATH").into_iter().for_each(|path| vars.set("PATH", path));
    if runner == Provider::Codex {
        // It makes no helper programs when its home is inside the temporary folder.
        vars.set("TMPDIR", paths::text(&scratch.join("tmp")));
    }
    let (_model, keys) = start_model_for(config, runner, scratch)?;
    let org = DemoOrg::create(scratch.into(), runner, &keys, &vars).await?;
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
        Some(_) => Finding::ok(name(runner), "a task was edited, journalled, priced and handed back"),
        None if runner == Provider::Codex => {
            Finding::ok(name(runner), "a task was edited, journalled and handed back")
        }
        None => Finding::warn(
            name(runner),
            "the task was done, but Claude Code reported no cost",
            "upgrade agent-worker",
        ),
    })
}
