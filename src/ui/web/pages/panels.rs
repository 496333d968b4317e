//! The panels in the overview page's side column.

use maud::{Markup, html};

use crate::base::sort;
use crate::base::text::words;
use crate::model::HealthState;
use crate::ops::report::{Overview, Queued, wording};
use crate::run::admission::budget::{Measure, Meter};
use crate::store::costs::Row;
use crate::ui::web::charts;
use crate::ui::web::parts::{badge, dollars, line};
use crate::ui::web::site::Site;

const CARDS_OF_AN_ORG: usize = 5;
const NEXT_JOBS: usize = 4;
const MOST_AGENTS: usize = 12;

pub fn cost(days: &[Row]) -> Markup {
    let unpriced: u64 = days.iter().map(|day| day.unpriced).sum();
    html! {
        section #cost {
            h2 { "Cost by day" }
            div.card {
                (charts::cost(days))
                p.meta {
                    (days.last().map_or(dollars(None), |day| wording::sum(day.cost_usd, day.unpriced))) " today · "
                    (dollars(Some(days.iter().map(|day| day.cost_usd).sum()))) " in " (days.len()) " days"
                    @if unpriced > 0 { " · " (unpriced) " unpriced" }
                }
            }
        }
    }
}

pub fn limits(site: &Site, status: &Overview) -> Markup {
    let when = |time| site.when(time, status.at);
    let has_others = status.has_other_runners();
    let budget = |meter: &Meter| {
        let in_dollars = format!("{} of {}", wording::dollars(meter.used), wording::dollars(meter.limit));
        let (name, figure) = match meter.key {
            Measure::DayUsd => ("Day's budget".into(), in_dollars),
            Measure::WeekUsd => ("Week's budget".into(), in_dollars),
            Measure::DayRuns => ("Day's runs".into(), format!("{} of {}", meter.used, meter.limit)),
            Measure::Reserve => (
                format!("Reserve, {}", meter.window_label(has_others).replace('_', "-")),
                format!("stops at {:.0}%", meter.limit * 100.0),
            ),
        };
        let org = meter.org.as_ref().map_or(String::new(), |org| format!("{org}: "));
        let share = if meter.is_reached() { 1.0 } else { meter.used / meter.limit };
        charts::gauge(&(org + &name), &figure, share, meter.is_reached().then(|| when(meter.resets_at)))
    };
    html! {
        @if !(status.windows.is_empty() && status.budgets.is_empty()) {
            section #limits {
                h2 { "Plan and budgets" }
                div.card {
                    @for window in &status.windows {
                        @let figure = format!("{:.0}%", window.utilization * 100.0);
                        (charts::gauge(&line(&window.label(has_others).replace('_', "-"), 40), &figure, window.utilization, window.resets_at.map(when)))
                    }
                    @for meter in &status.budgets { (budget(meter)) }
                }
            }
        }
    }
}

pub fn queue(site: &Site, status: &Overview) -> Markup {
    let row = |org: &str, card: &Queued| {
        html! {
            li { div.grow {
                span.title { (line(&card.title, 120)) }
                p.meta {
                    @if status.orgs.len() > 1 { (org) " · " } (line(&card.reason, 300))
                    @if let Some(until) = card.until { " · until " (site.when(until, status.at)) }
                }
            } }
        }
    };
    html! {
        section #queue {
            h2 { "Queue" }
            ul.card.rows {
                @for org in &status.orgs {
                    @let (cards, total) = (&org.queue.cards, org.queue.total);
                    @for card in cards.iter().take(CARDS_OF_AN_ORG) { (row(&org.name, card)) }
                    @if total > CARDS_OF_AN_ORG {
                        li id={"queue-" (org.name)} { details.grow {
                            summary { (total - CARDS_OF_AN_ORG) " more in " (org.name) }
                            ul.rows {
                                @for card in cards.iter().skip(CARDS_OF_AN_ORG) { (row(&org.name, card)) }
                                @if total > cards.len() { li.empty { (total - cards.len()) " more. " code { "agent-worker once --dry-run" } " lists them." } }
                            }
                        } }
                    }
                    @else if org.queue.as_of.is_none() { li.empty { "The board of " (org.name) " has not been read yet." } }
                    @else if org.queue.total == 0 { li.empty { "No task waits in " (org.name) "." } }
                }
            }
        }
    }
}

pub fn jobs(site: &Site, status: &Overview) -> Markup {
    html! {
        @if !status.jobs.is_empty() {
            section #next {
                h2 { "Next jobs" }
                ul.card.rows {
                    @for job in status.jobs.iter().take(NEXT_JOBS) {
                        li {
                            div.grow {
                                a.title href="/jobs" { (job.name) }
                                p.meta { @if job.due { "due now" } @else if let Some(next) = job.next { (site.when(next, status.at)) } }
                            }
                            @if let Some(result @ ("failed" | "interrupted" | "blocked" | "missed")) = job.last_result { (badge(result)) }
                        }
                    }
                }
            }
        }
    }
}

pub fn orgs(status: &Overview) -> Markup {
    html! {
        section #orgs {
            h2 { "Boards and memory" }
            ul.card.rows {
                @for org in &status.orgs {
                    @let (memory, unsent) = (&org.memory, org.unsent.pending + org.unsent.set_aside);
                    li { div {
                        span.title { (org.name) }
                        p.meta {
                            @if unsent == 0 { "No unsent writes." } @else { strong { (words::count(unsent, "unsent write")) ". " } }
                            @if let Some(error) = &org.unsent.error { (line(error, 200)) }
                        }
                        p.meta {
                            @match (&memory.state, memory.age_seconds) {
                                (HealthState::Ok, Some(age)) => { "Memory is " (words::duration(std::time::Duration::from_secs(age))) " old." }
                                (HealthState::Ok, None) => "Memory is kept by an outside program.",
                                _ => (line(&memory.complaint(&org.name).unwrap_or_default(), 300)),
                            }
                        }
                    } }
                }
            }
        }
    }
}

pub fn agents(status: &Overview) -> Markup {
    let mut agents: Vec<_> = status.agents.iter().collect();
    sort::by_key(&mut agents, |agent| agent.state == "idle");
    html! {
        @if !agents.is_empty() || !status.agent_problems.is_empty() {
            section #agents {
                h2 { "Agents" }
                @for problem in status.agent_problems.iter().take(MOST_AGENTS) { p.banner.failed { (line(problem, 400)) } }
                ul.card.rows {
                    @for agent in agents.iter().take(MOST_AGENTS) {
                        li {
                            (badge(agent.state))
                            div.grow {
                                @if let Some(id) = &agent.run_id { a.title href={"/runs/" (id)} { (agent.name) } } @else { span.title { (agent.name) } }
                                p.meta { (agent.unread) " unread · " (wording::sum(agent.cost_usd, agent.unpriced_runs)) " today" }
                                @for heading in &agent.mail { p.meta { (line(heading, 160)) } }
                            }
                        }
                    }
                    @if agents.len() > MOST_AGENTS { li.empty { (words::count(agents.len() - MOST_AGENTS, "more agent")) } }
                }
            }
        }
    }
}
