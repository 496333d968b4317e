//! One run of a task, as `Work`: how it begins, and how its ending becomes a step of the lifecycle.

use anyhow::{Context as _, Result};
use futures_util::future::OptionFuture;

use super::lifecycle::{CardState, End, Event};
use super::pull_request::record;
use super::{
    after, card_state, check, facts, fall_over, guard, in_workspace, leaks, plan, transition, vars, verify,
    waiting,
};
use crate::model::{Ending, Kind, Phase, Provider, Run, Task, Used};
use crate::run::admission::choice::Choice;
use crate::run::attention::{alerts, questions};
use crate::run::recover::recover;
use crate::run::{Context, Decide, RunHandle, Work, journal};
use crate::store::{Db, runs, tasks};

pub struct TaskWork<'a> {
    pub context: &'a Context,
    pub task: Task,
}

impl Work for TaskWork<'_> {
    fn choices(&self) -> Result<Vec<Choice>> {
        fall_over::choices(self.context, &self.task)
    }

    fn begin(&mut self, db: &Db, runner: Provider) -> Result<Run> {
        let TaskWork { context, task } = self;
        let notes = Vec::from_iter(fall_over::move_to(db, task, runner, context)?);
        let tree = task.workspace.as_ref().and_then(|workspace| workspace.trees.first());
        let settings = task.settings(context.org());
        let run = Run {
            url: Some(task.url.clone()),
            claim_id: task.claim.as_ref().map(|claim| claim.id.clone()),
            session_id: Some(task.session_id.clone()),
            repo: task.repo().map(String::from),
            branch: tree.and_then(|tree| tree.branch.clone()),
            workspace: tree.map(|tree| tree.path.clone()),
            holds_token: settings.expose_token,
            notes,
            ..Run::new(Kind::Task, &task.org, &task.id, &task.title, context.now())
        };
        // Clears the alert of an earlier failure.
        alerts::of_run(db, &run, context.now())?;
        *task = transition::apply(
            db,
            &task.address(),
            Event::Started { run: run.id.clone() },
            None,
            context.now(),
        )?;
        record::run_begins(db, task, context.now())?;
        Ok(run)
    }

    async fn perform(&mut self, run: &mut Run, handle: &RunHandle) -> Result<Option<Ending>, Ending> {
        let TaskWork { context, task } = self;
        tracing::info!("{} starts", run.label());
        run.check = Some(check::not_yet(task, context.org()));
        let (known, holds_token) = (task.clone(), run.holds_token);
        let workspace = task.workspace.as_mut().context("the task has no workspace")?;
        leaks::learn(context, workspace).await;
        tokio::select! {
            biased;
            ending = in_workspace::perform(context, handle, &known, workspace, run) => ending.map(Some),
            never = card_state::watch(context, handle, &known, holds_token) => match never {},
        }
    }

    async fn collect(&mut self, run: &mut Run, _: &RunHandle) {
        let TaskWork { context, task } = self;
        let (Some(workspace), Ok(vars)) = (&task.workspace, vars::of_run(context, task, run)) else { return };
        let (workspaces, patch) = (&context.shared.workspaces, context.folder_of(run).patch());
        let changes = OptionFuture::from(run.prompted.then(|| workspaces.changes(workspace, &vars, &patch)));
        let (commits, changes) =
            tokio::join!(workspaces.commits_by_session(workspace, guard::claim_id(task), &vars), changes);
        guard::flag_commits(commits, run);
        match changes.transpose() {
            Ok(changes) => run.changes = changes,
            Err(error) => run.notes.push(format!("The changed files could not be listed: {error:#}")),
        }
        let unattended = workspace.unattended(run.claim_id.as_deref().unwrap_or_default());
        if !unattended.is_empty() {
            let files = check::named(&unattended);
            run.flags.insert(
                0,
                format!("A conflict in {files} was left as it was, so one side's change is lost."),
            );
        }
        let unresolved = workspace.unresolved();
        if !unresolved.is_empty() {
            run.flags.insert(0, format!("Conflict markers remain in {}.", check::named(&unresolved)));
        }
        leaks::flag(context, workspace, &vars, run).await;
        check::note_doubts(run, workspace, context.org());
    }
}

impl Decide for TaskWork<'_> {
    type Evidence = (CardState, Option<Provider>);

    async fn gather(&self, run: &mut Run) -> Result<Self::Evidence> {
        let TaskWork { context, task } = self;
        context.outbox()?.flush_lane(&task.id, None).await?;
        journal::find_own_entry(context, run).await?;
        let card = card_state::read(context, task, run.holds_token).await.unwrap_or(CardState::Ours);
        if run.ending == Some(Ending::Finished)
            && (run.is_plan || !context.store().read(|db| questions::open_for(db, run))?.is_empty())
        {
            waiting::note_earlier_comments(context, &task.address()).await?;
        }
        Ok((card, fall_over::spare_runner(context, task, run)?))
    }

    fn decide(&self, db: &Db, run: &mut Run, (card, spare): Self::Evidence, in_outage: bool) -> Result<()> {
        let (context, settings) = (self.context, self.task.settings(self.context.org()));
        plan::propose(db, run, &self.task, card, context.now())?;
        verify::choose_account(db, run)?;
        let end = End {
            ending: run.ending.clone().context("the run has no ending")?,
            at: run.ended_at.unwrap_or(context.now()),
            used: Used {
                time: run.duration(context.now()).saturating_sub(run.idle),
                cost_usd: run.cost_usd().unwrap_or(0.0),
                tokens: run.tokens,
                prompted: run.prompted,
                worked: run.worked,
                ..Used::default()
            },
            flags: verify::flags(db, run, &self.task)?,
            questions: questions::open_for(db, run)?,
            card,
            attempts: settings.attempts,
            backoff: settings.backoff,
            in_outage,
            runner: run.provider,
            spare,
        };
        let task = transition::apply(db, &self.task.address(), Event::Ended(end), Some(run), context.now())?;
        facts::queue(db, context, &task, run)?;
        super::chain::mark_outdated(db, &task, run, context.now())?;
        after::schedule(context, &task, run);
        Ok(())
    }
}

/// The caller has reserved the task. `None` if its claim has no run under way.
pub async fn recover_run(context: &Context, task: &Task) -> Result<Option<Run>> {
    let task = context.store().read(|db| tasks::get(db, &task.address()))?;
    let Some(Phase::Running { run }) = task.claim.as_ref().map(|claim| &claim.phase) else { return Ok(None) };
    let run =
        context.store().read(|db| runs::get(db, run))?.context("a claim names a run that is not stored")?;
    recover(&context.shared, &context.config.state_dir, run, &TaskWork { context, task }).await.map(Some)
}
