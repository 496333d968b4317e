//! A task that a person has opened, to go on with its session or its files by hand.

use std::fs::File;
use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::{Context as _, Result, bail, ensure};
use tokio_util::sync::CancellationToken;

use crate::base::process::{Spawn, Vars};
use crate::model::{Phase, Run, Task, Tree, Workspace};
use crate::run::Context;
use crate::run::live::LiveRuns;
use crate::services::runner::interface::Interactive;
use crate::services::workspace::PrepareError;
use crate::store::{Db, inbox, runs, sessions, tasks};

const WITH_A_PERSON: &str = "A person has opened this session in their terminal, and reads your answers. What the \
conversation says about unattended work does not apply while they are here: no task skill, no journal entry, no final \
report, no rules for terse output, and no ban on commits. The worker's tools are not connected.";
const UNATTENDED_AGAIN: &str = "A person has opened this task by hand since your last run, and may have edited files \
or made commits. Read `git status` and `git log`, keep what they did, and build on it. They have left, so the \
instructions for unattended work apply.";

/// The worker leaves the task alone for as long as this lives.
pub struct Opened {
    context: Context,
    task: Task,
    workspace: Workspace,
    vars: Vars,
    /// What the person should know of the workspace's restoration.
    pub notes: Vec<String>,
    _hold: File,
}

impl Opened {
    /// Makes the workspace again if it was removed.
    pub async fn take(context: &Context, run: &Run) -> Result<Opened> {
        let store = context.store();
        let known = store.read(|db| tasks::of_run(db, run))?;
        let _hold = workspace_of(&known)?.hold().await?;
        // A claim tests the hold in a transaction too, so one of the two sees the other.
        let task = store.write(|db| {
            let task = tasks::get(db, &known.address())?;
            refuse_running(db, &task).map(|()| task)
        })?;
        // A resume tests the hold once it has its slot.
        let is_starting = LiveRuns::of_holder(&context.config.state_dir).handle(&task.key()).is_some();
        ensure!(!is_starting, "the worker is busy with it; try again");
        let mut workspace = workspace_of(&task)?.clone();
        ensure!(task.is_open(), "the worker has just replaced or removed its workspace; try again");
        ensure!(
            !workspace.is_locked(),
            "`accept` or `publish` is at work on it; try again when that has ended"
        );
        let mut vars = context.config.child_vars(context.org())?;
        super::vars::add_task(&mut vars, &task);
        let mut notes = Vec::new();
        if !is_in_place(&workspace) {
            let (org, never) = (context.org(), CancellationToken::new());
            (workspace.removed, workspace.kept) = (false, None);
            notes.push("Its workspace was removed, and has been made again.".into());
            let limit = task.settings(org).session.timeout;
            notes.extend(workspace.check_out_until(org, &vars, limit, &never).await?);
            store.write(|db| {
                tasks::update(db, &task.address(), |task| task.workspace = Some(workspace.clone()))
            })?;
            match workspace.prepare(org, &vars, limit, &never).await {
                Ok(more) => notes.extend(more),
                // The person may have come to fix it.
                Err(PrepareError::Setup(cause)) => notes.push(cause),
                Err(error) => return Err(error.into()),
            }
        }
        first_tree(&workspace)?.export(&mut vars);
        Ok(Opened { context: context.clone(), task, workspace, vars, notes, _hold })
    }

    pub fn path(&self) -> Result<PathBuf> {
        first_tree(&self.workspace).map(|tree| tree.path.clone())
    }

    pub async fn shell(&self) -> Result<ExitStatus> {
        self.run(&Spawn::new(&[self.vars.get("SHELL").unwrap_or("/bin/sh")], &self.path()?, &self.vars)).await
    }

    pub async fn session(&self) -> Result<ExitStatus> {
        let Opened { context, task, workspace, vars, .. } = self;
        let known = context.store().read(|db| sessions::get(db, &task.session_id))?;
        ensure!(known.established, "its session has not begun; `--shell` opens its workspace");
        let others =
            workspace.trees.iter().skip(1).filter(|tree| !tree.retired).map(|tree| tree.path.clone());
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let last = context.store().read(|db| runs::latest(db, &task.key()))?;
        let command = context.shared.runner(known.provider)?.interactive(&Interactive {
            config: &context.config,
            session_id: &task.session_id,
            known: &known,
            cwd: &self.path()?,
            add_dirs: others.chain(Some(workspace.attachments()).filter(|folder| folder.is_dir())).collect(),
            vars,
            model: last.and_then(|run| run.asked_model),
            system_prompt: WITH_A_PERSON,
            scratch: scratch.path(),
        })?;
        let status = self.run(&command).await;
        skip_cost(context, &task.session_id).await.and(status)
    }

    async fn run(&self, command: &Spawn) -> Result<ExitStatus> {
        command.program()?;
        // Stored first, since this process may be killed.
        self.context
            .store()
            .write(|db| sessions::update(db, &self.task.session_id, |session| session.was_opened = true))?;
        Ok(command.run_in_foreground().await?)
    }
}

/// The task's working directory, unless it has to be made again.
pub fn existing_path(task: &Task) -> Result<Option<PathBuf>> {
    let workspace = workspace_of(task)?;
    Ok(is_in_place(workspace).then_some(first_tree(workspace)?.path.clone()))
}

/// Before a run: if the task was opened since the last one, tells the session, and keeps that cost off the run.
pub(super) async fn take_back(context: &Context, task: &Task) -> Result<()> {
    if !context.store().read(|db| sessions::get(db, &task.session_id))?.was_opened {
        return Ok(());
    }
    skip_cost(context, &task.session_id).await?;
    context.store().write(|db| {
        sessions::update(db, &task.session_id, |session| session.was_opened = false)?;
        inbox::push(db, &task.session_id, UNATTENDED_AGAIN)
    })
}

/// A run's cost is the growth of its session's totals, so they must include what the person spent.
async fn skip_cost(context: &Context, session_id: &str) -> Result<()> {
    let known = context.store().read(|db| sessions::get(db, session_id))?;
    let Some(totals) = context.shared.runner(known.provider)?.saved_totals(session_id, &known).await else {
        return Ok(());
    };
    context.store().write(|db| sessions::update(db, session_id, |session| session.totals = totals))
}

fn refuse_running(db: &Db, task: &Task) -> Result<()> {
    if task
        .claim
        .as_ref()
        .is_some_and(|claim| matches!(claim.phase, Phase::Claiming { .. } | Phase::Running { .. }))
    {
        bail!("it is running; `agent-worker logs {} -f` follows it, and `cancel` stops it", task.id);
    }
    let last = runs::latest(db, &task.key())?;
    ensure!(
        !last.is_some_and(|run| run.is_after_pending()),
        "its `after` command has not ended; try again then"
    );
    Ok(())
}

fn is_in_place(workspace: &Workspace) -> bool {
    !workspace.removed && workspace.trees.iter().all(|tree| tree.retired || tree.path.is_dir())
}

fn workspace_of(task: &Task) -> Result<&Workspace> {
    task.workspace.as_ref().context("it has no workspace on this host")
}

fn first_tree(workspace: &Workspace) -> Result<&Tree> {
    workspace.trees.first().context("the workspace is empty")
}
