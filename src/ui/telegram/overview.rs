//! `/status` and `/review`, short enough for a phone.

use std::time::Duration;

use anyhow::Result;

use super::bot::Bot;
use super::received::Received;
use crate::base::clock::Tz;
use crate::base::text::{cut, words};
use crate::ops::report::review::{self, Waiting};
use crate::ops::report::wording::{self, quoted};
use crate::ops::report::{OrgState, Overview, for_person, needs};
use crate::run::attention::to_people;
use crate::store::telegram;

const MOST_IN_SECTION: usize = 8;
const MOST_CARDS: usize = 20;
const BOARD_TIMEOUT: Duration = Duration::from_secs(4);

pub fn status(bot: &Bot, received: &Received) -> Result<()> {
    let overview = for_person::overview(&bot.config, bot.store(), &received.person, bot.now())?;
    bot.answer(received, status_text(&overview, bot.config.timezone))
}

fn status_text(overview: &Overview, zone: Tz) -> String {
    let org = |name: &str| if overview.orgs.len() > 1 { format!("{name}: ") } else { String::new() };
    let pauses = overview.pauses.iter().map(|pause| super::pausing::describe(pause, overview.at, zone));

    let needs = needs::of(overview);
    let to_review =
        (needs.to_review > 0).then(|| format!("{} for /review", words::count(needs.to_review, "card")));
    let requests = overview.attention.iter().map(|request| request.line());
    let needed =
        to_review.into_iter().chain(requests).chain(needs.others.iter().map(|need| need.text.clone()));
    let unlisted = overview.attention_total.saturating_sub(overview.attention.len());

    let running = overview.running.iter().map(|run| {
        let time = wording::span(run.started_at, overview.at);
        format!("{}{} {}, for {time}: {}", org(&run.org), run.kind, quoted(&run.title), run.doing)
    });
    let queued = overview.orgs.iter().flat_map(|OrgState { name, queue, .. }| {
        queue.cards.iter().map(move |card| format!("{}{}: {}", org(name), quoted(&card.title), card.reason))
    });
    let uncounted =
        overview.orgs.iter().map(|org| org.queue.total.saturating_sub(org.queue.cards.len())).sum();

    let paused = (!overview.pauses.is_empty()).then(|| section("Paused", pauses.collect(), 0));
    let others = [
        section("Needs you", needed.collect(), unlisted),
        section("Running", running.collect(), 0),
        section("Queue", queued.collect(), uncounted),
        format!("Today: {}", overview.today.line()),
    ];
    Vec::from_iter(paused.into_iter().chain(others)).join("\n\n")
}

/// Each item takes one line, so that outside text cannot forge a section.
fn section(heading: &str, items: Vec<String>, unlisted: usize) -> String {
    if items.is_empty() {
        return format!("{heading}: nothing");
    }
    let more = items.len().saturating_sub(MOST_IN_SECTION) + unlisted;
    let shown = items.iter().take(MOST_IN_SECTION).map(|item| cut::line(item, 300));
    let lines = shown.chain((more > 0).then(|| format!("and {more} more")));
    lines.fold(format!("{heading}:"), |text, line| format!("{text}\n- {line}"))
}

/// Lists the waiting cards, or sends the report of the one that is `named`.
pub async fn review(bot: &Bot, received: &Received, named: &str) -> Result<()> {
    let contexts = bot.contexts.iter().filter(|context| received.person.sees(&context.org().name));
    let contexts = Vec::from_iter(contexts.cloned());
    let waiting = review::confirmed(&contexts, BOARD_TIMEOUT).await?;
    if !named.is_empty() {
        return send_report(bot, received, &waiting.cards, named);
    }
    let entry = |card: &Waiting| {
        let org = if contexts.len() > 1 { format!("[{}] ", card.org) } else { String::new() };
        let link = to_people::link(Some(&card.url)).map(|url| format!("\n{url}")).unwrap_or_default();
        format!("{org}{}{link}", card.line())
    };
    let mut parts = vec![match waiting.total {
        0 if waiting.problems.is_empty() => "Nothing waits for review.".into(),
        0 => "No card is known to wait for review, but not all could be read:".into(),
        total => format!(
            "{} to review. /review ID sends a report that you can reply to.",
            words::count(total, "card")
        ),
    }];
    parts.extend(waiting.cards.iter().take(MOST_CARDS).map(entry));
    parts.extend((waiting.total > MOST_CARDS).then(|| format!("and {} more", waiting.total - MOST_CARDS)));
    parts.extend(waiting.problems.iter().take(MOST_IN_SECTION).map(|problem| cut::line(problem, 300)));
    bot.answer(received, parts.join("\n\n"))
}

fn send_report(bot: &Bot, received: &Received, cards: &[Waiting], named: &str) -> Result<()> {
    let is_named = |card: &&Waiting| {
        let names = [&card.short_id, &card.task_id, &format!("{}/{}", card.org, card.task_id)];
        names.iter().any(|name| words::same(name, named))
    };
    let refusal = match cards.iter().filter(is_named).collect::<Vec<_>>()[..] {
        [card] => match card.run.as_ref().and_then(|run| to_people::report(run, received.update.chat)) {
            Some(report) => return bot.finish(received, |db| telegram::queue(db, report, bot.now())),
            None => "This worker has no report of that task; its card has one.".into(),
        },
        [] => format!("No card `{}` waits for review; /review lists them.", cut::line(named, 80)),
        _ => "Several orgs have such a card; write /review ORG/ID.".into(),
    };
    bot.answer(received, refusal)
}
