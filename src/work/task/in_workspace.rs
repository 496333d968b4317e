//! Prepares a task's workspace, and runs its session there.

use tokio::time::Instant;

use super::brief::CardText;
use super::check::Checker;
use super::{guard, leaks, vars};
use crate::base::text::file;
use crate::model::{Ending, Fault, Run, Task, Workspace};
use crate::run::conversation::{Brief, Conversation};
use crate::run::{Context, RunHandle};
use crate::services::runner::skills;
use crate::services::workspace::PrepareError;
use crate::store::{inbox, sessions, tasks};

pub async fn perform(
    context: &Context,
    handle: &RunHandle,
    task: &Task,
    workspace: &mut Workspace,
    run: &mut Run,
) -> Result<Ending, Ending> {
    let vars = &vars::of_run(context, task, run).map_err(|problem| Ending::fault(Fault::Worker, problem))?;
    let used = task.claim.as_ref().map(|claim| claim.used.clone()).unwrap_or_default();
    let mut settings = task.settings(context.org()).session.clone();
    settings.max_cost_usd = settings.max_cost_usd.map(|limit| limit - used.cost_usd);
    if settings.max_cost_usd.is_some_and(|left| left <= 0.0) {
        return Err(Ending::CostLimit);
    }
    let time_left = settings.timeout.checked_sub(used.time).ok_or(Ending::TimeLimit)?;
    let deadline = Instant::now() + time_left;
    file::create_private_dir(&context.folder_of(run).0)
        .map_err(|error| Ending::fault(Fault::Worker, error))?;

    let board = context.tracker().map_err(|problem| Ending::fault(Fault::Board, problem))?;
    let attachments = workspace.attachments();
    let (prepared, card) = tokio::join!(
        biased;
        context.shared.workspaces.prepare(workspace, context.org(), vars, time_left, handle.stop_token()),
        handle.unless_stopped(CardText::read_with_files(board, &task.id, &attachments))
    );
    handle.check_stopped()?;
    run.notes.extend(prepared.map_err(|error| match error {
        PrepareError::Setup(_) => Ending::Failed(error.to_string()),
        PrepareError::Git(_) => Ending::Failed(format!("The workspace could not be prepared: {error}")),
    })?);
    let card =
        card?.map_err(|error| Ending::fault(Fault::Board, format!("The card could not be read: {error}")))?;
    leaks::learn(context, workspace).await;
    record_seen(context, task, workspace, &card)?;
    run.notes.extend(card.gaps());
    settings.add_dirs.extend(card.has_saved_files().then_some(attachments));

    let tree =
        workspace.trees.first().ok_or_else(|| Ending::fault(Fault::Worker, "the workspace is empty"))?;
    run.branch = tree.branch.clone();
    let mut vars = vars.clone();
    tree.export(&mut vars);
    settings.add_dirs.extend(
        workspace.trees.iter().skip(1).filter(|other| !other.retired).map(|other| other.path.clone()),
    );
    let skill = skills::text(skills::EXECUTE_TASK, &[&tree.path, &tree.checkout], &context.org().layer);
    let system_prompt = skill.map_err(|problem| Ending::Failed(problem.to_string()))?;
    let mut brief = Brief {
        cwd: tree.path.clone(),
        vars: guard::session_vars(context, task, workspace, run, &vars).await?,
        settings,
        system_prompt,
        body: card.body(task),
        query: card.query(task, Some(&tree.repo)),
        deadline,
    };

    let checker = Checker::announce(context, handle, task, workspace, &mut brief);
    let mut conversation = Conversation::start(context, handle, run, brief).await?;
    let ending = match checker {
        Some(checker) => checker.supervise(&mut conversation, run).await.unwrap_or_else(|ending| ending),
        None => conversation.listen(run).await,
    };
    conversation.close(run, &ending).await?;
    Ok(ending)
}

/// Records what the session is about to see. One that worked under an earlier claim gets the changes in its inbox.
fn record_seen(context: &Context, task: &Task, workspace: &Workspace, card: &CardText) -> anyhow::Result<()> {
    let seen = card.seen(task);
    context.store().write(|db| {
        let has_worked = sessions::get(db, &task.session_id)?.worked;
        let is_new_claim = seen.claim_id != task.seen.claim_id;
        if has_worked && is_new_claim {
            inbox::push(db, &task.session_id, &card.news(task))?;
        } else if let Some(message) = card.new_files(task).filter(|_| has_worked) {
            inbox::push(db, &task.session_id, &message)?;
        }
        tasks::update(db, &task.address(), |task| {
            task.workspace = Some(workspace.clone());
            task.seen.files = seen.files.clone();
            if is_new_claim || !has_worked {
                task.seen = seen;
            }
        })
    })
}
