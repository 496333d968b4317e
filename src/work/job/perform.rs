//! Runs one job, once, for one org.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::{Action, Job, recurring, results};
use crate::base::clock::awake::Instant;
use crate::base::process::output_file::OutputFile;
use crate::base::process::{self, Exit, Spawn, Vars};
use crate::base::text::{cut, file, secrets};
use crate::config::Problem;
use crate::config::session_settings::SessionSettings;
use crate::model::{Ending, Fault, JobStatus, JournalState, Kind, Provider, Run, SessionState};
use crate::run::admission::choice::Choice;
use crate::run::conversation::{Brief, Conversation};
use crate::run::{Context, Decide, RunHandle, Work, execute, journal};
use crate::services::memory::Query;
use crate::services::runner::skills;
use crate::store::{Db, jobs, sessions};

const KEPT_OUTPUT: usize = 256 << 10;
const SUMMARY_LIMIT: usize = 8000;
const LONGEST_ONLY_IF: Duration = Duration::from_secs(600);

/// `None` when `only_if` skipped it, which leaves no run.
pub async fn run(context: &Context, handle: &RunHandle, job: &Job) -> Result<Option<Run>> {
    if let Action::Agent { name, prompt } = &job.action {
        return super::turn::deliver(context, handle, job, name, prompt).await;
    }
    let answered =
        context.store().read(|db| jobs::get(db, &job.name)?.answered(db))?.remove(&context.org().name);
    execute(context, handle, &mut JobWork { context, job, answered }).await
}

impl Job {
    /// The runners on which its next session may start.
    pub fn choices(&self, context: &Context) -> Result<Vec<Choice>> {
        let Action::Claude { settings, .. } = &self.action else { return Ok(Vec::new()) };
        if settings.runners.len() == 1 {
            return Ok(Choice::of(settings));
        }
        let session = context.store().read(|db| {
            let answered = jobs::get(db, &self.name)?.answered(db)?.remove(&context.org().name);
            answered.map_or(Ok(SessionState::default()), |id| sessions::get(db, &id))
        })?;
        Ok(Choice::of_job(settings, &session))
    }
}

struct JobWork<'a> {
    context: &'a Context,
    job: &'a Job,
    /// The session to resume, if its question has been answered.
    answered: Option<String>,
}

impl Work for JobWork<'_> {
    fn choices(&self) -> Result<Vec<Choice>> {
        self.job.choices(self.context)
    }

    fn begin(&mut self, db: &Db, runner: Provider) -> Result<Run> {
        let JobWork { context, job, answered } = self;
        // Its runner is no longer listed, so it starts again with the prompt and the answer.
        if let Some(id) = answered
            && sessions::get(db, id)?.provider != runner
        {
            sessions::update(db, id, |session| {
                *session = SessionState { journal: session.journal, ..SessionState::default() }
            })?;
        }
        Ok(Run {
            session_id: job.takes_slot().then(|| answered.clone().unwrap_or_else(sessions::new_id)),
            workspace: Some(job.cwd.clone()),
            holds_token: true,
            ..Run::new(Kind::Job, &context.org().name, &job.name, &job.name, context.now())
        })
    }

    async fn perform(&mut self, run: &mut Run, handle: &RunHandle) -> Result<Option<Ending>, Ending> {
        let (context, job) = (self.context, self.job);

        let failed = |problem: Problem| Ending::Failed(problem.to_string());
        job.check_cwd(&context.config).map_err(failed)?;
        let mut vars = context.vars_for(run).map_err(failed)?;
        vars.set("AGENT_WORKER_JOB", &job.name);
        if let (Some(session), None) = (&job.from_session, &run.session_id) {
            vars.set("AGENT_WORKER_SESSION_ID", session);
        }
        let not_started =
            |error: std::io::Error| handle.check_stopped().err().unwrap_or(Ending::Failed(error.to_string()));
        let skip = |reason: Option<String>| {
            results::record_without_run(context, job, run.started_at, JobStatus::Skipped, reason)
                .map(|()| None)
        };
        if job.files_a_task()
            && let Some(card) = recurring::open_card(context, &job.name).await?
        {
            tracing::info!("{}: job \"{}\" is skipped: {card} is still open", run.org, job.name);
            return Ok(skip(Some(format!("its last card, {card}, is still open")))?);
        }
        if let Some(argv) = job.only_if.as_ref().filter(|_| self.answered.is_none()) {
            let (spawn, limit) = (Spawn::new(argv, &job.cwd, &vars), job.timeout.min(LONGEST_ONLY_IF));
            let output = handle.output(&spawn, limit, KEPT_OUTPUT).await.map_err(not_started)?;
            handle.check_stopped()?;
            match output.exit {
                Exit::Code(0) => {}
                Exit::Code(1) => {
                    tracing::info!("{}: job \"{}\" is skipped by its `only_if`", run.org, job.name);
                    return Ok(skip(None)?);
                }
                _ => return Err(Ending::Failed(format!("Its `only_if` {}", output.failure()))),
            }
        }
        tracing::info!("{} starts", run.label());
        let folder = context.folder_of(run);
        file::create_private_dir(&folder.0).map_err(|error| Ending::fault(Fault::Worker, error))?;
        match &job.action {
            Action::Command { argv } => {
                handle.check_stopped()?;
                let (spawn, mut kept) = (Spawn::new(argv, &job.cwd, &vars), OutputFile::new(folder.output()));
                let output = kept.record(&spawn, handle.stopped(), job.timeout).await.map_err(not_started)?;
                if let Err(error) = kept.save() {
                    run.notes.push(format!("Its output could not be stored: {error}"));
                }
                run.summary = cut::head_and_tail(kept.text().trim_end(), SUMMARY_LIMIT);
                if output.exit == Exit::Stopped {
                    handle.check_stopped()?;
                }
                let failure =
                    || Ending::Failed(secrets::mask(&format!("`{}` {}", argv[0], output.failure())));
                Ok(Some(if output.succeeded() { Ending::Finished } else { failure() }))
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
                let brief = brief(context, job, run, prompt, settings, vars).map_err(failed)?;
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
        results::decide(db, run, self.context.now())
    }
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
        job.name, org.name
    )];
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
