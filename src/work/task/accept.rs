//! `accept`: lands a task on its base. All that can refuse is asked before anything is pushed or merged.

use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::handed_back::{HandedBack, refuse_conflicts};
use super::{publish, vars};
use crate::base::process::Spawn;
use crate::base::sort;
use crate::base::text::{cut, fence};
use crate::config::schema::Stage;
use crate::model::{AfterState, CheckResult, Write, new_id};
use crate::services::forge::{self, Forge, Pull};
use crate::services::workspace::{self, ACCEPTED_TRAILER, BaseBranch, Maker, Position, TaskBranch};
use crate::store::{outbox, tasks, unmerged};

const CHECK_OUTPUT_LIMIT: usize = 64 * 1024;
const SHOWN_LIMIT: usize = 2000;

/// One repository's part.
struct Plan {
    branch: TaskBranch,
    base: BaseBranch,
    before: Position,
    /// On the current base.
    after: Position,
    /// With its project.
    pull: Option<(String, Pull)>,
    /// What the base branch moves to. `None` with a pull request.
    commit: Option<String>,
    /// The task has changed this repository, whether or not that has landed.
    is_touched: bool,
}

/// Returns one sentence for each repository. The card's comment and its move to Done are queued.
pub async fn accept(task: &HandedBack<'_>, pushes: bool) -> Result<Vec<String>> {
    let stage = card_stage(task).await?;
    let (mut plans, mut locks) = (Vec::new(), Vec::new());
    let mut branches = task.branches().await?;
    sort::by(&mut branches, |(one, _), (other, _)| one.tree.checkout.cmp(&other.tree.checkout));
    let forge = forge::open(&task.context.config, task.context.org());
    for (branch, before) in branches {
        locks.push(branch.lock_repository().await?);
        plans.push(plan(task, &forge, branch, before, pushes).await?);
    }
    if let Err(error) = try_out(task, &mut plans).await {
        put_back(&mut plans).await;
        return Err(error);
    }
    let mut said = Vec::new();
    for index in 0..plans.len() {
        let landed = match (plans[index].pull.clone(), &forge) {
            (Some((project, _)), Ok(Some(forge))) => {
                merge_pull(task, &**forge, &project, &mut plans[index]).await
            }
            _ => land(task, &plans[index], pushes).await,
        };
        match landed {
            Ok(sentence) => said.push(sentence),
            Err(error) => {
                put_back(&mut plans[index..]).await;
                let done = said.iter().map(|sentence| format!("\n{sentence} Run it again for the rest."));
                bail!("{error:#}{}", done.collect::<String>());
            }
        }
    }
    record(task, stage, &said).await.map(|()| said)
}

async fn card_stage(task: &HandedBack<'_>) -> Result<Option<Stage>> {
    // `after` is not given the board's token.
    let is_in_after = task.run.after.as_ref().is_some_and(|after| after.state == AfterState::Running);
    if is_in_after && task.context.tracker().is_err() {
        return Ok(Some(Stage::Review));
    }
    let has_unsent_move =
        task.context.store().read(|db| outbox::has_pending_move(db, &task.task.org, &task.task.id))?;
    let card = task.context.tracker()?.card(&task.task.id).await?.context("its card is gone")?;
    match card.stage {
        Some(Stage::InProgress) if has_unsent_move => Ok(Some(Stage::Review)),
        Some(Stage::Ready | Stage::InProgress) => {
            bail!("its card is {}; move it to Review first", card.status)
        }
        stage => Ok(stage),
    }
}

type MaybeForge = Result<Option<Arc<dyn Forge>>, crate::config::Problem>;

