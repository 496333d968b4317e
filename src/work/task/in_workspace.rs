//! Prepares a task's workspace, and runs its session there.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use anyhow::Context as _;
use futures_util::future::maybe_done;

use super::brief::CardText;
use super::check::Checker;
use super::{allowed, card_settings, chain, guard, leaks, opened, plan, probe, vars};
use crate::base::clock::awake::Instant;
use crate::base::process::Vars;
use crate::base::text::file;
use crate::model::{Ending, Fault, Run, Task, Workspace};
use crate::run::admission::slot;
use crate::run::conversation::{Brief, Conversation};
use crate::run::{Context, RunHandle};
use crate::services::runner::skills;
use crate::services::workspace::{PrepareError, Update};
use crate::store::{inbox, runs, sessions, tasks, unmerged};

pub async fn perform(
    context: &Context,
    handle: &RunHandle,
    task: &Task,
    workspace: &mut Workspace,
    run: &mut Run,
) -> Result<Ending, Ending> {
    run.idle += slot::retake(context, handle, run.provider).await?;
    let used = task.claim.as_ref().map(|claim| claim.used.clone()).unwrap_or_default();
    let (mut settings, of_card) = task.session_settings(context.org());
    run.notes.extend(of_card.notes());
    settings.max_cost_usd = settings.max_cost_usd.map(|limit| limit - used.cost_usd);
    if settings.max_cost_usd.is_some_and(|left| left <= 0.0) {
        return Err(Ending::CostLimit);
    }
    settings.max_tokens = settings.max_tokens.map(|limit| limit.saturating_sub(used.tokens));
    if settings.max_tokens == Some(0) {
        return Err(Ending::TokenLimit);
    }
    let time_left = settings.timeout.checked_sub(used.time).ok_or(Ending::TimeLimit)?;
    let deadline = Instant::now() + time_left;

    let board = context.tracker().map_err(|problem| Ending::fault(Fault::Board, problem))?;
    let attachments = workspace.attachments();
    let mut card =
        pin!(maybe_done(handle.unless_stopped(CardText::read_with_files(board, &task.id, &attachments))));
    let read_meanwhile = async {
        card.as_mut().await;
        std::future::pending::<Infallible>().await
    };
    let (mut vars, system_prompt) = tokio::select! {
        biased;
        prepared = prepare(context, handle, task, workspace, run, time_left) => prepared?,
        never = read_meanwhile => match never {},
    };
    context.shared.live.lend_slot_if_slow(handle.key(), card.as_mut()).await;
    let waited = slot::retake(context, handle, run.provider).await?;
    run.idle += waited;
    let card = card
        .take_output()
        .context("the card was not read")??
        .map_err(|error| Ending::fault(Fault::Board, format!("The card could not be read: {error}")))?;
    let mut news = workspace.news(task.claim.as_ref().map_or("", |claim| &claim.id));
    news.extend(handle.unless_stopped(chain::describe(context, task)).await??);
    opened::take_back(context, task).await?;
    tell_of_missing_files(context, task, workspace, run)?;
    run.is_plan = record_seen(context, task, workspace, &card, &news, of_card.plan)?;
    settings.read_only |= run.is_plan;
    run.notes.extend(context.store().read(|db| tasks::get(db, &task.address()))?.fresh_start_note);
    run.notes.extend(card.gaps());
    settings.add_dirs.extend(card.has_saved_files().then(|| attachments.clone()));

    let tree =
        workspace.trees.first().ok_or_else(|| Ending::fault(Fault::Worker, "the workspace is empty"))?;
    run.branch = tree.branch.clone();

    tree.export(&mut vars);
    settings.add_dirs.extend(
        workspace.trees.iter().skip(1).filter(|other| !other.retired).map(|other| other.path.clone()),
    );
    let mut brief = Brief {
        cwd: tree.path.clone(),
        vars: guard::session_vars(context, task, workspace, run, &vars).await?,
        system_prompt: system_prompt + &allowed::explanation(&settings),
        settings,
        body: [vec![card.body(task)], news].concat().join("\n\n"),
        query: card.query(task, Some(&tree.repo)),
        deadline: deadline + waited,
    };

    let checker = if run.is_plan {
        workspace.keep_contents(run.claim_id.as_deref().unwrap_or_default(), &vars).await?;
        run.check.iter_mut().for_each(|check| check.reason = Some("this run only planned".into()));
        None
    } else {
        Checker::announce(context, handle, task, workspace, &mut brief)
    };
    let mut conversation = Conversation::start(context, handle, run, brief).await?;
    let ending = match checker {
        Some(checker) => checker.supervise(&mut conversation, run).await.unwrap_or_else(|ending| ending),
        None => conversation.listen(run).await,
    };
    let ending = card_settings::blame_card(ending, &of_card, run);
    conversation.close(run, &ending).await?;
    if run.is_plan {
        plan::verify_unchanged(workspace, &vars, run).await;
    }
    Ok(ending)
}

