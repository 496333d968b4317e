//! `review --interactive`: each card's report and diff, and then a verdict.

use std::time::Duration;

use anyhow::{Context as _, Result};
use tokio::io::{AsyncBufReadExt, BufReader, Lines, Stdin};
use tokio::signal::unix::{SignalKind, signal};

use super::{pager, table};
use crate::base::text::{cut, words};
use crate::daemon::{Code, Settings};
use crate::model::{Outcome, Run};
use crate::ops::merging::Merging;
use crate::ops::open::Program;
use crate::ops::report::review::{self, Waiting};
use crate::ops::send_back::send_back;
use crate::run::Context;
use crate::ui::cli::open;

const BOARD_TIMEOUT: Duration = Duration::from_secs(10);
const CHOICES: &str = "[a]ccept, send [b]ack, start a[f]resh, [o]pen, [d]iff, [s]kip, [q]uit? ";

struct Walk<'a> {
    settings: &'a Settings,
    pushes: bool,
    input: Lines<BufReader<Stdin>>,
    accepted: usize,
    sent_back: usize,
    code: Code,
}

#[derive(PartialEq)]
enum Next {
    Card,
    /// The same card, as it is now.
    Again,
    Ask,
    Quit,
}

pub async fn run(settings: &Settings, cards: Vec<Waiting>, pushes: bool) -> Result<Code> {
    // From here on, Ctrl-C in the pager does not end this process.
    let _interrupts = signal(SignalKind::interrupt())?;
    let input = BufReader::new(tokio::io::stdin()).lines();
    let mut walk = Walk { settings, pushes, input, accepted: 0, sent_back: 0, code: Code::Fine };
    for (index, card) in cards.iter().enumerate() {
        outln!("\n── {} of {} ── {}: {}", index + 1, cards.len(), card.short_id, card.title);
        let mut next = Next::Again;
        while next == Next::Again {
            next = walk.card(card).await.unwrap_or_else(|error| walk.failed(&error, Next::Card));
        }
        if next == Next::Quit {
            break;
        }
    }
    let Walk { accepted, sent_back, code, .. } = walk;
    outln!("\n{accepted} accepted, {sent_back} sent back, {} left.", cards.len() - accepted - sent_back);
    Ok(code)
}

impl Walk<'_> {
    async fn card(&mut self, listed: &Waiting) -> Result<Next> {
        let context = self.settings.context(&listed.org)?;
        let Some(card) = current(context, listed).await? else {
            outln!("It no longer waits for a verdict.");
            return Ok(Next::Card);
        };
        let Some(run) = &card.run else {
            outln!("It was not run on this host; see {}", card.url);
            return Ok(Next::Card);
        };
        describe(&card, run);
        let version = show_diff(context, &card, run).await.unwrap_or_else(|error| self.failed(&error, None));
        loop {
            let Some(answer) = self.ask(CHOICES).await else { return Ok(Next::Quit) };
            let next = match answer.to_lowercase().as_str() {
                "a" | "accept" => self.accept(&card, run, version.as_deref()).await,
                "b" | "back" | "send back" => self.send_back(run, false).await,
                "f" | "fresh" | "afresh" => self.send_back(run, true).await,
                "o" | "open" => {
                    open::enter(&self.settings.config, run, Program::Session).await.map(|()| Next::Again)
                }
                "d" | "diff" => Ok(Next::Again),
                "s" | "skip" => Ok(Next::Card),
                "q" | "quit" => Ok(Next::Quit),
                _ => Ok(Next::Ask),
            };
            match next.unwrap_or_else(|error| self.failed(&error, Next::Ask)) {
                Next::Ask => {}
                next => return Ok(next),
            }
        }
    }

    async fn accept(&mut self, card: &Waiting, run: &Run, version: Option<&str>) -> Result<Next> {
        let version = version.with_context(|| {
            format!("no diff of a workspace was shown; use `agent-worker accept {}`", card.short_id)
        })?;
        let force = card.outcome != Some(Outcome::Done);
        if force {
            let answer =
                self.ask(&format!("It is {}. Accept it all the same? [y/N] ", card.outcome_name())).await;
            if !answer.is_some_and(|answer| ["y", "yes"].iter().any(|yes| words::same(&answer, yes))) {
                return Ok(Next::Ask);
            }
        }
        let merging = Merging::open((*self.settings.config).clone(), "accept")?;
        let accepted = merging.accept_version(run, Some(version), self.pushes, force);
        let Some(said) = unless_interrupted(accepted).await else { return Ok(Next::Quit) };
        outln!("Accepted. {}", said?);
        self.accepted += 1;
        Ok(Next::Card)
    }

    async fn send_back(&mut self, run: &Run, is_fresh: bool) -> Result<Next> {
        outln!("What should change? An empty line ends the text; with no text, nothing is sent.");
        let mut lines = Vec::new();
        loop {
            match self.ask("> ").await {
                None => return Ok(Next::Quit),
                Some(line) if line.is_empty() => break,
                Some(line) => lines.push(line),
            }
        }
        if lines.is_empty() {
            return Ok(Next::Ask);
        }
        outln!("{}", send_back(&self.settings.config, run, &lines.join("\n"), is_fresh, None).await?);
        self.sent_back += 1;
        Ok(Next::Card)
    }

    /// `None` after Ctrl-C or at the end of the input.
    async fn ask(&mut self, prompt: &str) -> Option<String> {
        crate::ui::terminal::part(prompt);
        Some(unless_interrupted(self.input.next_line()).await?.ok()??.trim().into())
    }

    fn failed<T>(&mut self, error: &anyhow::Error, then: T) -> T {
        errln!("error: {error:#}");
        self.code = self.code.max(Code::Failed);
        then
    }
}

async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        done = work => Some(done),
        _ = tokio::signal::ctrl_c() => None,
    }
}

/// The walk takes long, and each accepted card moves the base of the next.
async fn current(context: &Context, listed: &Waiting) -> Result<Option<Waiting>> {
    let mut card = review::again(context, listed, BOARD_TIMEOUT).await?;
    if let Some(card) = &mut card {
        review::examine(context, card).await;
    }
    Ok(card)
}

fn describe(card: &Waiting, run: &Run) {
    let files = card.files.map(|files| format!("{} {}", words::count(files, "file"), table::lines(card)));
    let facts = [card.outcome_name().into(), files.unwrap_or_default(), table::base(card), table::cost(card)];
    outln!("{}", Vec::from_iter(facts.into_iter().filter(|fact| !fact.is_empty())).join("; "));
    let links = card.pull_requests.iter().map(|pull| &pull.url);
    [&card.url].into_iter().chain(links).for_each(|link| outln!("{link}"));
    if let Some(paths) = card.conflicts.as_ref().filter(|paths| !paths.is_empty()) {
        outln!("Conflicts: {}", cut::line(&paths.join(", "), 400));
    }
    outln!("\n{}\n", run.report.as_ref().unwrap_or(&run.summary).trim());
}

/// Returns the version of what it showed. A run's stored patch has none.
async fn show_diff(context: &Context, card: &Waiting, run: &Run) -> Result<Option<String>> {
    let shown = review::shown(context, card).await?;
    let patch = shown.as_ref().map_or(context.folder_of(run).patch(), |shown| shown.patch.to_path_buf());
    match patch.metadata().is_ok_and(|patch| patch.len() > 0) {
        true => pager::show(&patch).await?,
        false => outln!("It has no changes."),
    }
    Ok(shown.map(|shown| shown.version))
}
