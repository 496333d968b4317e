//! The cards that wait for a verdict, as a page and as a panel of the overview.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use maud::{Markup, html};
use serde_json::{Value, json};

use super::outcome;
use crate::base::clock::Time;
use crate::base::text::words;
use crate::model::{CheckResult, Outcome};
use crate::ops::report::review::{self, ToReview, Waiting};
use crate::ui::web::layout::Page;
use crate::ui::web::parts::{badge, dollars, line, text};
use crate::ui::web::site::{Failure, PageParams, Site, task_path};
use crate::ui::web::task_actions::Action;

/// How long the answers of the boards and of git are used.
const LIFETIME: Duration = Duration::from_secs(30);
const WAIT: Duration = Duration::from_millis(1500);
const MOST_IN_PANEL: usize = 5;
const MOST_ON_PAGE: usize = 500;

pub struct ReviewPage {
    list: ToReview,
    actions: Vec<Arc<Action>>,
}

/// What the store knows now, with what the boards and git last said of the same runs.
pub fn list(site: &Site) -> Result<ToReview> {
    list_within(site, WAIT)
}

/// `wait` is for the boards and git. What they say later shows at the next refresh.
pub fn list_within(site: &Site, wait: Duration) -> Result<ToReview> {
    let contexts = site.contexts.clone();
    let examined = site.reviewing.list.get("", LIFETIME, wait, move || async move {
        let examined = review::examined(&Vec::from_iter(&contexts)).await;
        examined.unwrap_or_else(|error| ToReview::new(Vec::new(), vec![format!("{error:#}")]))
    });
    let known = site.reader.read(|db| review::known(&site.config, db))?;
    let Some(examined) = examined else { return Ok(known) };
    let cards = known.cards.into_iter().map(|card| {
        let is_same = |other: &&Waiting| {
            (&other.org, &other.task_id, &other.run_id) == (&card.org, &card.task_id, &card.run_id)
        };
        examined.cards.iter().find(is_same).cloned().unwrap_or(card)
    });
    Ok(ToReview::new(cards.collect(), examined.problems.clone()))
}

/// Empty if there is nothing to say.
pub fn panel(site: &Site, list: &ToReview, now: Time) -> Markup {
    html! {
        @if list.total > 0 || !list.problems.is_empty() {
            section #to-review .stack {
                h2 { "To review" }
                (rows(site, list, MOST_IN_PANEL, now))
                @if list.total > MOST_IN_PANEL { a href="/review" { "All " (list.total) " tasks →" } }
            }
        }
    }
}

fn rows(site: &Site, list: &ToReview, most: usize, now: Time) -> Markup {
    html! {
        @if list.total > 0 {
            ul #waiting .card.rows.waiting-tasks { @for card in list.cards.iter().take(most) { (row(site, card, now)) } }
        }
        @for problem in &list.problems { p.banner.flagged { (line(problem, 400)) } }
    }
}

fn row(site: &Site, card: &Waiting, now: Time) -> Markup {
    let path = task_path(&card.org, &card.task_id);
    html! {
        li id={"review-" (words::digest(&path, 12))} {
            (badge(card.outcome_name()))
            div.grow {
                a.title href=(path) { (line(&card.title, 200)) }
                @if let Some(reason) = card.reason.as_ref().filter(|_| card.outcome != Some(Outcome::Done)) {
                    p.meta { (line(reason, 160)) }
                }
                p.meta.marks {
                    @if site.contexts.len() > 1 { span { (card.org) } }
                    @if let (Some(files), Some(added), Some(removed)) = (card.files, card.added, card.removed) {
                        span { (words::count(files, "file")) " " span.plus { "+" (added) } " " span.minus { "−" (removed) } }
                    }
                    (marks(card))
                    @if let Some(ended) = card.ended_at { span { (site.when(ended, now)) } }
                }
            }
            span.figure { (dollars(card.cost_usd)) @if card.cost_usd.is_some() && card.unpriced_runs > 0 { "+" } }
        }
    }
}

/// The size of its changes, and whatever speaks for or against accepting them.
pub fn marks(card: &Waiting) -> Markup {
    let conflicts = card.conflicts.as_ref().map_or(0, Vec::len);
    let denials = card.run.as_ref().map_or(0, |run| run.denials.len());
    html! {
        @match card.check {
            Some(CheckResult::Passed) => span.done { "✓ check passed" },
            Some(CheckResult::Failed) => span.failed { "✗ check failed" },
            Some(CheckResult::NotChecked) => span { "not checked" },
            None => {}
        }
        @if denials > 0 { span.flagged { (words::count(denials, "tool call")) " denied" } }
        @if conflicts > 0 { span.failed { (words::count(conflicts, "conflict")) } }
        @if let Some(behind) = card.behind.filter(|behind| *behind > 0) { span { (behind) " behind" } }
        @if !card.lands_after.is_empty() { span.flagged { "lands after " (text(&card.lands_after.join(", "))) } }
        @if let Some(problem) = &card.problem { span.flagged { (line(problem, 160)) } }
        @for pull in &card.pull_requests { span { "#" (pull.number) } }
    }
}

impl Page for ReviewPage {
    const TAB: &str = "/review";

    fn load(site: &Site, params: &PageParams, _: Time) -> Result<ReviewPage, Failure> {
        Ok(ReviewPage { list: list(site)?, actions: site.reviewing.history.to_show(params.get("action")) })
    }

    fn json(&self) -> Value {
        let actions: Vec<_> = self.actions.iter().map(|action| outcome::json(action)).collect();
        json!({"actions": actions, "cards": self.list.cards, "total": self.list.total, "problems": self.list.problems})
    }

    fn html(&self, site: &Site, now: Time) -> Markup {
        let list = &self.list;
        html! {
            div #summary .heading { div {
                h1 {
                    @if list.total > 0 { (words::count(list.total, "task")) " to review" }
                    @else if list.problems.is_empty() { "Nothing to review" }
                    @else { "No task is known to wait" }
                }
                @if list.total > 1 { p.meta { "Those that need most care come first." } }
            } }
            @for action in &self.actions { (outcome::banner(action, true)) }
            section #to-review .stack {
                (rows(site, list, MOST_ON_PAGE, now))
                @if list.total == 0 { p.card.empty { "A task shows here when its session hands it back. " a href="/add" { "Add a task" } } }
                @if list.total > MOST_ON_PAGE { p.meta { "And " (list.total - MOST_ON_PAGE) " more, which " code { "agent-worker review" } " lists." } }
            }
        }
    }
}
