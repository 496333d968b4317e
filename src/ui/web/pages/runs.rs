//! The runs that fit the search in the URL, newest first, a page at a time.

use axum::http::StatusCode;
use maud::{Markup, html};
use serde_json::Value;
use url::form_urlencoded;

use crate::base::clock::Time;
use crate::model::Run;
use crate::ops::report::runs::{named, outcome_named};
use crate::ops::report::scope::Scope;
use crate::run::view;
use crate::store::search::Search;
use crate::ui::web::layout::Page;
use crate::ui::web::parts::{badge, dollars, line, run_link, state, text, took};
use crate::ui::web::site::{Failure, PageParams, Site};

const PAGE_SIZE: usize = 50;
const LONGEST_FIELD: usize = 200;
const FIELDS: [&str; 6] = ["q", "org", "outcome", "kind", "since", "until"];
const OUTCOMES: [&str; 8] =
    ["running", "done", "flagged", "failed", "interrupted", "paused", "waiting", "cancelled"];
const KINDS: [&str; 4] = ["task", "job", "agent", "subagent"];

pub struct Runs {
    fields: Fields,
    runs: Vec<Run>,
    has_newer: bool,
    has_older: bool,
}

/// The fields of the search that are filled in, as they were typed.
struct Fields(Vec<(&'static str, String)>);

fn invalid(field: &str, cause: impl std::fmt::Display) -> Failure {
    Failure(StatusCode::BAD_REQUEST, format!("`{field}`: {cause}"))
}

impl Fields {
    fn of(params: &PageParams) -> Result<Fields, Failure> {
        let mut fields = Vec::new();
        for field in FIELDS {
            let Some(value) = params.get(field) else { continue };
            if value.chars().count() > LONGEST_FIELD {
                return Err(invalid(
                    field,
                    format!("it is longer than {LONGEST_FIELD} characters; shorten it"),
                ));
            }
            fields.push((field, value.to_string()));
        }
        Ok(Fields(fields))
    }

    fn get(&self, field: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| *name == field).map(|(_, value)| value.as_str())
    }

    fn address(&self, before: Option<&str>) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(&self.0).extend_pairs(before.map(|id| ("before", id)));
        format!("/runs?{}", query.finish())
    }

    fn form(&self, site: &Site) -> Markup {
        let orgs: Vec<_> = site.config.orgs.iter().map(|org| org.name.as_str()).collect();
        let typed = |field| self.get(field).map(text);
        let choice = |label: &str, field, names: &[&str]| {
            let chosen = self.get(field);
            html! {
                label { (label) select name=(field) {
                    option value="" { "any" }
                    @for name in names.iter().copied().chain(chosen.filter(|name| !names.contains(name))) {
                        option selected[chosen == Some(name)] { (text(name)) }
                    }
                } }
            }
        };
        let time = |label: &str, field, example: &str| {
            html! { label { (label) input name=(field) value=[typed(field)] list="times" placeholder=(example) autocomplete="off"; } }
        };
        html! {
            form #search .card role="search" action="/runs" {
                label.words {
                    "Search"
                    input type="search" name="q" value=[typed("q")] maxlength=(LONGEST_FIELD) placeholder="Title, reason, repository or id";
                }
                @if orgs.len() > 1 || self.get("org").is_some() { (choice("Org", "org", &orgs)) }
                (choice("Outcome", "outcome", &OUTCOMES))
                (choice("Kind", "kind", &KINDS))
                (time("Since", "since", "12h, 7d"))
                (time("Until", "until", "YYYY-MM-DD"))
                datalist #times { @for time in ["12h", "today", "yesterday", "7d", "30d"] { option value=(time) {} } }
                div.buttons { button.primary { "Search" } @if !self.0.is_empty() { a href="/runs" { "Clear" } } }
            }
        }
    }
}

impl Page for Runs {
    const TAB: &str = "/runs";
    const ASSETS: &[&str] = &["/runs.css"];

    fn load(site: &Site, params: &PageParams, _: Time) -> Result<Runs, Failure> {
        let fields = Fields::of(params)?;
        let owned = |field| fields.get(field).map(String::from);
        let scope = Scope { org: owned("org"), since: owned("since"), until: owned("until") };
        let within =
            scope.filter_named(["`since`", "`until`"], &site.config, &site.reader).map_err(|error| {
                if error.is::<crate::config::Problem>() { invalid("org", error) } else { error.into() }
            })?;
        let outcomes =
            fields.get("outcome").into_iter().flat_map(|names| names.split(',')).map(outcome_named);
        let outcomes = outcomes.collect::<Result<Vec<_>, _>>().map_err(|cause| invalid("outcome", cause))?;
        let search = Search {
            within,
            kind: fields.get("kind").map(named).transpose().map_err(|cause| invalid("kind", cause))?,
            outcomes: &outcomes,
            words: fields.get("q").unwrap_or_default(),
            before: params.before.as_deref(),
        };
        let mut runs = site.reader.read(|db| search.runs(db, Some(PAGE_SIZE as u32 + 1)))?;
        let has_older = runs.len() > PAGE_SIZE;
        runs.truncate(PAGE_SIZE);
        Ok(Runs { fields, runs, has_newer: params.before.is_some(), has_older })
    }

    fn json(&self) -> Value {
        self.runs.iter().map(view::brief).collect()
    }

    /// A search for words may read every run, so it is not repeated for runs that have ended.
    fn is_live(&self) -> bool {
        self.fields.get("q").is_none() || self.runs.iter().any(|run| run.outcome.is_none())
    }

    fn html(&self, site: &Site, now: Time) -> Markup {
        html! {
            h1 { "Runs" }
            (self.fields.form(site))
            ul #runs .card.rows.wrapping {
                @for run in &self.runs {
                    li id={"run-" (run.id)} {
                        (badge(state(run)))
                        div.grow {
                            (run_link(run))
                            p.meta { (run.org) " " (run.kind.name()) " · " (site.when(run.started_at, now)) " · " (took(run, now)) }
                            @if let Some(reason) = &run.reason { p.meta { (line(reason, 200)) } }
                        }
                        span.figure { (dollars(run.cost_usd())) }
                    }
                }
                @if self.runs.is_empty() { li.empty { @if self.fields.0.is_empty() { "No runs." } @else { "No run fits this search." } } }
            }
            p #pages {
                @if self.has_newer { a href=(self.fields.address(None)) { "← Newest runs" } }
                @if let Some(last) = self.runs.last().filter(|_| self.has_older) {
                    a rel="next" href=(self.fields.address(Some(&last.id))) { "Older runs →" }
                }
            }
        }
    }
}
