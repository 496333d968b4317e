//! What one unclaimed task has on disk, and how to save or discard it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};

use super::{Item, State};
use crate::base::blocking;
use crate::base::clock::Time;
use crate::base::process;
use crate::config::schema::Stage;
use crate::model::{Task, Workspace};
use crate::run::Context;
use crate::services::runner::claude::cache;
use crate::services::workspace::{self, Listing};
use crate::store::folder::{RunFolder, StateFolder};
use crate::store::{Db, runs, space, tasks, unmerged};

const IN_USE: &str = "it is in use";

pub struct TaskFiles<'a> {
    context: &'a Context,
    pub task: Task,
    pub workspace: Workspace,
    /// Ids and starts, oldest first.
    runs: Vec<(String, i64)>,
}

impl<'a> TaskFiles<'a> {
    /// Runs at every poll of a local board, so it does not load the tasks that are still in review.
    pub async fn done_with_worktree(context: &'a Context) -> Result<Vec<TaskFiles<'a>>> {
        let (org, tracker) = (&context.org().name, context.tracker()?);
        if !context.store().read(|db| tasks::any_with_worktree(db, org))? {
            return Ok(Vec::new());
        }
        let done = tracker.done_since(Time::UNIX_EPOCH).await?;
        TaskFiles::found(context, |db| tasks::with_worktree_among(db, org, &tracker.key(), &done))
    }

    pub fn found(
        context: &'a Context,
        query: impl FnOnce(&Db) -> Result<Vec<Task>>,
    ) -> Result<Vec<TaskFiles<'a>>> {
        context.store().read(|db| {
            let mut found = Vec::new();
            for task in query(db)? {
                let Some(workspace) = task.workspace.clone() else { continue };
                found.push(TaskFiles { context, runs: runs::starts_of(db, &task)?, task, workspace });
            }
            Ok(found)
        })
    }

    /// The card cannot have become Done before this.
    pub fn last_start(&self) -> Option<Time> {
        Time::from_timestamp_millis(self.runs.last()?.1)
    }

    /// From the card itself, since a query may lag. A card that is gone gives `if_gone`.
    pub async fn is_done(&self, if_gone: bool) -> Result<bool> {
        let board = self.context.tracker()?;
        if board.key() != self.task.board {
            return Ok(false);
        }
        Ok(board.card(&self.task.id).await?.map_or(if_gone, |card| card.stage == Some(Stage::Done)))
    }

    /// Saves the work and removes the workspace, or notes why it stays.
    pub async fn save_and_remove(&mut self) -> Result<Option<Item>> {
        let (saved, listing) = match self.save().await {
            Ok(saved) => saved,
            Err(error) => return self.keep(&error),
        };
        // Where the work is saved is stored before anything is removed.
        if !self.is_done(false).await? || !self.change(saved, || Ok(()))? {
            return Ok(None);
        }
        let freed = self.workspace_item(&self.workspace, State::Freed).await?;
        if let Err(error) = self.check_unchanged(&listing).await {
            return self.keep(&error);
        }
        if !self.remove(self.workspace.clone(), Vec::new(), &[]).await? {
            return Ok(None);
        }
        tracing::info!(
            "{}: saved the work of {}, which is Done, and removed its workspace",
            self.task.org,
            self.task.id
        );
        // Its pull requests are not looked at from now on, so no move to Done will take an issue's label off.
        if let Err(error) = self.context.tracker()?.finish_move(&self.task.id, Stage::Done).await {
            tracing::warn!("{}: {} keeps its stage label: {error}", self.task.org, self.task.id);
        }
        let (workspace, folders) = (self.workspace.clone(), Vec::from_iter(self.folders()));
        blocking::try_run(move || drop_twins(&workspace, &folders)).await??;
        Ok(freed)
    }

    /// Whether the reason for which it stays can pass by itself.
    pub fn is_worth_a_try(&self) -> bool {
        self.workspace.kept.as_ref().is_none_or(|reason| reason.starts_with(IN_USE))
    }

    async fn save(&self) -> Result<(Workspace, Listing)> {
        let mut saved = self.workspace.clone();
        if !saved.folder.exists() {
            return Ok((saved, Listing::new()));
        }
        self.check_unused(&self.workspace).await?;
        let folder = self.folders().last().context("the task has no run")?;
        let (vars, listing) = (self.context.config.child_vars(self.context.org())?, saved.listing().await?);
        saved.keep_snapshots(&vars).await;
        super::unmerged::judge(self.context, &self.task, &saved).await?;
        saved.save(&listing, &vars, &folder.saved(), &folder.final_patch()).await?;
        Ok((saved, listing))
    }

    fn keep(&mut self, error: &anyhow::Error) -> Result<Option<Item>> {
        let reason = format!("{error:#}");
        if self.workspace.kept.as_ref() != Some(&reason) {
            tracing::warn!("{} stays, though its card is Done: {reason}", self.workspace.folder.display());
            self.change(Workspace { kept: Some(reason), ..self.workspace.clone() }, || Ok(()))?;
        }
        Ok(None)
    }

