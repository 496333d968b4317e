//! One job, once, for one org.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use super::{Action, Job, results};
use crate::base::clock::Time;
use crate::base::process::{self, Exit, Output, Spawn, Vars};
use crate::base::text::{cut, file, secrets};
use crate::config::Problem;
use crate::config::session_settings::SessionSettings;
use crate::model::{Ending, Fault, JobResult, JobStatus, JournalState, Kind, Outcome, Run, Stop};
use crate::run::admission::breaker;
use crate::run::attention::questions;
use crate::run::conversation::{Brief, Conversation};
use crate::run::{Context, Control, journal, recover};
use crate::services::memory::Query;
use crate::services::runner::skills;
use crate::store::{Db, jobs, runs, sessions};

const KEPT_OUTPUT: usize = 256 << 10;
const SUMMARY_LIMIT: usize = 8000;
const LONGEST_ONLY_IF: Duration = Duration::from_secs(600);

/// `None` when `only_if` skipped it, which leaves no run.
pub async fn run(context: &Context, control: &Arc<Control>, job: &Job) -> Result<Option<Run>> {
    if let Action::Agent { name, prompt } = &job.action {
        return super::turn::deliver(context, control, job, name, prompt).await;
    }
    let resumed =
        context.store().read(|db| jobs::get(db, &job.name)?.answered(db))?.remove(&context.org().name);
    let job = &Job { only_if: job.only_if.clone().filter(|_| resumed.is_none()), ..job.clone() };
    let mut run = Run {
        session_id: job.takes_slot().then(|| resumed.unwrap_or_else(sessions::new_id)),
        workspace: Some(job.cwd.clone()),
        holds_token: true,
        ..Run::new(Kind::Job, &context.org().name, &job.name, &job.name, context.now())
    };
    context.store().write(|db| runs::save(db, &run))?;
    let ending = attempt(context, control, job, &mut run).await.unwrap_or_else(Some);
    recover::clean_up(&run, &context.folder_of(&run)).await;
    let Some(ending) = ending else {
        tracing::info!("{}: job \"{}\" is skipped by its `only_if`", run.org, job.name);
        let result = JobResult { at: run.started_at, status: JobStatus::Skipped, reason: None, run_id: None };
        context.store().write(|db| {
            runs::forget(db, &run.id)?;
            results::record(db, &job.name, &run.org, result, context.now())
        })?;
        return Ok(None);
    };
    run.end(ending, context.now());
    if run.worked {
        mention_missing_entry(context, &mut run).await?;
    }
    context.store().write(|db| conclude(db, &mut run, context.now()))?;
    Ok(Some(run))
}

/// Gives a run that has ended its outcome. A job is not retried before its next slot.
pub fn conclude(db: &Db, run: &mut Run, now: Time) -> Result<()> {
    let ending = run.ending.clone().unwrap_or(Ending::Stopped(Stop::Shutdown));
    let open = questions::open_for(db, run)?;
    let asked: Vec<_> = open.iter().map(|question| question.id).collect();
    let session = run.session_id.clone().unwrap_or_default();
    if ending == Ending::Finished && open.iter().any(|question| question.run_id.as_ref() == Some(&run.id)) {
        run.decide(Outcome::Waiting, &questions::reason(&open), now);
        jobs::update(db, &run.subject, |job| job.asking.insert(run.org.clone(), (session, asked)))?;
    } else {
        run.decide(Outcome::of(&ending), &ending.reason(), now);
        let is_over = |org: &String, asker: &String| {
            *org == run.org && *asker == session && run.outcome != Some(Outcome::Paused)
        };
        jobs::update(db, &run.subject, |job| job.asking.retain(|org, (asker, _)| !is_over(org, asker)))?;
    }
    runs::save(db, run)?;
    run.log_outcome();
    if run.session_id.is_some() {
        breaker::follow(db, run, now)?;
    }
    results::record(db, &run.subject, &run.org, JobResult::of(run), now)
}

async fn attempt(
    context: &Context,
    control: &Arc<Control>,
    job: &Job,
    run: &mut Run,
) -> Result<Option<Ending>, Ending> {
    let failed = |problem: Problem| Ending::Failed(problem.to_string());
    job.check_cwd(&context.config).map_err(failed)?;
    let mut vars = context.vars_for(run).map_err(failed)?;
    vars.set("AGENT_WORKER_JOB", &job.name);
    if let Some(argv) = &job.only_if {
        let output = command(control, job, argv, &vars, job.timeout.min(LONGEST_ONLY_IF)).await?;
        match output.exit {
            Exit::Code(0) => {}
            Exit::Code(1) => return Ok(None),
            _ => return Err(Ending::Failed(format!("Its `only_if` {}", output.failure()))),
        }
    }
    tracing::info!("{} starts", run.label());
    let folder = context.folder_of(run);
    file::create_private_dir(&folder.0).map_err(|error| Ending::fault(Fault::Worker, error))?;
    match &job.action {
        Action::Command { argv } => {
            let output = command(control, job, argv, &vars, job.timeout).await?;
            let text = secrets::mask(&output.both);
            if let Err(error) = std::fs::write(folder.output(), &text) {
                run.notes.push(format!("Its output could not be stored: {error}"));
            }
            run.summary = cut::head_and_tail(text.trim_end(), SUMMARY_LIMIT);
            let failure = || Ending::Failed(secrets::mask(&format!("`{}` {}", argv[0], output.failure())));
            Ok(Some(if output.succeeded() { Ending::Finished } else { failure() }))
        }
        Action::Agent { .. } => Err(Ending::fault(Fault::Worker, "an agent job runs as a turn")),
        Action::Claude { prompt, settings } => {
            let vars = with_own_binary(vars, &folder.live().join("bin"))
                .map_err(|error| Ending::fault(Fault::Worker, error))?;
            let brief = brief(context, job, run, prompt, settings, vars).map_err(failed)?;
            let mut conversation = Conversation::start(context, control, run, brief).await?;
            let ending = conversation.listen(run).await;
            conversation.close(run, &ending).await?;
            Ok(Some(ending))
        }
    }
}

async fn command(
    control: &Control,
    job: &Job,
    argv: &[String],
    vars: &Vars,
    limit: Duration,
) -> Result<Output, Ending> {
    let spawn = Spawn::new(argv, &job.cwd, vars);
    let output = control.unless_stopped(spawn.output(limit, KEPT_OUTPUT)).await.map_err(Ending::Stopped)?;
    output.map_err(|error| Ending::Failed(error.to_string()))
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
    if vars.get(&org.notion_token_env).is_some() {
        lines.push(format!("The org's Notion token is in ${}. Never print it.", org.notion_token_env));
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

/// One look, without waiting out a query's lag: nothing is written either way.
async fn mention_missing_entry(context: &Context, run: &mut Run) -> Result<()> {
    let Some(id) = &run.session_id else { return Ok(()) };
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
