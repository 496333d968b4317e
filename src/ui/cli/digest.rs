//! `digest`: a summary short enough for a phone. It calls no model.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::base::process::descendants::RUN_VARIABLE;
use crate::base::text::{cut, secrets, words};
use crate::config::Config;
use crate::daemon::Settings;
use crate::model::{Outcome, Person};
use crate::ops::report::digest::{self, Digest, Ended};
use crate::ops::report::{OpenRequest, for_person, review, scope, wording};
use crate::run::attention::notify::{self, Message};
use crate::store::Store;
use crate::store::holder::State;
use crate::ui::{telegram, terminal};

/// These limits keep a full digest within one chat message.
const ITEMS_SHOWN: usize = 4;
const LONGEST_ITEM: usize = 110;
const BOARD_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    /// Runs that ended then or later: today, yesterday, 12h, 7d, 2027-01-04 or "2027-01-04 22:00"
    #[arg(long, value_name = "TIME", default_value = "24h")]
    since: String,
    /// Also send it through `notify`, and to the people who are paired in Telegram
    #[arg(long)]
    send: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(config: &Config, options: &Options) -> Result<()> {
    let now = chrono::Utc::now();
    let since = scope::time_in("--since", &options.since, false, now, config.timezone)?;
    let store = Store::open_if_present(&config.state_dir)?;
    let settings = Settings::new(config.clone(), store.clone());
    let to_review = review::confirmed(&settings.contexts, BOARD_TIMEOUT).await?;
    let digest_for = |reader: &Person| {
        let mut overview = for_person::overview(config, &store, reader, now)?;
        overview.to_review = for_person::to_review(&to_review, reader);
        // Leave out the job that is sending this digest.
        overview.running.retain(|run| config.vars.get(RUN_VARIABLE) != Some(&run.id));
        store.read(|db| digest::of(db, overview, since, reader))
    };
    let digest = digest_for(&Person::default())?;
    let text = |digest: &Digest| format!("{}\n{}", headline(digest), body(digest, config));
    if options.json {
        terminal::json(&digest)?;
    } else {
        terminal::line(&text(&digest));
    }
    if !options.send {
        return Ok(());
    }
    let (title, body) = (headline(&digest), body(&digest, config));
    let message = Message { kind: "digest", state: "open", title, body, ..Message::default() };
    if config.telegram.is_none() {
        return notify::send(config, &message).await;
    }
    let chats = telegram::broadcast(config, &store, |reader| Ok(text(&digest_for(reader)?))).await;
    if config.notify.is_some() {
        return notify::send(config, &message).await.and(chats.map(drop));
    }
    ensure!(chats? > 0, "nobody is paired to get it; run `agent-worker people pair NAME`");
    Ok(())
}

/// The notification's title, which must make sense without the body.
fn headline(digest: &Digest) -> String {
    let counts = [
        (digest.attention_total, "for you"),
        (digest.to_review.total + flagged_others(digest).count(), "to review"),
        (digest.failed.total, "failed"),
        (digest.other_needs_total, "to look at"),
    ];
    let mut parts = wording::counts(&counts, |count, what| format!("{count} {what}"));
    if digest.worker == State::Down {
        parts.insert(0, "NOT RUNNING".into());
    }
    format!("agent-worker: {}", if parts.is_empty() { "nothing needs you".into() } else { parts.join(", ") })
}

/// The flagged runs of jobs and agents, which have no card.
fn flagged_others(digest: &Digest) -> impl Iterator<Item = &Ended> {
    digest.review.runs.iter().filter(|run| run.task_id.is_none())
}

fn body(digest: &Digest, config: &Config) -> String {
    let moment = |time| wording::moment(time, digest.at, config.timezone);
    let org = |name: &str| if config.orgs.len() > 1 { format!("{name}: ") } else { String::new() };
    let cards = &digest.to_review.cards;
    let result = |run: &Ended| {
        let (org, card) = (org(&run.org), cards.iter().find(|card| card.run_id.as_ref() == Some(&run.id)));
        let kind = card.map_or(format!("{} ", run.kind), |card| format!("{}: ", card.short_id));
        let flag = (run.outcome == Some(Outcome::Flagged)).then(|| "flagged".to_string());
        let notes: Vec<_> = flag.into_iter().chain(run.caveats.iter().cloned()).collect();
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        let reason = wording::cause(&run.reason);
        format!("{org}{kind}{}{notes}{reason}", cut::line(&run.title, 60))
    };
    // A card that failed in the period is listed once, among the failures.
    let ready = cards
        .iter()
        .filter(|card| digest.failed.runs.iter().all(|run| card.run_id.as_ref() != Some(&run.id)));
    let ready =
        ready.map(|card| format!("{}{}{}", org(&card.org), card.line(), wording::cause(&card.reason)));
    let ready: Vec<_> = flagged_others(digest).map(result).chain(ready).collect();
    let problems = &digest.to_review.problems;
    let held = digest.held.iter().map(|held| {
        held.until.map_or(String::new(), |until| format!("until {}: ", moment(until))) + &held.reason
    });
    let proposal = |task: &crate::store::proposals::Proposed| {
        format!("{} {}", task.task_id.as_deref().unwrap_or("(unsent)"), task.title)
    };
    let mut now = format!("Now: {} running, {} waiting", digest.running, digest.queued);
    if digest.unsent > 0 {
        now += &format!(", {}", words::count(digest.unsent, "unsent write"));
    }
    let parts = [
        section("Needs you", digest.attention.iter().map(OpenRequest::line), digest.attention_total),
        section("Ready to review", ready.iter().cloned(), ready.len()),
        section("Failed", digest.failed.runs.iter().map(result), digest.failed.total),
        section("To look at", digest.other_needs.iter().cloned(), digest.other_needs.len()),
        section("Not read", problems.iter().take(1).cloned(), problems.len()),
        section("Proposed", digest.proposed.iter().map(proposal), digest.proposed.len()),
        section(
            "Done, but not merged",
            digest.not_merged.iter().map(|task| task.title.clone()),
            digest.not_merged.len(),
        ),
        section("Held", held.take(1), digest.held.len()),
        format!("\nSince {}: {}\n{now}", moment(digest.period.since), digest.period.line()),
    ];
    parts.concat()
}

fn section(heading: &str, items: impl Iterator<Item = String>, total: usize) -> String {
    let mut lines: Vec<_> =
        items.take(ITEMS_SHOWN).map(|item| cut::line(&secrets::mask(&item), LONGEST_ITEM)).collect();
    if total > lines.len() {
        lines.push(format!("and {} more", total - lines.len()));
    }
    if lines.is_empty() { String::new() } else { format!("\n{heading}\n- {}\n", lines.join("\n- ")) }
}
