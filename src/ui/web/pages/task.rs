//! One task: its text, its latest report, its rounds and its changes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use axum::http::StatusCode;
use maud::{Markup, html};
use serde_json::{Value, json};

use super::requests::{self, Entry};
use super::{outcome, review, task_verdict};
use crate::base::clock::Time;
use crate::base::text::{cut, words};
use crate::model::{AfterState, Check, CheckResult, Kind, Run, RunKey, Task};
use crate::ops::report::review::Waiting;
use crate::run::{Context, view};
use crate::store::{costs, runs, tasks};
use crate::ui::web::diff::{self, DiffView, Source};
use crate::ui::web::layout::Page;
use crate::ui::web::parts::{badge, dollars, line, output, outside_link, prose, state, text, took};
use crate::ui::web::site::{Failure, PageParams, Site, task_path};
use crate::ui::web::task_actions::Action;

const LIST_WAIT: Duration = Duration::from_millis(100);
/// How long the card's text is used before the board is asked again.
const CARD_LIFETIME: Duration = Duration::from_secs(60);
const CARD_WAIT: Duration = Duration::from_millis(1500);
const CARD_TIMEOUT: Duration = Duration::from_secs(20);
const TEXT_LIMIT: usize = 100_000;
/// A longer text starts folded.
const UNFOLDED_TEXT: usize = 600;
const MOST_ROUNDS: usize = 50;

/// The card's text, or why the board did not give it.
type CardText = Result<String, String>;

pub struct TaskPage {
    pub(super) path: String,
    title: String,
    pub(super) task: Task,
    /// `None` if it does not wait for a verdict.
    pub(super) waiting: Option<Waiting>,
    /// `None` until the board has answered.
    card_text: Option<Arc<CardText>>,
    /// The latest ones, oldest first. There are none if it ran on another host.
    pub(super) rounds: Vec<Run>,
    earlier_rounds: usize,
    cost_usd: Option<f64>,
    unpriced_runs: u32,
    open: Vec<Entry>,
    pub(super) diff: Option<DiffView>,
    has_previous_round: bool,
    shows_last_round: bool,
    pub(super) action: Option<Arc<Action>>,
}

impl TaskPage {
    fn subject(&self) -> task_verdict::Subject<'_> {
        let (diff, action) = (self.diff.as_ref(), self.action.as_deref());
        task_verdict::Subject { path: &self.path, task: &self.task, rounds: &self.rounds, diff, action }
    }
}

impl Page for TaskPage {
    const TAB: &str = "/review";
    const ASSETS: &[&str] = diff::ASSETS;

    fn load(site: &Site, params: &PageParams, _: Time) -> Result<TaskPage, Failure> {
        let (org, id, store) = (&params.org, &params.id, &site.reader);
        let (context, path) = (site.context(org)?.clone(), task_path(org, id));
        let waiting = review::list_within(site, LIST_WAIT)?
            .cards
            .into_iter()
            .find(|card| (&card.org, &card.task_id) == (org, id));
        let latest = store.read(|db| runs::latest(db, &RunKey::new(org, Kind::Task, id)))?;
        // The board is asked only for an id that the store knows.
        let (task, title) = match (&latest, &waiting) {
            (Some(run), _) => {
                let forgotten = || Task { org: org.clone(), id: id.clone(), ..Task::default() };
                (store.read(|db| tasks::of_run(db, run)).unwrap_or_else(|_| forgotten()), run.title.clone())
            }
            (None, Some(card)) => (Task { url: card.url.clone(), ..card.task.clone() }, card.title.clone()),
            (None, None) => {
                return Err(Failure(StatusCode::NOT_FOUND, "No such task has run on this host.".into()));
            }
        };
        let ids = store.read(|db| runs::starts_of(db, &task))?;
        let earlier_rounds = ids.len().saturating_sub(MOST_ROUNDS);
        let rounds = ids.iter().skip(earlier_rounds).map(|(id, _)| store.read(|db| runs::get(db, id)));
        let rounds: Vec<_> = rounds.filter_map(Result::transpose).collect::<Result<_>>()?;
        let previous = rounds.last().map(|run| crate::ops::diff::previous_round(store, &site.config, run));
        let has_previous_round = previous.transpose()?.flatten().is_some();
        let shows_last_round = has_previous_round && params.get("changes") == Some("round");
        let source = if shows_last_round { Source::Round } else { Source::Task };
        let waits = shows_last_round || params.as_json || params.get("changes") == Some("current");
        let diff = rounds.last().map(|run| match waits {
            true => DiffView::load(site, source, run, &params.have),
            false => DiffView::load_at_once(site, run, &params.have),
        });
        let (history, card_id) = (&site.reviewing.history, id.clone());
        let action = history.to_show(params.get("action")).into_iter().find(|action| action.page == path);
        Ok(TaskPage {
            card_text: site
                .reviewing
                .texts
                .get(&path, CARD_LIFETIME, CARD_WAIT, move || card_text(context, card_id)),
            cost_usd: store.read(|db| costs::of_task(db, org, id))?,
            unpriced_runs: store.read(|db| crate::store::review::unpriced_runs(db, org, id))?,
            open: requests::open(site, |request| {
                ids.iter().any(|(id, _)| request.run_id.as_ref() == Some(id))
            })?,
            diff,
            action,
            path,
            title,
            task,
            waiting,
            rounds,
            earlier_rounds,
            has_previous_round,
            shows_last_round,
        })
    }