async fn plan(
    task: &HandedBack<'_>,
    forge: &MaybeForge,
    branch: TaskBranch,
    before: Position,
    pushes: bool,
) -> Result<Plan> {
    let base = branch.fetch_base(task.context.org()).await?;
    ensure!(base.branch.is_some(), "its base `{}` is not a branch; name one in `tasks.base`", base.name);
    let was_published = task.task.pull_requests.iter().any(|pull| pull.repo == branch.tree.repo);
    let (mut position, mut pull) = (before.clone(), None);
    if let Some(why) = &base.fetch_failure {
        ensure!(!was_published, "{} could not be fetched ({why}); try again", base.name);
        tracing::warn!("{} could not be fetched ({why}), so its local copy is used", base.name);
    } else if let (Some(remote), Some(_)) = (&base.remote, branch.fetch_pushed(&base).await?) {
        position = publish::with_pushes(&branch, &base, &before).await?;
        if let Some(forge) = forge.clone()? {
            let project = publish::project(&*forge, &branch, remote).await?;
            pull = forge.find(&project, &branch.name).await?.map(|pull| (project, pull));
        }
    }
    let is_touched = !branch.own_paths(&position).await?.is_empty();
    if pushes && is_touched && pull.is_none() {
        base.check_pushable().await?;
    }
    let parent = if pull.is_some() { base.commit.clone() } else { base.tip().await? };
    let foundation = branch.foundation_on(&base, &parent, &task.blockers).await?;
    let is_missing = |id: &String| foundation.missing.iter().any(|(missing, _)| missing == id);
    let lost = before.layers.iter().find(|layer| is_missing(&layer.task_id));
    if let Some(layer) = foundation.layers.first().or(lost) {
        bail!(
            "it lands only after {}, which {} lacks; `accept {}` first",
            layer.title,
            base.name,
            layer.task_id
        );
    }
    let (after, _) = branch.carried(&position, &foundation).await?;
    refuse_conflicts(&after, &base.name)?;
    Ok(Plan { branch, base, before, after, pull, commit: None, is_touched })
}

/// Puts the workspace on the current base, checks it, and makes the commits. No branch has them yet.
async fn try_out(task: &HandedBack<'_>, plans: &mut [Plan]) -> Result<()> {
    let mut has_work = false;
    for Plan { branch, after, .. } in plans.iter() {
        has_work |= !branch.own_paths(after).await?.is_empty();
    }
    let needs_check = has_work && !is_as_checked(task, plans).await?;
    // Work that has landed stays in the workspace, in case the base loses it again.
    for plan in plans.iter_mut().filter(|plan| plan.after != plan.before && (has_work || plan.pull.is_some()))
    {
        plan.branch.move_to(&plan.after).await?;
    }
    if needs_check {
        let checked = check(task).await;
        for plan in plans.iter_mut() {
            undo_changes(plan).await?;
        }
        checked?;
    }
    let message =
        format!("{}\n{ACCEPTED_TRAILER}: {}\n", task.commit_message(), cut::line(&task.task.id, 200));
    for plan in plans.iter_mut().filter(|plan| plan.pull.is_none() && plan.is_touched) {
        let parent = std::slice::from_ref(&plan.after.start);
        let commit = plan.branch.commit(&plan.after, parent, &message, task.runs_hooks()).await?;
        plan.base.check_advance(&commit).await?;
        plan.commit = Some(commit);
    }
    Ok(())
}

/// Whether the last run's check saw these very files.
async fn is_as_checked(task: &HandedBack<'_>, plans: &[Plan]) -> Result<bool> {
    let has_same_base = plans.iter().all(|Plan { branch, before, after, .. }| {
        before.files == after.files && branch.tree.base_commit.as_ref() == Some(&before.start)
    });
    if !has_same_base || task.run.check.as_ref().is_none_or(|check| check.result == CheckResult::NotChecked) {
        return Ok(false);
    }
    let (scratch, stored) = (tempfile::tempdir()?, task.context.folder_of(&task.run).patch());
    let changes = task.workspace.changes(&task.vars, &scratch.path().join("patch")).await?;
    // A patch only names a large file.
    let is_whole = changes.iter().all(|change| change.added.is_some());
    Ok(is_whole && workspace::same_file(&stored, &scratch.path().join("patch")))
}

async fn check(task: &HandedBack<'_>) -> Result<()> {
    let (org, mut workspace) = (task.context.org(), task.workspace.clone());
    let checks: Vec<_> = super::check::checks(&task.workspace, org).collect();
    if checks.is_empty() {
        return Ok(());
    }
    let mut vars = task.vars.clone();
    vars::add_task(&mut vars, &task.task);
    workspace.prepare(org, &vars, task.task.settings(org).session.timeout, &CancellationToken::new()).await?;
    for (tree, argv) in checks {
        let mut spawn = Spawn::new(argv, &tree.path, &vars);
        tree.export(&mut spawn.vars);
        tracing::info!("running the check of {}: {}", tree.repo, spawn.display());
        let confined = workspace.confine(org, &spawn)?;
        let running = confined.spawn.output(org.tasks_in(&tree.repo).check_timeout, CHECK_OUTPUT_LIMIT);
        let output = workspace.noting_files(Maker::Check, running).await?;
        ensure!(
            output.succeeded(),
            "the check of {} {} on the current base; set the card to Ready, and its session fixes that\n{}",
            tree.repo,
            output.exit,
            cut::head_and_tail(fence::masked(&output.both).trim(), SHOWN_LIMIT)
        );
    }
    Ok(())
}

