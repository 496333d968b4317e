//! `tasks.after`: runs at most once after a successful hand-back, and its result is always posted on the card.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};

use super::vars;
use crate::base::process::Spawn;
use crate::base::text::{cut, secrets};
use crate::config::paths;
use crate::model::{After, AfterState, Outcome, Run, Task, Write};
use crate::run::attention::alerts;
use crate::run::recover::end_processes;
use crate::run::{Context, RunHandle};
use crate::store::{outbox, runs, tasks};

const OUTPUT_LIMIT: usize = 64 * 1024;
const LINE_LIMIT: usize = 1000;
const WHAT_NOW: &str =
    "It is not tried again. Finish its work by hand, or set the card to Ready for another round.";

/// Belongs in the transaction of the hand-back, so that no crash can lose it.
pub fn schedule(context: &Context, task: &Task, run: &mut Run) {
    if run.outcome == Some(Outcome::Done) && task.settings(context.org()).after.is_some() {
        run.after = Some(After { state: AfterState::Due, message: None });
    }
}

/// Does nothing unless `after` is due for this run.
pub async fn perform(context: &Context, handle: &RunHandle, task: &Task, run: &mut Run) -> Result<()> {
    let Some(after) = &mut run.after else { return Ok(()) };
    after.state = AfterState::Running;
    context.store().write(|db| runs::save(db, run))?;
    let (state, message) = match run_command(context, handle, task, run).await {
        Ok(line) => (AfterState::Succeeded, line),
        Err(_) if handle.check_stopped().is_err() => {
            (AfterState::Failed, format!("`after` was stopped, and may be half done.\n{WHAT_NOW}"))
        }
        Err(error) => (AfterState::Failed, format!("`after` failed: {error:#}\n{WHAT_NOW}")),
    };
    record(context, run, state, &message).await?;
    context.outbox()?.drain_lane(&task.id, None).await.map(drop)
}

/// Reports on their cards the `after` commands that a crash prevented or cut off. `publish` is run again.
pub async fn recover(context: &Context) -> Result<()> {
    for run in context.store().read(|db| runs::with_unfinished_after(db, &context.org().name))? {
        let Some(reserved) = context.reserve_task(&run.subject) else { continue };
        let Some(mut run) = context.store().read(|db| runs::get(db, &run.id))? else { continue };
        let what = match run.after.as_ref().map(|after| after.state) {
            Some(AfterState::Due) => "`after` did not run, because the worker stopped first.",
            Some(AfterState::Running) => {
                "The worker stopped while `after` was running, so it may be half done."
            }
            _ => continue,
        };
        let address = context.address(&run.subject)?;
        let task = context.store().read(|db| tasks::get(db, &address))?;
        if is_publish(task.settings(context.org()).after.as_deref()) && task.claim.is_none() {
            end_processes(&context.shared, &run, &context.folder_of(&run)).await;
            perform(context, &reserved, &task, &mut run).await?;
            continue;
        }
        record(context, &mut run, AfterState::Failed, &format!("{what}\n{WHAT_NOW}")).await?;
    }
    Ok(())
}

/// The one command that is known to be safe to repeat.
fn is_publish(argv: Option<&[String]>) -> bool {
    matches!(argv, Some([program, command, ..]) if Path::new(program).ends_with("agent-worker") && command == "publish")
}

/// Returns its last line.
async fn run_command(context: &Context, handle: &RunHandle, task: &Task, run: &Run) -> Result<String> {
    let settings = task.settings(context.org());
    let workspace = task.workspace.as_ref().context("the task has no workspace")?;
    let tree = workspace.trees.first().context("the workspace is empty")?;
    let report = context.folder_of(run).report();
    std::fs::write(&report, format!("{}\n", run.report.as_deref().unwrap_or_default()))
        .with_context(|| format!("cannot write {}", report.display()))?;
    let mut vars = vars::of_run(context, task, run)?;
    tree.export(&mut vars);
    context.config.add_forge_token(context.org(), &mut vars);
    vars.set("AGENT_WORKER_OUTCOME", Outcome::Done.name());
    vars.set("AGENT_WORKER_REPORT_FILE", paths::text(&report));
    vars.set("AGENT_WORKER_COPIED", workspace.copied(tree).join("\n"));

    let spawn = Spawn::new(settings.after.as_deref().unwrap_or_default(), &tree.path, &vars);
    let mut output = handle.output(&spawn, settings.after_timeout, OUTPUT_LIMIT).await?;
    // Before a line is cut, which could leave half of a secret.
    (output.stdout, output.stderr) = (secrets::mask(&output.stdout), secrets::mask(&output.stderr));
    let kept = context.folder_of(run).after_output();
    if let Err(error) = std::fs::write(&kept, secrets::mask(&output.both)) {
        tracing::warn!("{}: cannot write {}: {error}", run.label(), kept.display());
    }
    ensure!(output.succeeded(), "it {}\nIts output is in {}", output.failure(), kept.display());
    let last = [&output.stdout, &output.stderr]
        .into_iter()
        .find_map(|text| text.lines().rfind(|line| !line.trim().is_empty()));
    Ok(last.map_or("`after` succeeded, and printed nothing.".into(), |line| cut::line(line, LINE_LIMIT)))
}

async fn record(context: &Context, run: &mut Run, state: AfterState, message: &str) -> Result<()> {
    end_processes(&context.shared, run, &context.folder_of(run)).await;
    let text = secrets::mask(message);
    match state {
        AfterState::Succeeded => tracing::info!("{}: after: {text}", run.label()),
        _ => tracing::error!("{}: {}", run.label(), cut::line(&text, LINE_LIMIT)),
    }
    run.after = Some(After { state, message: Some(text.clone()) });
    let plain =
        format!("The result of `after` could not be posted. Read it with: agent-worker show {}", run.id);
    let write = Write::note(format!("after:{}", run.id), text, &plain);
    let address = context.address(&run.subject)?;
    context.store().write(|db| {
        outbox::push(db, &address, write, context.now())?;
        // `publish` has stored these from its own process.
        run.pull_requests = runs::get(db, &run.id)?.map(|stored| stored.pull_requests).unwrap_or_default();
        alerts::of_run(db, run, context.now())?;
        runs::save(db, run)
    })
}
