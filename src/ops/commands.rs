//! The operations that start or stop runs. The process that holds the state folder carries them out.

use std::sync::Arc;

use anyhow::{Context as _, Result, bail};

use crate::base::text::words;
use crate::config::{Config, Org, Usage, link};
use crate::daemon;
use crate::daemon::control::{Command, Reply};
use crate::model::{Kind, Outcome, Run, RunKey, Stop};
use crate::store::{Db, Store, entries, runs};
use crate::work::gc::Depth;
use crate::work::job;
use crate::work::job::progress::Attempt;

pub struct Finished {
    pub reply: Reply,
    pub runs: Vec<Run>,
    /// This process held the state folder, so it has logged the runs itself.
    pub was_here: bool,
}

async fn submit(config: &Config, command: Command) -> Result<Finished> {
    let (reply, was_here) = daemon::submit(config.clone(), command).await?;
    let store = Store::open(&config.state_dir)?;
    let runs = store.read(|db| reply.run_ids.iter().map(|id| runs::find(db, id)).collect())?;
    Ok(Finished { reply, runs, was_here })
}

/// Frees disk space first, since that may be what lets a run start. The poll happens even if that fails.
pub async fn poll_once(config: &Config, org: Option<String>) -> Result<Finished> {
    match super::disk::collect(config.clone(), org.as_deref(), Depth::Routine).await {
        Ok(report) => report.failures.iter().for_each(|failure| tracing::warn!("{failure}")),
        Err(error) if error.is::<crate::store::Damaged>() => return Err(error),
        Err(error) => tracing::warn!("no space was freed: {error:#}"),
    }
    submit(config, Command::Tick { org }).await
}

pub async fn run_job(config: &Config, name: String, org: Option<String>) -> Result<Finished> {
    if job::load(config).find(&name)?.files_a_task() {
        super::steering::refuse_sessions("jobs run")?;
    }
    submit(config, Command::Job { name, org }).await
}

/// Cancels or releases what `which` names. A task can be released even if it has no run here.
pub async fn stop(config: &Config, which: &str, org: Option<String>, stop: Stop) -> Result<Finished> {
    let is_release = stop == Stop::Released;
    let store = Store::open_if_present(&config.state_dir)?;
    if is_release && let Some((org, subject)) = local_card(config, &store, which, org.as_deref()).await? {
        return submit(config, Command::Stop { org, kind: Kind::Task, subject, stop }).await;
    }
    let in_org = |db: &Db| runs::find(db, &format!("{}/{}", org.as_ref()?, link::task_id(which))).ok();
    let found = store.read(|db| in_org(db).map_or_else(|| runs::find(db, which), Ok));
    if !is_release
        && found.as_ref().ok().is_none_or(|run| run.kind == Kind::Job)
        && let Some(RunKey { org, kind, subject }) = store.read(|db| flow_named(db, which, org.as_deref()))?
    {
        return submit(config, Command::Stop { org, kind, subject, stop }).await;
    }
    let (org, kind, subject) = match found {
        Ok(run) if is_release && run.kind != Kind::Task => {
            bail!(Usage(format!("{} is not a task's", run.label())))
        }
        Ok(run) => {
            let key = store.read(|db| key_to_cancel(db, &run))?;
            (org.unwrap_or(key.org), key.kind, key.subject)
        }
        Err(_) if is_release => {
            let id = link::task_id(which);
            (org_of_card(config, &id, org.as_deref())?, Kind::Task, id)
        }
        Err(error) => return Err(error),
    };
    submit(config, Command::Stop { org, kind, subject, stop }).await
}

/// An unfinished attempt of the flow with this name. Of several orgs', one whose step is running comes first.
fn flow_named(db: &Db, name: &str, org: Option<&str>) -> Result<Option<RunKey>> {
    let named = Attempt::all(db)?.into_iter().filter(|attempt| {
        words::same(&attempt.name, name) && org.is_none_or(|org| words::same(&attempt.org, org))
    });
    Ok(named.min_by_key(|attempt| attempt.flow.pending_run.is_none()).map(|attempt| attempt.key()))
}

