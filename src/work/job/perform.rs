//! Runs one job, or one step of a flow, once, for one org.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::handover::Input;
use super::progress::{self, Attempt};
use super::steps::Guard;
use super::{Action, Job, command, recurring, results};
use crate::base::clock::Time;
use crate::base::clock::awake::Instant;
use crate::base::process::{self, Exit, Spawn, Vars};
use crate::base::text::file;
use crate::config::Problem;
use crate::config::session_settings::SessionSettings;
use crate::model::{Ending, Fault, FlowState, JobStatus, JournalState, Kind, Provider, Run, SessionState};
use crate::run::admission::choice::Choice;
use crate::run::conversation::{Brief, Conversation};
use crate::run::{Context, Decide, RunHandle, Work, execute, journal};
use crate::services::memory::Query;
use crate::services::runner::skills;
use crate::store::{Db, jobs, sessions};

const KEPT_OUTPUT: usize = 256 << 10;
const LONGEST_ONLY_IF: Duration = Duration::from_secs(600);

/// `None` when `only_if` skipped it, which leaves no run.
pub async fn run(context: &Context, handle: &RunHandle, job: &Job) -> Result<Option<Run>> {
    if let Action::Agent { name, prompt } = &job.action {
        return super::turn::deliver(context, handle, job, name, prompt).await;
    }
    let session =
        context.store().read(|db| jobs::get(db, &job.name)?.answered(db))?.remove(&context.org().name);
    execute(context, handle, &mut JobWork { context, job, session, flow: None }).await
}

impl Job {
    /// The runners on which its next session may start. For a flow, those of its current step.
    pub fn choices(&self, context: &Context) -> Result<Vec<Choice>> {
        let (org, mut state) = (&context.org().name, context.store().read(|db| jobs::get(db, &self.name))?);
        let flow = state.flows.remove(org).unwrap_or_default();
        match self.steps().get(flow.done) {
            Some(step) => step.job.choices_for(context, flow.session.as_deref()),
            None => {
                let answered = context.store().read(|db| state.answered(db))?.remove(org);
                self.choices_for(context, answered.as_deref())
            }
        }
    }

    fn choices_for(&self, context: &Context, session: Option<&str>) -> Result<Vec<Choice>> {
        let Action::Claude { settings, .. } = &self.action else { return Ok(Vec::new()) };
        let session = session.map(|id| context.store().read(|db| sessions::get(db, id))).transpose()?;
        Ok(Choice::of_job(settings, &session.unwrap_or_default()))
    }
}

pub(super) struct JobWork<'a> {
    context: &'a Context,
    job: &'a Job,
    /// The session to resume: its question has been answered, or its step was interrupted.
    session: Option<String>,
    flow: Option<InFlow<'a>>,
}

/// What a job has when it runs as a step.
pub(super) struct InFlow<'a> {
    pub state: &'a FlowState,
    pub guards: &'a [Guard],
    pub input: &'a Input,
}