/// Returns the run's variables and its skill. A fault that is not the task's own holds the work instead.
async fn prepare(
    context: &Context,
    handle: &RunHandle,
    task: &Task,
    workspace: &mut Workspace,
    run: &mut Run,
    limit: Duration,
) -> Result<(Vars, String), Ending> {
    // A second try tells a fault that has passed from one of this task's workspace.
    let mut is_first_try = true;
    loop {
        let prepared = try_to_prepare(context, handle, task, workspace, run, limit).await;
        leaks::learn(context, workspace).await;
        handle.check_stopped()?;
        let error = match prepared {
            Ok(prepared) => return Ok(prepared),
            Err(PrepareError::Setup(cause)) => {
                return Err(probe::after_failed_setup(context, handle, task, run, cause).await?);
            }
            Err(error) => error,
        };
        if let Some(hold) = probe::after_failure(context, handle, task).await? {
            return Err(Ending::Held(hold.to_string()));
        } else if !std::mem::take(&mut is_first_try) {
            return Err(Ending::Failed(format!("The workspace could not be prepared: {error}")));
        }
    }
}

async fn try_to_prepare(
    context: &Context,
    handle: &RunHandle,
    task: &Task,
    workspace: &mut Workspace,
    run: &mut Run,
    limit: Duration,
) -> Result<(Vars, String), PrepareError> {
    let vars = vars::of_run(context, task, run).map_err(anyhow::Error::new)?;
    let folder = context.folder_of(run).0;
    file::create_private_dir(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let claim = task.claim.as_ref().filter(|claim| claim.id != task.seen.claim_id);
    let blockers = context.store().read(|db| chain::blockers(db, task))?;
    let update = claim.map(|claim| Update { claim_id: claim.id.clone(), blockers });
    run.notes.extend(
        context
            .shared
            .workspaces
            .prepare(workspace, update.as_ref(), context.org(), &vars, limit, handle.stop_token())
            .await?,
    );
    let tree = workspace.trees.first().context("the workspace is empty")?;
    let skill = skills::text(skills::EXECUTE_TASK, &[&tree.path, &tree.checkout], &context.org().layer);
    Ok((vars, skill.map_err(anyhow::Error::new)?))
}

/// A session that goes on with earlier work must not count on files that are no longer there.
fn tell_of_missing_files(
    context: &Context,
    task: &Task,
    workspace: &Workspace,
    run: &Run,
) -> anyhow::Result<()> {
    let store = context.store();
    if task.replaces_session || store.read(|db| sessions::get(db, &task.session_id))?.worked {
        let mut messages = workspace.losses();
        let earlier = store.read(|db| runs::of_session(db, &task.session_id))?;
        let before =
            earlier.into_iter().rfind(|earlier| earlier.prompted).and_then(|earlier| earlier.workspace);
        if let Some((before, now)) = before.zip(run.workspace.as_ref()).filter(|(before, now)| before != *now)
        {
            let (before, now) = (before.display(), now.display());
            messages.push(format!(
                "Your working directory is now {now}. What you changed in {before} is not in it."
            ));
        }
        if !messages.is_empty() {
            store.write(|db| inbox::push(db, &task.session_id, &messages.join("\n\n")))?;
        }
    }
    workspace.forget_losses()
}

/// Records what the session is about to see. One that worked under an earlier claim gets the changes in its inbox.
/// Returns whether the run plans.
fn record_seen(
    context: &Context,
    task: &Task,
    workspace: &Workspace,
    card: &CardText,
    news: &[String],
    wants_plan: bool,
) -> anyhow::Result<bool> {
    let (seen, stacked_on) = (card.seen(task), workspace.stacked_on());
    context.store().write(|db| {
        let has_worked = sessions::get(db, &task.session_id)?.worked;
        let is_new_claim = seen.claim_id != task.seen.claim_id;
        if has_worked && is_new_claim {
            let is_round = task.claim.as_ref().is_some_and(|claim| claim.is_round);
            let of_card = if is_round { card.news_in_round(task) } else { Some(card.news(task)) };
            let parts = [of_card.as_slice(), news].concat();
            if !parts.is_empty() {
                inbox::push(db, &task.session_id, &parts.join("\n\n"))?;
            }
        } else if let Some(message) = card.new_files(task).filter(|_| has_worked) {
            inbox::push(db, &task.session_id, &message)?;
        }
        if is_new_claim {
            chain::note_stacked(db, task, &stacked_on)?;
            unmerged::remove(db, task)?;
        }
        tasks::update(db, &task.address(), |task| {
            task.is_merged = false;
            // Each run of the first claim repeats it, since only the last one reports.
            task.fresh_start_note.take_if(|_| is_new_claim && has_worked);
            task.workspace = Some(workspace.clone());
            task.seen.files = seen.files.clone();
            if is_new_claim || !has_worked {
                task.seen = seen;
            }
        })?;
        plan::begin_run(db, task, card, wants_plan)
    })
}