/// A step stands for its flow while that is unfinished.
pub fn key_to_cancel(db: &Db, run: &Run) -> Result<RunKey> {
    Ok(Attempt::of_run(db, run)?.map_or_else(|| run.key(), |attempt| attempt.key()))
}

/// Cancels through the running daemon only. `None` if it is stopping.
pub async fn cancel_in_daemon(
    config: &Config,
    RunKey { org, kind, subject }: RunKey,
) -> Option<Result<Reply>> {
    daemon::control::ask(&config.state_dir, &Command::Stop { org, kind, subject, stop: Stop::Cancelled })
        .await
}

/// A page that was left open must not cancel a later run of the same task or job.
pub fn can_cancel(db: &Db, run: &Run) -> Result<bool> {
    let may_resume = matches!(run.outcome, Some(Outcome::Waiting | Outcome::Interrupted | Outcome::Paused));
    let latest = runs::latest(db, &run.key())?;
    Ok(run.outcome.is_none()
        || Attempt::of_run(db, run)?.is_some()
        || (run.kind == Kind::Task && may_resume && latest.is_some_and(|latest| latest.id == run.id)))
}

/// Without `--org`, the org for which the card was filed here, else the only one.
fn org_of_card(config: &Config, id: &str, named: Option<&str>) -> Result<String> {
    let store = Store::open_if_present(&config.state_dir)?;
    let filed_for = |org: &&Org| store.read(|db| entries::has_page(db, &org.name, id)).unwrap_or(false);
    match config.orgs.iter().filter(filed_for).collect::<Vec<_>>()[..] {
        [org] if named.is_none() => Ok(org.name.clone()),
        _ => Ok(config.chosen_org(named)?.name.clone()),
    }
}

/// The org and id of the card that `typed` names on a folder board or on Linear. People choose those ids, so
/// one may also be the start of a run's id, or the id of another org's task.
async fn local_card(
    config: &Config,
    store: &Store,
    typed: &str,
    named: Option<&str>,
) -> Result<Option<(String, String)>> {
    let typed = typed.trim();
    if typed.eq_ignore_ascii_case("last") {
        return Ok(None);
    }
    let with_org = typed.split_once('/').filter(|(org, id)| config.org(org).is_ok() && !id.contains('/'));
    let (named, typed) = with_org.map_or((named, typed), |(org, id)| (Some(org), id));
    let only = named.map(|name| config.chosen_org(Some(name))).transpose()?;
    let (shared, id, mut found) = (Arc::new(config.clone()), link::task_id(typed), Vec::new());
    for org in config.orgs.iter().filter(|org| only.is_none_or(|only| only.name == org.name)) {
        let context = super::context::open(store.clone(), &shared, org);
        let Ok(tracker) = context.tracker() else { continue };
        let is_on_linear = tracker.key().starts_with("linear:") && link::linear_issue(&id).is_some();
        if !tracker.is_local() && !is_on_linear {
            continue;
        }
        match tracker.card(&id).await {
            Ok(Some(card)) if card.url == typed => return Ok(Some((org.name.clone(), card.id))),
            Ok(Some(card)) => found.push((org.name.clone(), card.id)),
            _ => {}
        }
    }
    if found.len() > 1 {
        let org = &config.chosen_org(None)?.name;
        found.retain(|(own, _)| own == org);
    }
    Ok(found.pop())
}

/// Has the holder send the writes that this process has queued for the run's card.
pub async fn send_writes(config: &Config, run: &Run) -> Result<()> {
    require_fine(daemon::submit(config.clone(), send_command(run)).await?.0)
}

/// The same through the running daemon only.
pub async fn send_writes_in_daemon(config: &Config, run: &Run) -> Result<()> {
    let reply = daemon::control::ask(&config.state_dir, &send_command(run)).await;
    require_fine(reply.context(daemon::control::STOPPING)??)
}

fn send_command(run: &Run) -> Command {
    Command::Send { org: run.org.clone(), task: run.subject.clone() }
}

fn require_fine(reply: Reply) -> Result<()> {
    if reply.code != daemon::Code::Fine {
        bail!("{}", reply.complaints.join("; "));
    }
    Ok(())
}