impl<'a> JobWork<'a> {
    /// For an agent's step it only asks the guards.
    pub fn of_step(context: &'a Context, job: &'a Job, flow: InFlow<'a>) -> JobWork<'a> {
        JobWork { context, job, session: flow.state.session.clone(), flow: Some(flow) }
    }

    /// Returns whether there is work. If there is none, that is recorded.
    async fn pass_guards(&self, run: &Run, handle: &RunHandle, vars: &Vars) -> Result<bool, Ending> {
        let (context, job) = (self.context, self.job);
        let own = Guard::of(job);
        let (guards, input) = match &self.flow {
            Some(flow) if flow.state.is_past_guards => return Ok(true),
            Some(flow) => (flow.guards, Some(&flow.input.bytes[..])),
            None if self.session.is_some() => return Ok(true),
            None => (own.as_slice(), None),
        };
        if job.files_a_task()
            && let Some(card) = recurring::open_card(context, &job.name).await?
        {
            tracing::info!("{}: job \"{}\" is skipped: {card} is still open", run.org, run.subject);
            return self.skip(run, Some(format!("its last card, {card}, is still open")));
        }
        for Guard { argv, cwd, timeout } in guards {
            handle.check_stopped()?;
            let (spawn, limit) = (Spawn::new(argv, cwd, vars), LONGEST_ONLY_IF.min(*timeout));
            let output = spawn.output_fed(input, handle.stopped(), limit, KEPT_OUTPUT).await;
            let output = output.map_err(|error| command::not_started(handle, error))?;
            handle.check_stopped()?;
            match output.exit {
                Exit::Code(0) => {}
                Exit::Code(1) => {
                    tracing::info!("{}: job \"{}\" is skipped by its `only_if`", run.org, run.subject);
                    return self.skip(run, None);
                }
                _ => return Err(Ending::Failed(format!("Its `only_if` {}", output.failure()))),
            }
        }
        if self.flow.is_some() {
            let pass = |flow: &mut FlowState| flow.is_past_guards = true;
            context.store().write(|db| Attempt::update(db, &run.subject, &run.org, pass))?;
        }
        Ok(true)
    }

    fn skip(&self, run: &Run, reason: Option<String>) -> Result<bool, Ending> {
        let context = self.context;
        if self.flow.is_some() {
            let why = reason.as_deref().unwrap_or("its `only_if` found nothing to do");
            context.store().write(|db| progress::skip(db, &run.subject, &run.org, why, context.now()))?;
        } else {
            results::record_without_run(context, self.job, run.started_at, JobStatus::Skipped, reason)?;
        }
        Ok(false)
    }
}

impl Work for JobWork<'_> {
    fn choices(&self) -> Result<Vec<Choice>> {
        self.job.choices_for(self.context, self.session.as_deref())
    }

    fn begin(&mut self, db: &Db, runner: Provider) -> Result<Run> {
        let JobWork { context, job, session, flow } = self;
        // Its runner is no longer listed, so it starts again with the prompt and the answer.
        if let Some(id) = session
            && sessions::get(db, id)?.provider != runner
        {
            sessions::update(db, id, |session| {
                *session = SessionState { journal: session.journal, ..SessionState::default() }
            })?;
        }
        let name = flow.as_ref().map_or(job.name.as_str(), |flow| &flow.state.step.job);
        let has_session = matches!(job.action, Action::Claude { .. });
        let run = Run {
            session_id: has_session.then(|| session.clone().unwrap_or_else(sessions::new_id)),
            workspace: Some(job.cwd.clone()),
            holds_token: true,
            step: flow.as_ref().map(|flow| flow.state.step.clone()),
            ..Run::new(Kind::Job, &context.org().name, name, name, context.now())
        };
        if flow.is_some() {
            Attempt::update(db, name, &run.org, |flow| flow.pending_run = Some(run.id.clone()))?;
        }
        Ok(run)
    }

    async fn perform(&mut self, run: &mut Run, handle: &RunHandle) -> Result<Option<Ending>, Ending> {
        let (context, job) = (self.context, self.job);

        let failed = |problem: Problem| Ending::Failed(problem.to_string());
        job.check_cwd(&context.config).map_err(failed)?;
        let mut vars = context.vars_for(run).map_err(failed)?;
        vars.set("AGENT_WORKER_JOB", &run.subject);
        if let Some(step) = &run.step {
            vars.set("AGENT_WORKER_ATTEMPT", &step.attempt);
            vars.set("AGENT_WORKER_STEP", step.number.to_string());
        }
        if let (Some(session), None) = (&job.from_session, &run.session_id) {
            vars.set("AGENT_WORKER_SESSION_ID", session);
        }
        if !self.pass_guards(run, handle, &vars).await? || job.agent().is_some() {
            return Ok(None);
        }
        let input = self.flow.as_ref().map(|flow| flow.input);
        tracing::info!("{} starts", run.label());
        let folder = context.folder_of(run);
        file::create_private_dir(&folder.0).map_err(|error| Ending::fault(Fault::Worker, error))?;
        match &job.action {
            Action::Command { argv } => {
                let input = input.map(|input| input.file.as_path());
                command::run(context, handle, run, job, argv, &vars, input).await.map(Some)
            }
            Action::Task(task) => {
                let filed = recurring::file(context, &job.name, task).await;
                run.summary =
                    filed.map_err(|error| Ending::Failed(format!("No card was filed: {error:#}")))?;
                Ok(Some(Ending::Finished))
            }
            Action::Agent { .. } => Err(Ending::fault(Fault::Worker, "an agent job runs as a turn")),
            Action::Steps(_) => Err(Ending::fault(Fault::Worker, "a flow runs step by step")),
            Action::Claude { prompt, settings } => {
                let vars = with_own_binary(vars, &folder.live().join("bin"))
                    .map_err(|error| Ending::fault(Fault::Worker, error))?;
                let mut brief = brief(context, job, run, prompt, settings, vars).map_err(failed)?;
                brief.body.extend(input.map(Input::for_prompt));
                let mut conversation = Conversation::start(context, handle, run, brief).await?;
                let ending = conversation.listen(run).await;
                conversation.close(run, &ending).await?;
                Ok(Some(ending))
            }
        }
    }
}

