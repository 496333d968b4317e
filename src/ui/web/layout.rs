//! The layout that all pages share, and the JSON and error responses.

use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use serde_json::{Value, json};

use super::parts::{prose, text};
use super::site::{Failure, PageParams, Site};
use crate::base::clock::Time;
use crate::base::text::secrets;
use crate::ops::report::review;
use crate::run::admission::pause::{self, Cause, Pause};
use crate::store::requests;

const TABS: [(&str, &str); 6] = [
    ("/", "Overview"),
    ("/review", "Review"),
    ("/requests", "Requests"),
    ("/runs", "Runs"),
    ("/jobs", "Jobs"),
    ("/add", "Add"),
];

pub trait Page: Sized {
    /// The address of the tab that it belongs to.
    const TAB: &str;
    /// The addresses of the stylesheets (`.css`) and scripts that only this page needs.
    const ASSETS: &[&str] = &[];

    fn load(site: &Site, params: &PageParams, now: Time) -> Result<Self, Failure>;
    fn json(&self) -> Value;

    fn html(&self, site: &Site, now: Time) -> Markup;

    fn title(&self) -> &str {
        TABS.iter().find(|(address, _)| *address == Self::TAB).map_or("", |(_, name)| name)
    }

    /// Whether the browser should keep refreshing the page.
    fn is_live(&self) -> bool {
        true
    }
}

pub fn respond<P: Page>(site: &Site, page: &P, as_json: bool, now: Time) -> Result<Response, Failure> {
    if as_json {
        return Ok(json_response(&page.json()));
    }
    let content = Content {
        tab: P::TAB,
        assets: P::ASSETS,
        title: page.title(),
        is_live: page.is_live(),
        html: page.html(site, now),
    };
    Ok(frame(site, content, now)?.into_response())
}

struct Content<'a> {
    tab: &'a str,
    assets: &'a [&'a str],
    title: &'a str,
    is_live: bool,
    html: Markup,
}

fn frame(site: &Site, page: Content, now: Time) -> anyhow::Result<Html<String>> {
    let open = site.reader.read(requests::open)?.len();
    let to_review = site.reader.read(|db| review::known(&site.config, db))?.total;
    let mut pauses = site.reader.read(pause::all)?;
    pauses.retain(|pause| pause.holds_at(now));
    let is_paused = pauses.iter().any(|pause| pause.cause == Cause::Operator);
    let count = if open > 0 { format!("({open}) ") } else { String::new() };
    let body = html! {
        (header(page.tab, &[("/review", to_review), ("/requests", open)], html! {
            // Resume never takes this place, so that a second click cannot undo the first.
            form #pause method="post" action="/api/pause" {
                button title={"Start no new " (site.config.all_work())} disabled[is_paused] { @if is_paused { "Paused" } @else { "Pause" } }
            }
        }))
        main #main data-live[page.is_live] {
            @for pause in &pauses { (pause_banner(site, pause, pauses.len(), now)) }
            (page.html)
        }
        div #notices data-static {
            p #offline .banner.failed role="alert" hidden {}
            p #changed .banner.paused role="alert" hidden { "This has changed since you opened it. " button type="button" { "Reload" } }
        }
        footer #footer { "Times are in " (site.config.timezone) ". Dollars are list price, not a bill." }
    };
    Ok(document(&format!("{count}{}", page.title), page.assets, body))
}

/// Its button lifts this pause alone, out of `total`.
fn pause_banner(site: &Site, pause: &Pause, total: usize, now: Time) -> Markup {
    let lifts = match pause.cause {
        Cause::Operator => "Resume lifts this pause.",
        Cause::UsageLimit => "Resume tries again now, before the limit resets.",
        Cause::Overage => "Resume starts another run, which may be paid for as extra usage.",
        Cause::Login => "Resume tries the login again now.",
        Cause::Outage => "Resume tries again now.",
    };
    let work = pause.runner().map_or(site.config.all_work(), |runner| format!("{} work", runner.title()));
    let version = pause.version();
    let form_id = if pause.cause == Cause::Operator { "resume".into() } else { format!("resume-{version}") };
    html! {
        div id={"pause-" (version)} .banner.paused.pause {
            div.grow {
                strong {
                    (work) @if let Some(org) = &pause.org { " for " (org) }
                    @if let Some(family) = pause.family() { " on " (text(family)) } " is paused"
                    @if let Some(until) = pause.until { " until " (site.when(until, now)) } ". "
                }
                (text(&pause.reason))
                p.meta { (lifts) @if total > 1 { " Other pauses stay." } }
            }
            form id=(form_id) method="post" action="/api/resume" {
                input type="hidden" name="pause" value=(version);
                button.primary[pause.cause == Cause::Operator] { "Resume" }
            }
        }
    }
}

/// For a browser that is not let in, and so gets no stylesheet either.
pub fn refusal(title: &str, why: &str) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (title) " · agent-worker" }
            }
            body { main { h1 { (title) } div.banner.failed { (prose(why)) } } }
        }
    };
    Html(page.into_string())
}

pub fn failure(message: &str) -> Html<String> {
    let body = html! {
        (header("", &[], html! {}))
        main #main { h1 { "That did not work" } p.banner.failed { (text(message)) } a href="/" { "Back to the overview" } }
    };
    document("That did not work", &[], body)
}

fn header(current: &str, counts: &[(&str, usize)], button: Markup) -> Markup {
    html! {
        a.skip href="#main" { "Skip to the content" }
        header #top {
            a.brand href="/" { img src="/icon.svg" alt="" width="22" height="22"; "agent-worker" }
            nav aria-label="Pages" {
                @for (address, name) in TABS {
                    a href=(address) aria-current=[(address == current).then_some("page")] {
                        (name)
                        @for (_, count) in counts.iter().filter(|(tab, count)| *tab == address && *count > 0) { " " span.count { (count) } }
                    }
                }
            }
            (button)
        }
    }
}

fn document(title: &str, assets: &[&str], body: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (text(title)) " · agent-worker" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/dashboard.css";
                link rel="stylesheet" href="/review.css";
                script type="module" src="/dashboard.js" {}
                @for address in assets {
                    @if address.ends_with(".css") { link rel="stylesheet" href=(address); }
                    @else { script type="module" src=(address) {} }
                }
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

pub fn json_response(value: &serde_json::Value) -> Response {
    ([(CONTENT_TYPE, "application/json")], secrets::mask_json(&value.to_string())).into_response()
}

pub fn error_response(Failure(status, message): Failure, as_json: bool) -> Response {
    let body =
        if as_json { json_response(&json!({"error": message})) } else { failure(&message).into_response() };
    (status, body).into_response()
}
