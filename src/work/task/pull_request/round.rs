//! Starts a round: a new claim from Review, whose session gets the news of the pull request.

use anyhow::Result;

use super::decision::{self, News};
use super::forge_poll;
use super::message::{self, CHECKS_WITH_LOG, Logs};
use crate::config::schema::Stage;
use crate::model::{Address, Round, Run, Task, new_id};
use crate::run::{Context, RunHandle};
use crate::services::forge::{Forge, ForgeError};
use crate::store::tasks;
use crate::work::task::driver::{self, Planned};
use crate::work::task::{leasing, probe};

/// Returns its run, or none if no round is due any more.
pub async fn start(context: &Context, handle: &RunHandle, address: &Address) -> Result<Option<Run>> {
    let task = context.store().read(|db| tasks::get(db, address))?;
    probe::before_start(context, handle, &task.repos()).await?;
    match context.shared.live.lend_slot_if_slow(handle.key(), plan(context, handle, task)).await? {
        Some(planned) => driver::take_and_run(context, handle, planned).await,
        None => Ok(None),
    }
}

async fn plan(context: &Context, handle: &RunHandle, task: Task) -> Result<Option<Planned>> {
    let round = match handle.unless_stopped(read_round(context, &task)).await {
        Ok(Ok(Some(round))) => round,
        Ok(Ok(None)) | Err(_) => return Ok(None),
        // The next poll of the forge raises the alert, and finds the round again.
        Ok(Err(error)) if error.is::<ForgeError>() => return Ok(None),
        Ok(Err(error)) => return Err(error),
    };
    let claimed_status = context.tracker()?.stage_name(Stage::InProgress).await?;
    let claim_id = new_id();
    let Some(grant) = leasing::acquire(context, &task, &claim_id).await? else { return Ok(None) };
    let task =
        Task { claimed_status, refused: None, ..context.store().read(|db| tasks::get(db, &task.address()))? };
    Ok(Some(Planned { task, claim_id, grant, just_read: None, round: Some(round) }))
}

/// Reads the forge again, since the round may have waited for a slot.
async fn read_round(context: &Context, task: &Task) -> Result<Option<Round>> {
    let (Ok(Some(forge)), Some(follow)) = (&context.followed_forge, &task.settings(context.org()).follow)
    else {
        return Ok(None);
    };
    let Some(all) = forge_poll::of_task(context, &**forge, task, &mut Vec::new()).await? else {
        return Ok(None);
    };
    let (parts, has_person_spoken) =
        (all.iter().map(News::part).collect(), decision::has_person_spoken(follow, &all));
    let mut with_logs = Vec::new();
    for news in all {
        let logs = logs(&**forge, &news).await;
        with_logs.push((news, logs));
    }
    Ok(Some(Round { message: message::text(&with_logs), parts, has_person_spoken }))
}

/// A round does without a log that cannot be read.
async fn logs(forge: &dyn Forge, news: &News) -> Logs {
    let mut logs = Logs::new();
    for check in news.checks.iter().take(CHECKS_WITH_LOG) {
        match forge.log_end(&news.request.project, check).await {
            Ok(log) => logs.extend(log.map(|log| (check.id.clone(), log))),
            Err(error) => tracing::warn!("{}: the log of a check cannot be read: {error}", news.request.url),
        }
    }
    logs
}
