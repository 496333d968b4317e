//! A task that has been handed back, opened for `accept` or `publish`.

use std::fs::File;

use anyhow::{Context as _, Result, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::{chain, leaks};
use crate::base::process::Vars;
use crate::base::text::{cut, forge_text, words};
use crate::model::{Outcome, Proposal, Run, Task, Workspace};
use crate::run::Context;
use crate::services::workspace::{Position, TaskBranch};
use crate::store::{runs, tasks};

const SUMMARY_LIMIT: usize = 4000;

pub struct HandedBack<'a> {
    pub context: &'a Context,
    pub task: Task,
    pub run: Run,
    pub workspace: Workspace,
    pub blockers: Vec<Task>,
    pub vars: Vars,
    _lock: File,
}

impl<'a> HandedBack<'a> {
    /// Makes the workspace again if it was removed. Without `force`, only a `done` task opens.
    pub async fn open(context: &'a Context, of: &Run, force: bool) -> Result<HandedBack<'a>> {
        let store = context.store();
        let address = store.read(|db| tasks::of_run(db, of))?.address();
        let idle_task = || {
            let task = store.read(|db| tasks::get(db, &address))?;
            ensure!(
                task.claim.is_none(),
                "the worker is not done with it; wait for its report, or `cancel` it"
            );
            ensure!(!task.is_open(), "it is open in a terminal; leave that session or shell first");
            Ok(task)
        };
        let task = idle_task()?;
        let run = store.read(|db| runs::latest(db, &task.key()))?.context("it has no run")?;
        if !force && run.outcome != Some(Outcome::Done) {
            let (outcome, reason) =
                (run.outcome.map_or("live", Outcome::name), run.reason.unwrap_or_default());
            bail!(
                "it is {outcome}: {}\nLook at it, and use --force to go on all the same",
                cut::line(&reason, 300)
            );
        }
        let mut workspace = task.workspace.clone().context("it has no workspace on this host")?;
        if let Some(tree) = workspace.trees.iter().find(|tree| tree.branch.is_none()) {
            bail!(
                "it was done in {} itself, with `isolation: none`; commit there by hand",
                tree.path.display()
            );
        }
        let vars = context.config.child_vars(context.org())?;
        if workspace.removed {
            ensure!(workspace.trees.iter().any(|tree| tree.saved.is_some()), "its work was discarded");
            workspace.removed = false;
            let notes = workspace
                .check_out_until(
                    context.org(),
                    &vars,
                    task.settings(context.org()).session.timeout,
                    &CancellationToken::new(),
                )
                .await?;
            store.write(|db| tasks::update(db, &address, |task| task.workspace = Some(workspace.clone())))?;
            notes.iter().for_each(|note| tracing::warn!("{note}"));
        }
        let _lock = workspace.lock().await?;
        leaks::learn(context, &workspace).await;
        let task = idle_task()?;
        let blockers = store.read(|db| chain::blockers(db, &task))?;
        Ok(HandedBack { context, task, run, workspace, blockers, vars, _lock })
    }

    /// Each repository with its position. It fails if one cannot be committed as it is.
    pub async fn branches(&self) -> Result<Vec<(TaskBranch, Position)>> {
        let mut all = Vec::new();
        for tree in self.workspace.trees.iter().filter(|tree| !tree.retired) {
            let branch = TaskBranch::open(&self.workspace, tree, &self.vars).await?;
            let position = branch.position().await?;
            if let Some(path) = position.conflicts.first() {
                bail!(
                    "{} still has conflict markers; resolve them, or set the card to Ready",
                    tree.path.join(path).display()
                );
            }
            branch.check_submodules(&position).await?;
            all.push((branch, position));
        }
        Ok(all)
    }

    /// A hook may run the workspace's files, which a sandbox keeps from running unconfined.
    pub fn runs_hooks(&self) -> bool {
        self.context.org().session_in(self.task.repos().iter().map(String::as_str)).sandbox.is_none()
    }

    pub fn title(&self) -> String {
        let title = forge_text::inert(&cut::line(Proposal::plain_title(&self.task.title), 200));
        if title.is_empty() { "Untitled task".into() } else { title }
    }

    pub fn summary(&self) -> String {
        forge_text::inert(&cut::head_and_tail(&self.run.summary, SUMMARY_LIMIT))
    }

    pub fn commit_message(&self) -> String {
        format!("{}\n\n{}", self.title(), self.summary()).trim().to_string() + "\n"
    }
}

/// `with` is what the work was merged with.
pub fn refuse_conflicts(position: &Position, with: &str) -> Result<()> {
    ensure!(
        position.conflicts.is_empty(),
        "it conflicts with {with} in {} ({}); set the card to Ready, and its session resolves that",
        words::count(position.conflicts.len(), "file"),
        super::check::named(&position.conflicts)
    );
    Ok(())
}
