//! The overview page: what needs a person, what is running, and the last 24 hours.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use maud::{Markup, html};
use serde_json::{Value, json};

use super::requests::{self, Entry};
use super::{panels, review};
use crate::base::clock::Time;
use crate::base::sort;
use crate::base::text::words;
use crate::model::{Kind, Outcome, Run};
use crate::ops::report::needs::{self, NeedKind, Needs};
use crate::ops::report::{self, Overview, wording};
use crate::run::view;
use crate::store::costs::{self, Row};
use crate::store::filter::Filter;
use crate::store::{runs, tally};
use crate::ui::web::charts;
use crate::ui::web::layout::Page;
use crate::ui::web::parts::{badge, cancel_button, dollars, line};
use crate::ui::web::site::{Failure, PageParams, Site};

const PERIOD: TimeDelta = TimeDelta::hours(24);
/// Of each kind, so that a frequent job cannot crowd out the tasks.
const MOST_RUNS: u32 = 100;
const MOST_ROWS: usize = 30;
const MOST_REQUESTS: usize = 5;

pub struct OverviewPage {
    status: Overview,
    open: Vec<Entry>,
    runs: Vec<Run>,
    counts: BTreeMap<String, u32>,
    tasks_done: u32,
    spent: Row,
    days: Vec<Row>,
}

impl Page for OverviewPage {
    const TAB: &str = "/";

    fn load(site: &Site, _: &PageParams, now: Time) -> Result<OverviewPage, Failure> {
        let (mut status, since) = (report::gather(&site.config, &site.reader, now)?, now - PERIOD);
        status.to_review = review::list(site)?;
        let mut open = requests::open(site, |_| true)?;
        open.truncate(MOST_REQUESTS);
        Ok(site.reader.read(|db| {
            let mut runs = runs::since(db, Kind::Task, since, MOST_RUNS)?;
            for kind in [Kind::Job, Kind::Agent, Kind::Subagent] {
                runs.extend(runs::since(db, kind, since, MOST_RUNS)?);
            }
            let spent = costs::total(db, &Filter { since: Some(since), ..Filter::default() })?;
            let days = report::cost::by_day(db, site.config.timezone, now)?;
            Ok(OverviewPage {
                status,
                open,
                runs,
                counts: tally::counts(db, since)?,
                tasks_done: tally::tasks_done(db, since)?,
                spent,
                days,
            })
        })?)
    }

    fn json(&self) -> Value {
        let runs: Vec<_> = self.runs.iter().map(view::brief).collect();
        let last_day = json!({"counts": self.counts, "tasks_done": self.tasks_done, "cost_usd": self.spent.cost_usd, "unpriced": self.spent.unpriced, "runs": runs});
        json!({"status": self.status, "last_24h": last_day, "cost_by_day": self.days})
    }

    fn html(&self, site: &Site, now: Time) -> Markup {
        let (status, needs) = (&self.status, needs::of(&self.status));
        html! {
            div #summary .heading { div {
                h1 { @match needs.total() { 0 => "Nothing needs you", 1 => "1 thing needs you", count => { (count) " things need you" } } }
                p.meta {
                    (site.local(now, "%A %-d %B, %H:%M"))
                    @if let Some(since) = status.worker.since { " · the worker is up since " (site.when(since, now)) }
                }
            } }
            (review::panel(site, &status.to_review, now))
            (self.needs(site, &needs, now))
            (self.tiles())
            div #board .columns {
                div.column {
                    @if !status.running.is_empty() { (self.running(now)) }
                    (self.timeline(site, now))
                }
                div.column { (panels::cost(&self.days)) (panels::limits(site, status)) (panels::queue(site, status)) (panels::jobs(site, status)) (panels::agents(status)) (panels::orgs(status)) }
            }
        }
    }
}

