//! Carries out `send-back --fresh` before the next claim: a new session, a new folder and a new branch.

use anyhow::{Context as _, Result, bail, ensure};

use crate::base::blocking;
use crate::base::process;
use crate::base::text::fence;
use crate::model::{Address, Request, Task, Workspace, new_id};
use crate::run::Context;
use crate::run::attention::{plans, questions};
use crate::services::workspace;
use crate::store::{Db, inbox, requests, runs, sessions, tasks};

const IN_NEW_WORKSPACE: &str = "A person had this task started afresh. The card's comments may speak of an earlier \
try, whose uncommitted changes are not in your working directory.";
const IN_CHECKOUT: &str = "A person had this task started afresh. The card's comments may speak of an earlier try. \
It was made in this same checkout, so read `git status` first for what is left of it.";

/// The caller has reserved the task. The wish stays until the last step, and each step can be repeated.
pub async fn carry_out(context: &Context, address: &Address) -> Result<()> {
    let store = context.store();
    let task = store.read(|db| tasks::get(db, address))?;
    if !task.wants_fresh_start || task.claim.is_some() || task.is_open() {
        return Ok(());
    }
    let mut notes = store.read(|db| what_stays(db, &task))?;
    let mut saved =
        task.workspace.clone().filter(|workspace| workspace.has_worktree() && workspace.folder.exists());
    let mut left = None;
    if let Some(workspace) = &saved
        && let Err(error) = save(context, &task, workspace.clone()).await
    {
        notes.push(format!("Its files stay in {}, since {error:#}.", workspace.folder.display()));
        let kept = Some(format!("a fresh start left it: {error:#}"));
        left = saved.take().map(|workspace| Workspace { kept, ..workspace });
    }
    store.write(|db| {
        let mut task = tasks::get(db, address)?;
        if task.is_open() {
            return Ok(());
        }
        saved.iter().try_for_each(Workspace::move_to_bin)?;
        task.left_workspaces.retain(|workspace| workspace.folder.exists());
        task.left_workspaces.extend(left);
        replace(db, task, notes.join(" "))
    })?;
    if let Some(parent) = saved.and_then(|workspace| Some(workspace.folder.parent()?.to_path_buf()))
        && let Err(error) = blocking::run(move || workspace::empty_bin(&parent)).await
    {
        tracing::warn!("{error:#}");
    }
    Ok(())
}

/// Sentences on where the earlier try can still be found.
pub fn what_stays(db: &Db, task: &Task) -> Result<Vec<String>> {
    let last = runs::latest(db, &task.key())?;
    let mut said =
        Vec::from_iter(last.map(|run| format!("`agent-worker diff {}` shows the earlier try.", run.id)));
    let trees = task.workspace.iter().flat_map(|workspace| &workspace.trees);
    said.extend(trees.filter(|tree| tree.branch.is_none()).map(|tree| {
        format!("With `isolation: none`, its changes stay in {} until you undo them.", tree.path.display())
    }));
    let open =
        task.pull_requests.iter().filter(|pull| !task.is_merged && task.following.end_of(pull).is_none());
    said.extend(
        open.map(|pull| format!("Its pull request is no longer followed; close it yourself: {}", pull.url)),
    );
    Ok(said)
}

/// Saves the work with the task's last run. It fails if removing the workspace could lose anything.
async fn save(context: &Context, task: &Task, mut workspace: Workspace) -> Result<()> {
    ensure!(!workspace.is_locked(), "`accept` or `publish` is at work there");
    let last = context.store().read(|db| runs::latest(db, &task.key()))?.context("the task has no run")?;
    let (folder, vars) = (context.folder_of(&last), context.config.child_vars(context.org())?);
    super::leaks::learn(context, &workspace).await;
    let listing = workspace.listing().await?;
    workspace.save(&listing, &vars, &folder.saved(), &folder.final_patch()).await?;
    if let Some((pid, name)) = process::user_of(&workspace.folder).await? {
        bail!("process {pid} ({name}) works there");
    }
    ensure!(workspace.listing().await? == listing, "they changed while they were saved");
    Ok(())
}

/// Keeps only what belongs to the card, and not to the try.
fn replace(db: &Db, earlier: Task, note: String) -> Result<()> {
    let mut trees = earlier.workspace.iter().flat_map(|workspace| &workspace.trees);
    let mut told =
        vec![if trees.any(|tree| tree.branch.is_none()) { IN_CHECKOUT } else { IN_NEW_WORKSPACE }.into()];
    let asked = requests::latest_in(db, &questions::scope(&earlier.key()))?;
    // The approval of an earlier plan says nothing about the next one.
    let is_approved_plan =
        |question: &Request| question.is_plan && question.answer().is_some_and(plans::is_approval);
    for question in asked.iter().rev().filter(|question| !is_approved_plan(question)) {
        told.extend(question.answer().map(|answer| {
            let (title, who) = (&question.title, question.answerer());
            fence::inert(&format!("That try asked \"{title}\", and {who} answered: {answer}"))
        }));
    }
    let unread = inbox::unread(db, &earlier.session_id)?;
    inbox::mark_read(db, &Vec::from_iter(unread.into_iter().map(|message| message.id)))?;
    let Task { org, board, id, title, url, claimed_status, blockers, dependents, left_workspaces, .. } =
        earlier;
    let task = Task {
        session_id: sessions::new_id(),
        workspace_name: Some(format!("{id}-{}", &new_id()[..4])),
        fresh_start_note: Some(format!("It was started afresh. {note}")),
        org,
        board,
        id,
        title,
        url,
        claimed_status,
        blockers,
        dependents,
        left_workspaces,
        ..Task::default()
    };
    inbox::push(db, &task.session_id, &told.join("\n\n"))?;
    tasks::save(db, &task)
}
