//! A job with `task`, which files a Ready card.

use anyhow::{Result, bail};

use crate::base::text::words;
use crate::config::schema::Stage;
use crate::config::table::{Read, Table};
use crate::model::Proposal;
use crate::run::Context;
use crate::store::{Db, entries};
use crate::work::filing::{self, Delivery, NewTask};

pub fn read(job: &mut Table) -> Read<Option<NewTask>> {
    if job.node("task")?.is_none() {
        return Ok(None);
    }
    let mut table = job.table("task")?;
    let title = table.text("title")?;
    let task = NewTask {
        body: table.verbatim("body")?.unwrap_or_default().into(),
        repos: table.list("repos")?,
        project: table.text("project")?,
        priority: table.number("priority", 0.0..=1e9)?,
        is_ready: true,
        ..NewTask::default()
    };
    let missing = table.missing("title", "Update the dependencies");
    table.finish()?;
    Ok(Some(NewTask { title: title.ok_or(missing)?, ..task }))
}

/// All of a job's cards carry it, so that the outbox files none while another is open, whichever host filed that.
fn token(job: &str) -> String {
    format!("{}{}", Proposal::RECURRING, words::digest(job, 10))
}

/// The id of the card that this host filed last, unless that is known to be Done or gone.
pub async fn open_card(context: &Context, job: &str) -> Result<Option<String>> {
    let last = context.store().read(|db| entries::get(db, &context.org().name, &token(job)))?;
    let (Some(last), Ok(tracker)) = (last, context.tracker()) else { return Ok(None) };
    // If the board is down, the outbox decides once it is back.
    let card = tracker.card(&last.id).await.unwrap_or_default();
    Ok(card.filter(|card| card.stage != Some(Stage::Done)).map(|card| card.id))
}

/// Returns the run's summary.
pub async fn file(context: &Context, job: &str, task: &NewTask) -> Result<String> {
    let token = token(job);
    let (lane, write) = filing::enqueue(context, filing::prepare(context, task, token.clone()).await?)?;
    context.outbox()?.flush_lane(&lane, None).await?;
    let read = |db: &Db| Ok((filing::delivery(db, write)?, entries::get(db, &context.org().name, &token)?));
    match context.store().read(read)? {
        (Delivery::Refused(cause), _) => bail!(cause),
        (Delivery::Queued(_), _) | (_, None) => Ok("The card is filed as soon as the board answers.".into()),
        (_, Some(link)) => Ok(format!("Its card is {}: {}", link.id, link.url)),
    }
}
