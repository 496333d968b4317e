//! The jobs, with their last result and next time.

use maud::{Markup, html};
use serde_json::{Value, json};

use crate::base::clock::Time;
use crate::ui::web::layout::Page;
use crate::ui::web::parts::{badge, cancel_button, line, step_name, text};
use crate::ui::web::site::{Failure, PageParams, Site};
use crate::work::job::listing::{self, Listed};

pub struct Jobs(Vec<Listed>);

impl Page for Jobs {
    const TAB: &str = "/jobs";
    const ASSETS: &[&str] = &["/runs.css"];

    fn load(site: &Site, _: &PageParams, now: Time) -> Result<Jobs, Failure> {
        Ok(Jobs(listing::all(&site.config, &site.jobs, &site.reader, now)?))
    }

    fn json(&self) -> Value {
        json!(self.0)
    }

    fn html(&self, site: &Site, now: Time) -> Markup {
        html! {
            h1 { "Jobs" }
            @for problem in &site.jobs.problems { p.banner.failed { (text(&problem.to_string())) } }
            ul.card.rows.wrapping {
                @for job in &self.0 {
                    li {
                        (badge(job.last_result.unwrap_or("new")))
                        div.grow {
                            @if let Some(id) = &job.run_id { a.title href={"/runs/" (id)} { (job.name) } } @else { span.title { (job.name) } }
                            p.meta {
                                (job.schedule) " · " (job.orgs.join(", "))
                                @if let Some(last) = job.last_attempt { " · last " (site.when(last, now)) }
                            }
                            @for step in &job.steps {
                                @let name = step_name(step.number, &step.label);
                                p.meta.step {
                                    @if let Some(id) = &step.run_id { a href={"/runs/" (id)} { (name) } } @else { (name) }
                                    @if let Some(result) = step.last_result { " " (badge(result)) }
                                }
                            }
                            @if let Some(reason) = &job.reason { p.meta { (line(reason, 300)) } }
                        }
                        span.figure { @if job.due { "due now" } @else if let Some(next) = job.next { "next " (site.when(next, now)) } }
                        @if let Some(id) = &job.unfinished_run { (cancel_button(id)) }
                    }
                }
                @if self.0.is_empty() { li.empty { "No jobs. " code { "agent-worker jobs add --help" } " shows how to add one." } }
            }
        }
    }
}
