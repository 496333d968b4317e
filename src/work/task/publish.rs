//! `publish`: commits a task's work on its branch, pushes it, and opens or updates its pull requests.

use anyhow::{Context as _, Result, bail};

use super::handed_back::{HandedBack, refuse_conflicts};
use crate::base::text::{cut, forge_text};
use crate::model::PullRequest;
use crate::services::forge::{self, Forge, Pull, PullText};
use crate::services::workspace::{BaseBranch, Foundation, Position, TaskBranch};
use crate::store::{runs, tasks};

/// Below GitHub's limit for a body.
const BODY_LIMIT: usize = 20_000;

/// Returns one sentence for each repository that has changes.
pub async fn publish(task: &HandedBack<'_>, is_draft: bool) -> Result<Vec<String>> {
    let (org, mut said) = (task.context.org(), Vec::new());
    let forge = forge::open(&task.context.config, org)?;
    for (mut branch, before) in task.branches().await? {
        let base = branch.fetch_base(org).await?;
        let position = with_pushes(&branch, &base, &before).await?;
        let mut position = on_pushed_commits(task, &branch, &base, position).await?;
        let mut has_landed = false;
        if position.layers.is_empty() {
            let carried;
            (carried, has_landed) = branch.carried(&position, &Foundation::bare(&base, &base.commit)).await?;
            if has_landed {
                refuse_conflicts(&carried, &base.name)?;
                position = carried;
            }
        }
        // A pull request whose changes were all taken back is still brought up to date.
        let has_pull = task.task.pull_requests.iter().any(|pull| pull.repo == branch.tree.repo);
        if branch.own_paths(&position).await?.is_empty() && (has_landed || !has_pull || task.task.is_merged) {
            continue;
        }
        if position != before {
            branch.move_to(&position).await?;
        }
        let pushed = push(task, &mut branch, &base, &position).await?;
        let Some(forge) = &forge else {
            said.push(format!(
                "Pushed {} of {}. Set the org's `forge` to get a pull request.",
                branch.name, branch.tree.repo
            ));
            continue;
        };
        let (pull, is_new) = open_or_update(task, &**forge, &branch, &pushed, is_draft).await?;
        said.push(format!("{} pull request: {}", if is_new { "Opened a" } else { "Updated the" }, pull.url));
    }
    Ok(said)
}

pub(super) struct Pushed {
    pub remote: String,
    pub head: String,
    /// The branch that it is to be merged into: the base, or its last blocker's.
    pub target: String,
}

/// With what others have pushed to its branch.
pub(super) async fn with_pushes(branch: &TaskBranch, base: &BaseBranch, from: &Position) -> Result<Position> {
    let Some(pushed) = branch.fetch_pushed(base).await? else { return Ok(from.clone()) };
    let position = branch.with_pushes(from, &pushed, &base.commit).await?;
    refuse_conflicts(&position, "what others pushed to its branch").map(|()| position)
}

/// Work that stands on more than the remote's base is carried onto what its blockers are now.
async fn on_pushed_commits(
    task: &HandedBack<'_>,
    branch: &TaskBranch,
    base: &BaseBranch,
    from: Position,
) -> Result<Position> {
    if base.remote.is_none() || branch.is_ancestor(&from.start, &base.commit).await? {
        return Ok(from);
    }
    for accepted in base.unpushed(true).await? {
        if branch.is_ancestor(&accepted, &from.start).await?
            || from.layers.iter().any(|layer| layer.task_id.is_empty())
        {
            bail!(
                "it stands on accepted work that {} lacks; push that from {} first",
                base.name,
                branch.tree.checkout.display()
            );
        }
    }
    let foundation = branch.foundation_on(base, &base.commit, &task.blockers).await?;
    if let Some(layer) =
        from.layers.iter().find(|layer| foundation.missing.iter().any(|(id, _)| *id == layer.task_id))
    {
        bail!(
            "it stands on {}, which no longer applies to {}; set that card to Ready first",
            layer.title,
            base.name
        );
    }
    let (position, _) = branch.carried(&from, &foundation).await?;
    refuse_conflicts(&position, &base.name).map(|()| position)
}