/// What the check wrote must not become a part of the work.
async fn undo_changes(Plan { branch, after, .. }: &mut Plan) -> Result<()> {
    let now = branch.position().await?;
    let paths = branch.own_paths(&Position { start: after.files.clone(), ..now.clone() }).await?;
    if !paths.is_empty() {
        let snapshot = branch.keep_snapshot(&now).await?;
        let paths = super::check::named(&paths);
        tracing::warn!(
            "{paths} changed while the check ran. That is undone, and kept in the snapshot {snapshot:.10}"
        );
        branch.move_to(after).await?;
    }
    Ok(())
}

/// A branch that has been pushed meanwhile stays where it is.
async fn put_back(plans: &mut [Plan]) {
    for Plan { branch, before, .. } in plans {
        let moved = async {
            if branch.position().await? != *before {
                branch.move_to(before).await?;
            }
            anyhow::Ok(())
        };
        if let Err(error) = moved.await {
            tracing::warn!("{} stays on the current base: {error:#}", branch.tree.path.display());
        }
    }
}

async fn land(task: &HandedBack<'_>, plan: &Plan, pushes: bool) -> Result<String> {
    let Some((commit, name)) = plan.commit.clone().zip(plan.base.branch.clone()) else {
        return Ok(format!("It has no changes in {}.", plan.branch.tree.repo));
    };
    let remote = plan.base.remote.as_ref().filter(|_| pushes);
    if let Some(remote) = remote.filter(|_| commit != plan.base.commit) {
        plan.branch.push(remote, &commit, &name, task.runs_hooks()).await?;
    }
    plan.base.advance(&commit).await?;
    let (repo, reach) =
        (&plan.branch.tree.repo, remote.map_or("not pushed".into(), |remote| format!("pushed to {remote}")));
    Ok(match commit == plan.after.start {
        true => format!("All of its work has landed on {name} of {repo} already."),
        false => format!("Commit {commit:.10} is on {name} of {repo}, {reach}."),
    })
}

async fn merge_pull(
    task: &HandedBack<'_>,
    forge: &dyn Forge,
    project: &str,
    plan: &mut Plan,
) -> Result<String> {
    let pushed = publish::push(task, &mut plan.branch, &plan.base, &plan.after).await?;
    plan.before = plan.branch.position().await?;
    let (pull, _) = publish::open_or_update(task, forge, &plan.branch, &pushed, false).await?;
    let merged = forge.merge(project, pull.number, &pushed.head, &task.title(), &task.summary()).await;
    merged.with_context(|| format!("{} is up to date, but not merged", pull.url))?;
    // The merge stands, whether or not the checkout can follow.
    let followed = async {
        let base = plan.branch.fetch_base(task.context.org()).await?;
        if base.tip().await? == base.commit {
            base.check_advance(&base.commit).await?;
            base.advance(&base.commit).await?;
        }
        anyhow::Ok(())
    };
    if let Err(error) = followed.await {
        tracing::warn!("the checkout was not updated: {error:#}");
    }
    Ok(format!("Merged {}", pull.url))
}

async fn record(task: &HandedBack<'_>, stage: Option<Stage>, said: &[String]) -> Result<()> {
    let (context, address) = (task.context, task.task.address());
    let has_done = match context.tracker() {
        Ok(tracker) => tracker.stage_name(Stage::Done).await != Ok(None),
        Err(_) => true,
    };
    context.store().write(|db| {
        unmerged::remove(db, &task.task)?;
        if !tasks::update(db, &address, |task| std::mem::replace(&mut task.is_merged, true))? {
            let note = Write::note(
                format!("accepted:{}", new_id()),
                format!("Accepted. {}", said.join(" ")),
                "Accepted.",
            );
            outbox::push(db, &address, note, context.now())?;
        }
        // An issue that a merge has closed still has its stage label.
        if let Some(expect) = stage.filter(|_| has_done) {
            outbox::push(db, &address, Write::Move { expect, to: Stage::Done }, context.now())?;
        }
        Ok(())
    })
}