    fn json(&self) -> Value {
        let (task, run, card_text) = (&self.task, self.rounds.last(), self.card_text.as_deref());
        json!({
            "org": task.org,
            "task_id": task.id,
            "title": self.title,
            "url": task.url,
            "text": card_text.and_then(|text| text.as_ref().ok()),
            "text_problem": card_text.and_then(|text| text.as_ref().err()),
            "merged": task.is_merged,
            "review": self.waiting,
            "run": run.map(|run| &run.id),
            "report": run.and_then(|run| run.report.as_ref()),
            "check": run.and_then(|run| run.check.as_ref()),
            "after": run.and_then(|run| run.after.as_ref()),
            "pull_requests": task.pull_requests,
            "version": self.diff.as_ref().and_then(DiffView::version),
            "diff": self.diff.as_ref().map(DiffView::json),
            "rounds": Vec::from_iter(self.rounds.iter().map(view::brief)),
            "cost_usd": self.cost_usd,
            "requests": Vec::from_iter(self.open.iter().map(Entry::json)),
            "action": self.action.as_deref().map(outcome::json),
        })
    }

    fn title(&self) -> &str {
        &self.title
    }

    fn html(&self, site: &Site, now: Time) -> Markup {
        let run = self.rounds.last();
        html! {
            div #summary .heading.task-heading {
                div.grow {
                    h1 { (line(&self.title, 300)) }
                    p.meta.marks {
                        @if self.task.is_merged { span.badge.done { "merged" } } @else { (badge(run.map_or("elsewhere", state))) }
                        span { (self.task.org) }
                        // The list's counts are those of the run's patch, and the diff below has its own.
                        @if let Some(card) = &self.waiting { (review::marks(card)) }
                    }
                }
                @if task_verdict::is_possible(&self.subject()) { a.jump href="#verdict" { "Accept or send back ↓" } }
            }
            @if let Some(action) = &self.action { (outcome::banner(action, false)) }
            div #board .columns {
                div.column {
                    @for entry in &self.open { (entry.card(site, now)) }
                    (self.text())
                    @if let Some(run) = run { (report(run)) }
                }
                div.column { (self.rounds(site, now)) (self.facts()) }
            }
            @if let Some(diff) = &self.diff { (self.changes(diff)) }
            (task_verdict::html(&self.subject()))
        }
    }
}

async fn card_text(context: Context, id: String) -> CardText {
    let read = async {
        let body = tokio::time::timeout(CARD_TIMEOUT, context.tracker()?.body(&id)).await;
        anyhow::Ok(body.context("the board gave no answer")??)
    };
    let body = read.await.map_err(|error| format!("{error:#}"))?;
    let whole = [&[body.text], &body.missing[..]].concat().join("\n\n");
    Ok(cut::head(crate::base::text::secrets::mask(&whole).trim(), TEXT_LIMIT).to_string())
}