/// Commits, which also concludes a merge of the base, and pushes.
pub(super) async fn push(
    task: &HandedBack<'_>,
    branch: &mut TaskBranch,
    base: &BaseBranch,
    at: &Position,
) -> Result<Pushed> {
    let remote = branch.remote(base).await?;
    let remote = remote.with_context(|| {
        format!("{} has no remote; add one, or use `accept`", branch.tree.checkout.display())
    })?;
    let mut target =
        base.branch.clone().with_context(|| format!("its base `{}` is not a branch", base.name))?;
    branch.check_history(&at.head, base).await?;
    let mut parents = Vec::from_iter([at.head.clone()].into_iter().chain(at.pushed.clone()));
    for layer in &at.layers {
        let head = branch.published(layer, &remote).await?;
        parents.push(
            head.with_context(|| format!("it stands on {}; `publish {}` first", layer.title, layer.task_id))?,
        );
        target = layer.branch.clone();
    }
    parents.extend(branch.merge_base(&at.start, &base.commit).await?);
    let head = branch.commit(at, &parents, &task.commit_message(), task.runs_hooks()).await?;
    if head != at.head {
        let files = branch.files_of(&head).await?;
        branch.move_to(&Position { head: head.clone(), files, merge_head: None, ..at.clone() }).await?;
    }
    branch.push(&remote, &head, &branch.name, task.runs_hooks()).await?;
    branch.note_pushed(&head)?;
    Ok(Pushed { remote, head, target })
}

pub(super) async fn project(forge: &dyn Forge, branch: &TaskBranch, remote: &str) -> Result<String> {
    let (project, folder) =
        (forge.project(&branch.remote_url(remote).await?), branch.tree.checkout.display());
    project.with_context(|| {
        format!("the remote `{remote}` of {folder} names no repository on the org's `forge`")
    })
}

/// Stores the link, and says whether the pull request is new.
pub(super) async fn open_or_update(
    task: &HandedBack<'_>,
    forge: &dyn Forge,
    branch: &TaskBranch,
    pushed: &Pushed,
    is_draft: bool,
) -> Result<(Pull, bool)> {
    let project = project(forge, branch, &pushed.remote).await?;
    let (title, body) = (task.title(), issue_line(task) + &body(task));
    let text = PullText { branch: &branch.name, base: &pushed.target, title: &title, body: &body, is_draft };
    let (pull, is_new) = match forge.find(&project, &branch.name).await? {
        Some(open) => (forge.update(&project, &open, &text).await?, false),
        None => (forge.open(&project, &text).await?, true),
    };
    let repo = branch.tree.repo.clone();
    let stored =
        PullRequest { repo, project, number: pull.number, url: pull.url.clone(), head: pushed.head.clone() };
    task.context.store().write(|db| {
        let all = tasks::update(db, &task.task.address(), |task| {
            task.pull_requests.retain(|other| other.repo != stored.repo);
            task.pull_requests.push(stored);
            task.pull_requests.clone()
        })?;
        let mut run = runs::get(db, &task.run.id)?.context("its run is gone")?;
        run.pull_requests = all;
        runs::save(db, &run)
    })?;
    Ok((pull, is_new))
}

/// The report, less what only this machine knows.
fn body(task: &HandedBack<'_>) -> String {
    let report = task.run.report.as_deref().unwrap_or(&task.run.summary);
    let lines: Vec<_> = report.lines().filter(|line| !line.starts_with("Workspace: ")).collect();
    let card = if task.task.url.starts_with("https://") {
        format!("\nCard: {}", task.task.url)
    } else {
        String::new()
    };
    forge_text::inert(&(cut::head_and_tail(&lines.join("\n"), BODY_LIMIT) + &card))
}

/// The forge closes an issue at the first merge, so a task with several repositories only mentions its issue.
/// It goes first, where no code block that the report leaves open can take it in.
fn issue_line(task: &HandedBack<'_>) -> String {
    let tracker = task.context.tracker().ok().filter(|tracker| tracker.key() == task.task.board);
    let verb = if task.workspace.trees.len() == 1 { "Closes" } else { "Part of" };
    let reference = tracker.and_then(|tracker| tracker.issue_reference(&task.task.id));
    reference.map(|issue| format!("{verb} {issue}\n\n")).unwrap_or_default()
}
