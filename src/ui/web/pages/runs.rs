//! All runs, newest first, a page at a time.

use maud::{Markup, html};
use serde_json::Value;

use crate::base::clock::Time;
use crate::model::Run;
use crate::run::view;
use crate::store::runs;
use crate::ui::web::layout::Page;
use crate::ui::web::parts::{badge, dollars, line, run_link, state, took};
use crate::ui::web::site::{Failure, PageParams, Site};

const PAGE_SIZE: u32 = 50;

pub struct Runs(Vec<Run>);

impl Page for Runs {
    const TAB: &str = "/runs";

    fn load(site: &Site, params: &PageParams, _: Time) -> Result<Runs, Failure> {
        Ok(Runs(site.reader.read(|db| runs::before(db, params.before.as_deref(), PAGE_SIZE))?))
    }

    fn json(&self) -> Value {
        self.0.iter().map(view::brief).collect()
    }

    fn html(&self, site: &Site, now: Time) -> Markup {
        html! {
            h1 { "Runs" }
            ul.card.rows {
                @for run in &self.0 {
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
                @if self.0.is_empty() { li.empty { "No runs." } }
            }
            @if let Some(last) = self.0.get(PAGE_SIZE as usize - 1) { p { a href={"/runs?before=" (last.id)} { "Older runs →" } } }
        }
    }
}