impl Decide for JobWork<'_> {
    type Evidence = ();

    async fn gather(&self, run: &mut Run) -> Result<()> {
        mention_missing_entry(self.context, run).await
    }

    fn decide(&self, db: &Db, run: &mut Run, (): (), _: bool) -> Result<()> {
        decide(db, run, self.context.now())
    }
}

/// Gives the run of a job, or of a step, its outcome.
pub fn decide(db: &Db, run: &mut Run, now: Time) -> Result<()> {
    if run.step.is_some() { progress::decide(db, run, now) } else { results::decide(db, run, now) }
}

/// In a session's shell too, `agent-worker` means the running binary, wherever that is installed.
fn with_own_binary(mut vars: Vars, folder: &Path) -> std::io::Result<Vars> {
    file::create_private_dir(folder)?;
    std::os::unix::fs::symlink(process::own_binary(), folder.join("agent-worker"))?;
    vars.set("PATH", format!("{}:{}", folder.display(), vars.get("PATH").unwrap_or(process::USUAL_PATH)));
    Ok(vars)
}

fn brief(
    context: &Context,
    job: &Job,
    run: &Run,
    prompt: &str,
    settings: &SessionSettings,
    vars: Vars,
) -> Result<Brief, Problem> {
    let org = context.org();
    let mut lines = vec![format!(
        "This is the scheduled job `{}` of the org `{}`. Nobody is watching.",
        run.subject, org.name
    )];
    if let Some(step) = run.step.as_ref().filter(|step| step.number < step.of) {
        lines.push(format!(
            "You are step {} of {}. The next step gets your last message as its input, and nothing else. So end \
             with the whole result, after any journal entry, and also when you have been resumed.",
            step.number, step.of
        ));
    }
    if let Ok(schema) = context.schema() {
        lines.push(format!("The org's bindings are in {}:\n{}", schema.file.display(), schema.place));
    }
    let name = org.board_token_env();
    if vars.get(name).is_some() {
        let kind = if org.tracker_token_env.is_some() { "tracker" } else { "Notion" };
        lines.push(format!("The org's {kind} token is in ${name}. Never print it."));
    }
    lines.push(format!(
        "Unless the job says otherwise, finish by writing one entry with the `journal` tool. Your journal token is {}",
        journal::token(run.session_id.as_deref().unwrap_or_default())
    ));
    for name in skills::named_in(prompt, &org.layer) {
        lines.push(skills::text(name, &[], &org.layer)?);
    }
    Ok(Brief {
        cwd: job.cwd.clone(),
        vars,
        settings: settings.clone(),
        system_prompt: lines.join("\n\n"),
        body: prompt.to_string(),
        query: Query::new(&job.name, prompt, None),
        deadline: Instant::now() + job.timeout,
    })
}

/// Queries once, without waiting for the query lag, since no Draft is written either way.
async fn mention_missing_entry(context: &Context, run: &mut Run) -> Result<()> {
    let Some(id) = run.session_id.as_ref().filter(|_| run.worked) else { return Ok(()) };
    if context.store().read(|db| sessions::get(db, id))?.journal != JournalState::Missing {
        return Ok(());
    }
    let token = journal::token(id);
    if let Ok(board) = context.board()
        && matches!(board.journal.find(&token).await, Ok(Some(_)))
    {
        return Ok(());
    }
    tracing::warn!("{} has no journal entry for {token}", run.label());
    run.notes.push("No journal entry was found for this session.".into());
    Ok(())
}
