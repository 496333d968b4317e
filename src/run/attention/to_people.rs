//! What a run's end sends to people's chats: a task's report, and an agent's answer.

use anyhow::Result;

use crate::base::clock::Time;
use crate::base::text::cut;
use crate::model::{About, Outcome, Outgoing, Run, telegram_chat};
use crate::store::{Db, people, telegram};

/// A card's address, unless it is a file, which a phone cannot open.
pub fn link(url: Option<&str>) -> Option<&str> {
    url.filter(|url| url.starts_with("http"))
}

/// `None` for a run without a report.
pub fn report(run: &Run, chat: i64) -> Option<Outgoing> {
    let link = link(run.url.as_deref()).map(|url| format!("\n{url}"));
    let text = format!(
        "{}: \"{}\"{}\n\n{}\n\nReply to this message to send the task back.",
        run.org,
        cut::line(&run.title, 200),
        link.unwrap_or_default(),
        run.report.as_ref()?
    );
    let about = About::Report { org: run.org.clone(), task: run.subject.clone(), run: run.id.clone() };
    Some(Outgoing { org: Some(run.org.clone()), about, ..Outgoing::new(chat, text) })
}

/// Part of the transaction that hands the task back. A run that waits is announced by its question.
pub fn queue_report(db: &Db, run: &Run, now: Time) -> Result<()> {
    if run.outcome == Some(Outcome::Waiting) {
        return Ok(());
    }
    let chats = people::chats(db)?.into_iter().filter(|(_, person)| person.sees(&run.org));
    let mut reports = chats.filter_map(|(chat, _)| report(run, chat));
    reports.try_for_each(|report| telegram::queue(db, report, now))
}

/// The answer of an agent's turn that has ended, or why there is none.
pub fn answer(run: &Run, chat: i64) -> Outgoing {
    let is_reminder = run.listener.as_ref().is_some_and(|listener| listener.is_reminded);
    let speaker = if is_reminder { format!("Reminder from {}", run.subject) } else { run.subject.clone() };
    let text = match run.outcome {
        Some(Outcome::Done | Outcome::Waiting) if run.summary.trim().is_empty() => {
            format!("{speaker}: (The turn ended without a word.)")
        }
        Some(Outcome::Done | Outcome::Waiting) => format!("{speaker}: {}", run.summary),
        outcome => format!(
            "{speaker}: (No answer. The turn, run {}, is {}. {})",
            run.id,
            outcome.map_or("live", Outcome::name),
            run.reason.as_deref().unwrap_or_default()
        ),
    };
    let about = About::Turn { agent: run.subject.clone(), run: run.id.clone() };
    Outgoing { org: Some(run.org.clone()), about, ..Outgoing::new(chat, text) }
}

/// Part of the transaction that ends a run. It does nothing unless the run is a person's reminder.
pub fn queue_reminder(db: &Db, run: &Run, now: Time) -> Result<()> {
    let Some(listener) = run.listener.as_ref().filter(|listener| listener.is_reminded) else { return Ok(()) };
    // The address may have passed to someone else.
    let is_theirs = people::at(db, &listener.address)?.is_some_and(|person| person.name == listener.name);
    let chat = telegram_chat(&listener.address).filter(|_| is_theirs);
    chat.map_or(Ok(()), |chat| telegram::queue(db, answer(run, chat), now))
}
