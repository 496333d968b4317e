//! The charts, as inline SVG. Widths are percentages, so they fit any screen and their text keeps its size.

use chrono::{NaiveDate, TimeDelta, Timelike};
use maud::{Markup, html};

use super::parts::{badge, dollars, run_link, state, took};
use super::site::Site;
use crate::base::clock::Time;
use crate::base::text::words;
use crate::model::Run;
use crate::ops::report::wording;
use crate::store::costs::Row;

/// So that a run of a second can still be seen.
const MIN_BAR_WIDTH: f64 = 0.01;
const BAR_HEIGHT: f64 = 80.0;

fn percent(share: f64) -> String {
    format!("{:.2}%", share.clamp(0.0, 1.0) * 100.0)
}

/// One row for each task or job. Each row's runs are newest first.
pub fn timeline(site: &Site, rows: &[Vec<&Run>], now: Time) -> Markup {
    let earliest = rows.iter().flatten().map(|run| run.started_at).fold(now - TimeDelta::hours(1), Time::min);
    let local = earliest.with_timezone(&site.config.timezone);
    let start = earliest - TimeDelta::seconds((local.minute() * 60 + local.second()).into());
    let share = |time: Time| (time - start).as_seconds_f64() / (now - start).as_seconds_f64();
    let step = TimeDelta::hours((now - start).num_hours() / 5 + 1);
    let ticks: Vec<_> =
        (0..).map(|index| start + step * index).take_while(|tick| share(*tick) < 0.8).collect();
    let bar = |run: &Run| {
        let left = share(run.started_at).min(1.0 - MIN_BAR_WIDTH);
        let width = (share(run.ended_at.unwrap_or(now)) - left).max(MIN_BAR_WIDTH);
        html! {
            rect class=(state(run)) x=(percent(left)) width=(percent(width)) y="9" height="12" rx="2" {
                title { (site.when(run.started_at, now)) ", " (took(run, now)) ", " (state(run)) }
            }
        }
    };
    html! {
        ul.card.timeline {
            li.axis aria-hidden="true" {
                svg height="18" {
                    @for tick in &ticks { text x=(percent(share(*tick))) y="11" { (site.local(*tick, "%H:%M")) } }
                    text x="100%" y="11" text-anchor="end" { "now" }
                }
            }
            @for runs in rows {
                @if let Some(latest) = runs.first() {
                    li {
                        (badge(state(latest)))
                        (run_link(latest))
                        svg height="30" role="img" aria-label={(words::count(runs.len(), "run")) ", the last at " (site.when(latest.started_at, now))} {
                            @for x in ticks.iter().chain([&now]).map(|tick| percent(share(*tick))) { line x1=(x) x2=(x) y2="30" {} }
                            @for run in runs.iter().rev() { (bar(run)) }
                        }
                        span.figure { (dollars(runs.iter().filter_map(|run| run.cost_usd()).reduce(|a, b| a + b))) }
                    }
                }
            }
        }
    }
}

/// The last of the days is today.
pub fn cost(days: &[Row]) -> Markup {
    let (most, day_width) =
        (days.iter().map(|day| day.cost_usd).fold(0.0, f64::max), 1.0 / days.len() as f64);
    let costliest = days.iter().rposition(|day| day.cost_usd == most && most > 0.0);
    let labels: Vec<_> =
        days.iter().map(|day| format!("{}: {}", day.key, wording::sum(day.cost_usd, day.unpriced))).collect();
    let floor = BAR_HEIGHT + 16.0;
    html! {
        svg height=(floor + 18.0) role="img" aria-label=(labels.join(", ")) {
            @for (index, day) in days.iter().enumerate() {
                @let height = (day.cost_usd / most * BAR_HEIGHT).max(1.0).round();
                @let (left, date) = (index as f64 * day_width, day.key.parse::<NaiveDate>().unwrap_or_default());
                @let middle = percent(left + day_width / 2.0);
                rect.day.today[index + 1 == days.len()] x=(percent(left + day_width * 0.12)) width=(percent(day_width * 0.76)) y=(floor - height) height=(height) rx="2" {
                    title { (date.format("%a %-d %b")) ": " (wording::sum(day.cost_usd, day.unpriced)) ", " (words::count(day.runs as usize, "run")) }
                }
                text x=(middle) y=(floor + 15.0) text-anchor="middle" { (date.format("%-d")) }
                @if costliest == Some(index) { text x=(middle) y="11" text-anchor="middle" { (dollars(Some(most))) } }
            }
        }
    }
}

pub fn gauge(name: &str, figure: &str, share: f64, resets: Option<String>) -> Markup {
    html! {
        div.window {
            p { span { (name) } span.figure { (figure) @if let Some(time) = resets { " · resets " (time) } } }
            svg height="6" aria-hidden="true" {
                rect.track width="100%" height="6" rx="3" {}
                rect class=(if share >= 1.0 { "failed" } else { "level" }) width=(percent(share)) height="6" rx="3" {}
            }
        }
    }
}