impl TaskPage {
    fn text(&self) -> Markup {
        html! {
            section #text {
                h2 { "Task" }
                @match self.card_text.as_deref() {
                    None => p.card.empty { "The board has not answered yet." },
                    Some(Err(problem)) => p.card.empty { "Its text cannot be read from the board: " (line(problem, 300)) },
                    Some(Ok(body)) if body.is_empty() => p.card.empty { "The card has only its title." },
                    Some(Ok(body)) if body.len() <= UNFOLDED_TEXT => div.card { (prose(body)) },
                    Some(Ok(body)) => details.card { summary { (line(body, 160)) } (prose(body)) },
                }
            }
        }
    }

    fn changes(&self, diff: &DiffView) -> Markup {
        html! {
            section #changes .stack {
                h2 { "Changes" }
                @if self.has_previous_round {
                    p #scope .switch {
                        a href={(self.path) "#changes"} aria-current=[(!self.shows_last_round).then_some("true")] { "All changes" }
                        a href={(self.path) "?changes=round#changes"} aria-current=[self.shows_last_round.then_some("true")] { "Since the last round" }
                    }
                }
                (diff.html(task_verdict::is_possible(&self.subject())))
            }
        }
    }

    fn rounds(&self, site: &Site, now: Time) -> Markup {
        html! {
            @if !self.rounds.is_empty() {
                section #rounds {
                    h2 { "Rounds" }
                    ol.card.rows {
                        @if self.earlier_rounds > 0 { li.meta { (words::count(self.earlier_rounds, "earlier round")) } }
                        @for (index, run) in self.rounds.iter().enumerate() {
                            li id={"round-" (run.id)} {
                                (badge(state(run)))
                                div.grow {
                                    a href={"/runs/" (run.id)} { "Round " (self.earlier_rounds + index + 1) @if run.is_plan { ": plan" } }
                                    p.meta { (site.when(run.started_at, now)) " · " (took(run, now)) }
                                }
                                span.figure { (dollars(run.cost_usd())) }
                            }
                        }
                        @if self.rounds.len() > 1 { li { span.grow.meta { "In all" } span.figure { (dollars(self.cost_usd)) @if self.cost_usd.is_some() && self.unpriced_runs > 0 { "+" } } } }
                    }
                }
            }
        }
    }

    fn facts(&self) -> Markup {
        let (task, repos) = (&self.task, self.task.repos());
        let conflicts = self.waiting.as_ref().and_then(|card| card.conflicts.as_ref());
        html! {
            section #facts {
                h2 { "Details" }
                dl.card.facts {
                    @for pull in &task.pull_requests {
                        dt { "Pull request" } dd { (outside_link(&pull.url, &format!("{} #{}", pull.repo, pull.number))) }
                    }
                    dt { "Card" } dd { @if task.url.starts_with("http") { (outside_link(&task.url, "Open")) } @else { code title=(text(&task.url)) { (text(&task.id)) } } }
                    @if !repos.is_empty() { dt { "Repository" } dd { code { (text(&repos.join(", "))) } } }
                    @if let Some(branch) = self.rounds.last().and_then(|run| run.branch.as_ref()) { dt { "Branch" } dd { code { (text(branch)) } } }
                    @if let Some(paths) = conflicts.filter(|paths| !paths.is_empty()) { dt { "Conflicts" } dd { code { (line(&paths.join(", "), 400)) } } }
                }
            }
        }
    }
}

fn report(run: &Run) -> Markup {
    let unreported =
        || [run.reason.as_slice(), std::slice::from_ref(&run.summary), &run.notes].concat().join("\n\n");
    let report = run.report.clone().unwrap_or_else(unreported);
    html! {
        @if run.outcome.is_none() { p #live .banner.running { "It is running. " a href={"/runs/" (run.id)} { "Follow its conversation" } } }
        @if !report.trim().is_empty() { section #report { h2 { "Report" } div.card { (prose(report.trim())) } } }
        @if let Some(result) = run.check.as_ref().filter(|check| check.command.is_some()) { (check(result)) }
        @if let Some(after) = &run.after {
            @let (tone, name) = match after.state {
                AfterState::Due => ("waiting", "due"),
                AfterState::Running => ("running", "running"),
                AfterState::Succeeded => ("done", "succeeded"),
                AfterState::Failed => ("failed", "failed"),
            };
            section #after {
                h2 { "After" }
                div.card.stack { p { span class={"badge " (tone)} { (name) } } @if let Some(message) = &after.message { (prose(message)) } }
            }
        }
    }
}

fn check(check: &Check) -> Markup {
    let (tone, name) = match check.result {
        CheckResult::Passed => ("done", "passed"),
        CheckResult::Failed => ("failed", "failed"),
        CheckResult::NotChecked => ("", "not run"),
    };
    html! {
        section #check {
            h2 { "Check" }
            div.card.stack {
                p { span class={"badge " (tone)} { (name) } " " code { (text(check.command.as_deref().unwrap_or_default())) } }
                @if let Some(reason) = &check.reason { p { (text(reason)) } }
                @if !check.definition_changed.is_empty() {
                    p.banner.flagged { "The task changed the check itself: " (line(&check.definition_changed.join(", "), 400)) }
                }
                @if let Some(printed) = &check.output { details { summary { "Its output" } (output(printed)) } }
            }
        }
    }
}
