//! A reply to a task's report, which sends the task back.

use anyhow::Result;

use super::bot::Bot;
use super::received::Received;
use crate::model::{Outgoing, Run};
use crate::ops::report::wording::quoted;
use crate::ops::send_back;
use crate::store::{Db, runs, tasks, telegram};
use crate::work::task::send_back::Feedback;

pub async fn send_back(bot: &Bot, received: &Received, run_id: &str) -> Result<()> {
    let Received { update, person, .. } = received;
    let Some(run) = bot.store().read(|db| runs::get(db, run_id))? else {
        return bot.answer(received, "That run is no longer on record, so I sent nothing back.");
    };
    let title = quoted(&run.title);
    let text = if update.is_repeat && bot.store().read(|db| send_back::is_given(db, &run, &update.id))? {
        format!("Sent back {title}.")
    } else if let Some(cause) = bot.store().read(|db| why_outdated(db, &run))? {
        format!("I sent nothing back: that report of {title} is outdated. {cause}")
    } else if update.image.is_some() {
        "I cannot put a photo on a card, so I sent nothing back. Reply with text alone.".into()
    } else {
        let feedback =
            Feedback { text: &update.text, fresh: false, author: Some(&person.name), marker: &update.id };
        send_back::in_daemon(bot.context(&run.org)?, &run, feedback).await?
    };
    bot.finish(received, |db| {
        telegram::queue(db, Outgoing { org: Some(run.org), ..received.reply(text) }, bot.now())
    })
}

fn why_outdated(db: &Db, run: &Run) -> Result<Option<&'static str>> {
    let task = tasks::of_run(db, run)?;
    let is_latest = runs::latest(db, &run.key())?.is_some_and(|latest| latest.id == run.id);
    Ok(if task.claim.is_some() {
        Some("The task is under way again. Reply to its next report.")
    } else if task.is_merged {
        Some("Its work is merged. File a new /task, or reopen it with `agent-worker send-back`.")
    } else {
        (!is_latest).then_some("The task has run again since. Reply to its latest report; /review finds it.")
    })
}
