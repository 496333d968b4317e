//! Tells a fault of the host or of a repository from a fault of one task, by trying a scratch workspace.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use nix::unistd::{AccessFlags, access};

use crate::base::process::descendants::{self, RUN_VARIABLE};
use crate::base::process::find_program;
use crate::base::text::{cut, words};
use crate::model::{Ending, Run, Task};
use crate::run::admission::holds::{self, Hold, Scope};
use crate::run::{Context, RunHandle};
use crate::services::runner::skills;
use crate::services::{sandbox, workspace};

/// Fails with a `Hold` unless a task in these repositories may start. A hold whose test is due is tested first.
pub async fn before_start(context: &Context, handle: &RunHandle, repos: &[String]) -> Result<()> {
    let store = context.store();
    if let Some(cause) = host_fault(context).await {
        bail!(hold(context, Scope::Host, &cause, None)?);
    }
    for known in store.read(|db| holds::covering(db, &context.org().name, repos))? {
        if let Scope::Repo { repo, .. } = &known.scope {
            ensure!(known.retry_at <= context.now(), known);
            store.write(|db| holds::begin_test(db, &known.scope, context.now()))?;
            if let Some(cause) = repo_fault(context, handle, repo, true).await {
                bail!(hold(context, known.scope, &cause, None)?);
            }
        }
        store.write(|db| holds::lift(db, &known.scope, context.now()))?;
        tracing::info!("no longer so: {known}");
    }
    for repo in repos {
        if let Some(cause) = sandbox_fault(context, repo).await {
            bail!(hold(
                context,
                Scope::Repo { org: context.org().name.clone(), repo: repo.clone() },
                &cause,
                None
            )?);
        }
    }
    Ok(())
}

/// After a workspace could not be prepared. `None` if the fault is the task's own, or has passed.
pub async fn after_failure(context: &Context, handle: &RunHandle, task: &Task) -> Result<Option<Hold>> {
    if let Some(cause) = host_fault(context).await {
        return hold(context, Scope::Host, &cause, None).map(Some);
    }
    for repo in task.repos() {
        if let Some(cause) = repo_fault(context, handle, &repo, false).await
            && handle.check_stopped().is_ok()
        {
            return hold(context, Scope::Repo { org: task.org.clone(), repo }, &cause, None).map(Some);
        }
    }
    Ok(None)
}

/// The first task that meets a failing `setup` fails, so that its card shows the output. Later ones wait.
pub async fn after_failed_setup(
    context: &Context,
    handle: &RunHandle,
    task: &Task,
    run: &Run,
    cause: String,
) -> Result<Ending> {
    let (store, repos) = (context.store(), task.repos());
    if let Some(known) = store.read(|db| holds::covering(db, &task.org, &repos))?.pop() {
        return Ok(Ending::Held(known.to_string()));
    }
    // A workspace of one repository that no session has seen is as good as a scratch one.
    let is_scratch = repos.len() == 1 && task.seen.claim_id.is_empty();
    for repo in repos {
        let fault =
            if is_scratch { Some(cause.clone()) } else { repo_fault(context, handle, &repo, true).await };
        if let Some(fault) = fault
            && handle.check_stopped().is_ok()
        {
            hold(
                context,
                Scope::Repo { org: task.org.clone(), repo },
                &format!("\"{}\" failed: {fault}", cut::line(&task.title, 80)),
                Some(&run.id),
            )?;
            break;
        }
    }
    Ok(Ending::Failed(cause))
}

/// Lifts the host's hold when its fault is gone, even if no task is waiting.
pub async fn watch_host(context: &Context) -> Result<()> {
    let is_held = context.store().read(holds::all)?.iter().any(|hold| hold.scope == Scope::Host);
    if is_held && host_fault(context).await.is_none() {
        context.store().write(|db| holds::lift(db, &Scope::Host, context.now()))?;
    }
    Ok(())
}

fn hold(context: &Context, scope: Scope, cause: &str, run_id: Option<&str>) -> Result<Hold> {
    context.store().write(|db| holds::start(db, scope, cause, run_id, context.config.poll, context.now()))
}

async fn host_fault(Context { config, shared, .. }: &Context) -> Option<String> {
    let unwritable = |(folder, key): (&Path, &str)| {
        let existing = folder.ancestors().find(|folder| folder.symlink_metadata().is_ok())?;
        let cause = match access(existing, AccessFlags::W_OK | AccessFlags::X_OK) {
            _ if !existing.is_dir() => format!("{} is not a folder", existing.display()),
            denied => denied.err()?.desc().to_string(),
        };
        Some(format!("cannot write in {}, of `{key}`: {cause}", folder.display()))
    };
    let folders =
        [(&*config.workspaces_dir, "workspaces_dir"), (&*config.state_dir.join("runs"), "state_dir")]
            .into_iter()
            .find_map(unwritable);
    let fault = folders.or_else(|| {
        find_program("git", &config.root, &config.vars).is_none().then(|| "`git` is not on PATH".into())
    });
    match fault {
        None => shared.workspaces.host_fault(&config.vars_with(Default::default())).await,
        fault => fault,
    }
}

async fn sandbox_fault(context: &Context, repo: &str) -> Option<String> {
    context.org().tasks_in(repo).session.sandbox.as_ref()?;
    let vars = context.config.child_vars(context.org()).ok()?;
    Some(sandbox::why_unavailable(&vars).await?.to_string())
}

async fn repo_fault(context: &Context, handle: &RunHandle, repo: &str, with_setup: bool) -> Option<String> {
    if let Some(cause) = sandbox_fault(context, repo).await {
        return Some(cause);
    }
    let (Context { shared, config, .. }, org) = (context, context.org());
    // The same for every test, so that one ends what an earlier one left in a crash.
    let marker = format!(
        "probe-{}",
        words::digest(&format!("{}/{}/{repo}", config.state_dir.display(), org.name), 12)
    );
    let test = async {
        let mut vars = config.child_vars(org)?;
        for name in [RUN_VARIABLE, "AGENT_WORKER_TASK_ID", "AGENT_WORKER_TASK_TITLE"] {
            vars.set(name, &marker);
        }
        let checkout = workspace::resolve(org, &[repo.into()]).map_err(anyhow::Error::msg)?.pop();
        skills::text(
            skills::EXECUTE_TASK,
            &Vec::from_iter(checkout.iter().map(|found| &*found.checkout)),
            &org.layer,
        )?;
        let limit = org.tasks_in(repo).session.timeout;
        anyhow::Ok(
            shared
                .workspaces
                .probe(&config.workspaces_dir, org, repo, &vars, limit, with_setup, handle.stop_token())
                .await?,
        )
    };
    // Tests of one repository share a scratch workspace.
    let _lock = shared.lane_locks.lock(marker.clone()).await;
    descendants::end(&*shared.processes, &marker).await;
    let fault = test.await.err();
    descendants::end(&*shared.processes, &marker).await;
    fault.map(|error| format!("{error:#}"))
}