impl OverviewPage {
    fn needs(&self, site: &Site, needs: &Needs, now: Time) -> Markup {
        let problems = &self.status.to_review.problems;
        let others: Vec<_> = needs.others.iter().filter(|need| !problems.contains(&need.text)).collect();
        let state = |kind| match kind {
            NeedKind::CannotStart | NeedKind::NotMerged => "blocked",
            NeedKind::FlaggedJob => "flagged",
            NeedKind::SetAside | NeedKind::NotRead => "failed",
        };
        html! {
            @if !self.open.is_empty() || !others.is_empty() {
                section #needs .stack {
                    h2 { "Needs you" }
                    @for entry in &self.open { (entry.card(site, now)) }
                    @if needs.requests > self.open.len() { a href="/requests" { "All " (needs.requests) " requests →" } }
                    @if !others.is_empty() {
                        ul #other-needs .card.rows {
                            @for need in others.iter().take(MOST_ROWS) {
                                li {
                                    (badge(state(need.kind)))
                                    div.grow {
                                        @if let Some(run) = &need.run_id { a href={"/runs/" (run)} { (line(&need.text, 500)) } }
                                        @else { (line(&need.text, 500)) }
                                    }
                                }
                            }
                            @if others.len() > MOST_ROWS { li.empty { "And " (others.len() - MOST_ROWS) " more." } }
                        }
                    }
                }
            }
        }
    }

    fn tiles(&self) -> Markup {
        let count = |ending: &str| {
            self.counts.iter().filter(|(name, _)| name.ends_with(ending)).map(|(_, count)| count).sum::<u32>()
        };
        let tiles = [
            ("Tasks done", "done", self.tasks_done),
            ("Runs flagged", "flagged", count("_flagged")),
            ("Runs failed", "failed", count("_failed")),
        ];
        html! {
            section #totals {
                h2 { "The last 24 hours" }
                dl.tiles {
                    @for (name, tone, count) in tiles { div.card { dt { (name) } dd class=[(count > 0).then_some(tone)] { (count) } } }
                    div.card {
                        dt { "At list price" @if self.spent.unpriced > 0 { ", and " (self.spent.unpriced) " unpriced" } }
                        dd { (dollars(Some(self.spent.cost_usd))) }
                    }
                }
            }
        }
    }

    fn running(&self, now: Time) -> Markup {
        html! {
            section #running {
                h2 { "Running" }
                ul.card.rows {
                    @for run in &self.status.running {
                        li id={"run-" (run.id)} {
                            (badge("running"))
                            div.grow {
                                a.title href={"/runs/" (run.id)} { (line(&run.title, 160)) }
                                p.meta { (wording::span(run.started_at, now)) " · " (line(&run.doing, 200)) }
                            }
                            (cancel_button(&run.id))
                        }
                    }
                }
            }
        }
    }

    fn timeline(&self, site: &Site, now: Time) -> Markup {
        let mut subjects: BTreeMap<_, Vec<&Run>> = BTreeMap::new();
        for run in &self.runs {
            subjects.entry((run.kind.name(), &run.org, &run.subject)).or_default().push(run);
        }
        let mut rows: Vec<_> = subjects.into_values().collect();
        // If there are too many rows, the successful ones are dropped first.
        sort::by_key(&mut rows, |runs| {
            runs.first().map(|run| (run.outcome == Some(Outcome::Done), now - run.started_at))
        });
        rows.truncate(MOST_ROWS);
        sort::by_key(&mut rows, |runs| runs.last().map(|run| (run.kind == Kind::Job, run.started_at)));
        let left_out =
            (self.counts.values().sum::<u32>() as usize).saturating_sub(rows.iter().flatten().count());
        html! {
            section #night {
                h2 { "Timeline" }
                @if rows.is_empty() { p.card.empty { "Nothing ran in the last 24 hours. Set a card to Ready, and it will show here." } }
                @else { (charts::timeline(site, &rows, now)) }
                @if left_out > 0 { p.meta { a href="/runs" { (words::count(left_out, "more run")) } } }
            }
        }
    }
}