    async fn check_unused(&self, workspace: &Workspace) -> Result<()> {
        if !workspace.has_worktree() || !workspace.folder.exists() {
            return Ok(());
        }
        ensure!(!self.task.is_open(), "{IN_USE}: a person has it open");
        ensure!(!workspace.is_locked(), "{IN_USE}: `accept` or `publish` is at work there");
        let unfinished = self.context.store().read(|db| runs::with_unfinished_after(db, &self.task.org))?;
        ensure!(!unfinished.iter().any(|run| run.subject == self.task.id), "{IN_USE}: `after` has not ended");
        if let Some((pid, name)) = process::user_of(&workspace.folder).await? {
            bail!("{IN_USE}: process {pid} ({name}) works there");
        }
        let Some((last_run, _)) = self.runs.last().cloned() else { return Ok(()) };
        let processes = self.context.shared.processes.clone();
        match blocking::try_run(move || processes.of_run(&last_run)).await??.pop() {
            Some(pid) => bail!("{IN_USE}: process {pid} of its last run is still alive"),
            None => Ok(()),
        }
    }

    async fn check_unchanged(&self, listing: &Listing) -> Result<()> {
        self.check_unused(&self.workspace).await?;
        ensure!(
            self.workspace.listing().await? == *listing,
            "{IN_USE}: its files changed while they were saved"
        );
        Ok(())
    }

    pub async fn discard(&mut self) -> Result<Vec<Item>> {
        for workspace in self.workspaces() {
            let folder = workspace.folder.display();
            self.check_unused(workspace).await.with_context(|| format!("{folder} was not removed"))?;
        }
        let freed = self.items(State::Freed).await?;
        let mut emptied = self.workspace.clone();
        emptied.trees.iter_mut().for_each(|tree| tree.saved = None);
        if !self.remove(emptied, self.task.left_workspaces.clone(), &self.patches()).await? {
            return Ok(Vec::new());
        }
        self.workspace.drop_snapshots(&self.context.config.child_vars(self.context.org())?).await;
        self.context.store().write(|db| unmerged::remove(db, &self.task)).map(|()| freed)
    }

    pub async fn items(&self, state: State) -> Result<Vec<Item>> {
        let patches = self.patches();
        let bytes = patches.iter().map(|path| space::size(path)).sum();
        let patches = patches
            .last()
            .filter(|_| bytes > 0)
            .map(|last| Item::new(state, "patches", Some(&self.task), last, bytes));
        let mut items = Vec::new();
        for workspace in self.workspaces() {
            items.extend(self.workspace_item(workspace, state).await?);
        }
        Ok(items.into_iter().chain(patches).collect())
    }

    fn workspaces(&self) -> impl Iterator<Item = &Workspace> {
        self.task.left_workspaces.iter().chain([&self.workspace])
    }

    async fn workspace_item(&self, workspace: &Workspace, state: State) -> Result<Option<Item>> {
        let folder = workspace.folder.clone();
        if !workspace.has_worktree() || !folder.exists() {
            return Ok(None);
        }
        let bytes = blocking::try_run(move || space::size(&folder)).await?;
        let item = Item::new(state, "workspace", Some(&self.task), &workspace.folder, bytes);
        Ok(Some(Item { reason: workspace.kept.clone().filter(|_| state == State::Discardable), ..item }))
    }

    fn folders(&self) -> impl Iterator<Item = RunFolder> {
        self.runs.iter().map(|(id, _)| StateFolder(&self.context.config.state_dir).run(id))
    }

    fn patches(&self) -> Vec<PathBuf> {
        self.folders()
            .flat_map(|folder| [folder.patch(), folder.saved()])
            .filter(|path| path.exists())
            .collect()
    }

    /// `left` are the workspaces of earlier tries that go with it.
    async fn remove(
        &mut self,
        workspace: Workspace,
        left: Vec<Workspace>,
        patches: &[PathBuf],
    ) -> Result<bool> {
        let vars = self.context.config.child_vars(self.context.org())?;
        let (removed, mut all) = (Workspace { removed: true, kept: None, ..workspace.clone() }, left);
        all.push(workspace);
        let remove_patch = |path: &PathBuf| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        let remove = || {
            all.iter().try_for_each(Workspace::move_to_bin)?;
            Ok(patches.iter().try_for_each(remove_patch)?)
        };
        if !self.change(removed, remove)? {
            return Ok(false);
        }
        let clean = move |workspace: &Workspace| {
            let worktrees = workspace.trees.iter().filter(|tree| tree.branch.is_some());
            worktrees.for_each(|tree| cache::forget(&tree.path, &vars));
            workspace::empty_bin(workspace.folder.parent().unwrap_or(Path::new(".")))
        };
        blocking::try_run(move || all.iter().try_for_each(clean)).await?.map(|()| true)
    }

    /// Does nothing if the task was claimed meanwhile. The transaction keeps a claim out while `act` runs.
    fn change(&mut self, workspace: Workspace, act: impl FnOnce() -> Result<()>) -> Result<bool> {
        let is_free = self.context.store().write(|db| {
            let task = tasks::get(db, &self.task.address())?;
            if task.claim.is_some() || task.is_open() || runs::starts_of(db, &task)? != self.runs {
                return Ok(false);
            }
            act()?;
            tasks::save(db, &Task { workspace: Some(workspace.clone()), ..task }).map(|()| true)
        })?;
        if is_free {
            self.workspace = workspace;
        }
        Ok(is_free)
    }
}

/// Removes what a save has made redundant.
fn drop_twins(workspace: &Workspace, runs: &[RunFolder]) -> Result<()> {
    if let Some(last) = runs.last().filter(|last| workspace::same_file(&last.patch(), &last.final_patch())) {
        fs::File::open(last.patch())?.sync_all()?;
        fs::remove_file(last.final_patch())?;
    }
    workspace.drop_earlier_copies(&Vec::from_iter(runs.iter().map(RunFolder::saved)))
}
