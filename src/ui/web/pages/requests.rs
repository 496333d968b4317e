//! Questions, approvals and alerts.

use anyhow::Result;
use maud::{Markup, html};
use serde_json::Value;

use crate::base::clock::Time;
use crate::base::sort;
use crate::model::{AskedCall, Request, RequestKind, Run};
use crate::run::approval::wording::{self, Content};
use crate::run::attention::questions::APPROVE;
use crate::run::view;
use crate::store::{requests, runs};
use crate::ui::web::layout::Page;
use crate::ui::web::parts::{badge, line, prose, text};
use crate::ui::web::site::{Failure, PageParams, Site};

const MOST_OPEN: usize = 200;
const MOST_CLOSED: u32 = 50;

/// A request, with the run that made it.
pub struct Entry(pub Request, Option<Run>);

pub struct Requests {
    open: Vec<Entry>,
    dismissed: Vec<Entry>,
    closed: Vec<Entry>,
}

/// Approvals come first, since a live run waits for them, and alerts last.
pub fn open(site: &Site, is_wanted: impl Fn(&Request) -> bool) -> Result<Vec<Entry>> {
    let mut open = site.reader.read(requests::open)?;
    sort::by_key(&mut open, |request| std::cmp::Reverse(request.kind as u8));
    open.into_iter().filter(is_wanted).take(MOST_OPEN).map(|request| Entry::of(site, request)).collect()
}

impl Entry {
    fn of(site: &Site, request: Request) -> Result<Entry> {
        let asker = site.reader.read(|db| runs::get(db, request.run_id.as_deref().unwrap_or_default()))?;
        Ok(Entry(request, asker))
    }

    pub fn json(&self) -> Value {
        view::request(&self.0, self.1.as_ref())
    }

    fn origin(&self, site: &Site, now: Time) -> Markup {
        html! {
            @if let Some(run) = &self.1 { a href={"/runs/" (run.id)} { (line(&run.title, 100)) } " · " }
            (site.when(self.0.opened_at, now))
        }
    }

    pub fn card(&self, site: &Site, now: Time) -> Markup {
        let request = &self.0;
        let action = format!("/api/requests/{}/answer", request.id);
        html! {
            article id={"request-" (request.id)} class={"card request " (request.kind.name())} {
                p.meta {
                    (badge(request.kind.name())) " " (self.origin(site, now))
                    @if let Some(expiry) = request.expires_at { " · expires " (site.when(expiry, now)) }
                }
                h3 { @if let Some(asked) = &request.call { "May it use " (text(&asked.tool)) "?" } @else { (text(&request.title)) } }
                @match request.kind {
                    RequestKind::Alert => {
                        @if !request.body.is_empty() { (prose(&request.body)) }
                        form method="post" action={"/api/requests/" (request.id) "/dismiss"} {
                            input type="hidden" name="seen" value=(request.version());
                            button { "Dismiss" }
                        }
                    }
                    RequestKind::Question => {
                        (prose(&request.body))
                        @let (hint, verb) = if request.is_plan { ("What should change", "Ask for changes") } else { ("Your answer", "Answer") };
                        div.choices {
                            form.answer method="post" action=(action) {
                                textarea name="text" rows="1" required aria-label=(hint) placeholder=(hint) {}
                                button.primary[!request.is_plan] { (verb) }
                            }
                            @if request.is_plan {
                                form id={"approve-" (request.id)} method="post" action=(action) {
                                    button.primary name="text" value=(APPROVE) { "Approve the plan" }
                                }
                            }
                        }
                    }
                    RequestKind::Approval => {
                        // Not as prose: a backtick in a command must be seen.
                        @if let Some(asked) = &request.call { (call(asked)) } @else { pre { (text(&request.body)) } }
                        form method="post" action=(action) {
                            button.primary name="text" value="approve" { "Approve" }
                            button.danger name="text" value="deny" { "Deny" }
                        }
                    }
                }
            }
        }
    }
}

fn call(asked: &AskedCall) -> Markup {
    html! {
        dl.call {
            @for part in wording::parts(asked) {
                dt { (part.label) }
                @match part.content {
                    Content::Line(line) => dd { code { (line) } },
                    // A parser drops the first newline in a `pre`, but not in its child.
                    Content::Block(block) => dd.block { pre { code { (block) } } },
                    Content::Diff(lines) => dd.block { pre {
                        @for (sign, line) in lines { span.added[sign == '+'].removed[sign == '-'] { (sign) " " (line) } }
                    } },
                }
            }
        }
    }
}

impl Page for Requests {
    const TAB: &str = "/requests";

    fn load(site: &Site, _: &PageParams, _: Time) -> Result<Requests, Failure> {
        let newest = site.reader.read(|db| requests::newest(db, MOST_CLOSED))?;
        let closed = newest.into_iter().filter(|request| request.closed_at.is_some());
        let closed = closed.map(|request| Entry::of(site, request)).collect::<Result<_>>()?;
        let dismissed = site.reader.read(requests::dismissed)?.into_iter().take(MOST_OPEN);
        let dismissed = dismissed.map(|request| Entry::of(site, request)).collect::<Result<_>>()?;
        Ok(Requests { open: open(site, |_| true)?, dismissed, closed })
    }

    fn json(&self) -> Value {
        self.open.iter().chain(&self.dismissed).chain(&self.closed).map(Entry::json).collect()
    }

    fn html(&self, site: &Site, now: Time) -> Markup {
        html! {
            h1 { "Requests" }
            section #open .stack {
                @for entry in &self.open { (entry.card(site, now)) }
                @if self.open.is_empty() { p.card.empty { "Nothing is open." } }
            }
            @if !self.dismissed.is_empty() {
                section #dismissed {
                    h2 { "Dismissed, and not yet cleared" }
                    ul.card.rows {
                        @for entry in &self.dismissed {
                            li { div.grow { (text(&entry.0.title)) p.meta { "alert " (entry.0.id) " · " (entry.origin(site, now)) } } }
                        }
                    }
                }
            }
            @if !self.closed.is_empty() {
                section #closed {
                    h2 { "Earlier" }
                    ul.card.rows {
                        @for entry in &self.closed {
                            li {
                                (badge(entry.0.state()))
                                div.grow {
                                    (line(&entry.0.title, 300))
                                    @if let Some(answer) = entry.0.answer() { p { "→ " (line(answer, 300)) } }
                                    p.meta {
                                        (entry.0.kind.name()) " · "
                                        @if let Some(name) = &entry.0.answered_by { "answered by " (text(name)) " · " }
                                        (entry.origin(site, now))
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
