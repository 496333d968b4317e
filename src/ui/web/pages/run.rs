//! One run: its report, its changes and its conversation.

use std::io::Read;
use std::path::Path;

use maud::{Markup, html};
use serde_json::{Value, json};

use super::requests::{self, Entry};
use crate::base::clock::Time;
use crate::base::text::{cut, secrets, words};
use crate::model::{Decision, Run};
use crate::ops::commands;
use crate::run::{journal, view};
use crate::services::runner::claude::conversation_log::{self, Kind, Said};
use crate::store::folder::StateFolder;
use crate::store::{decisions, runs};
use crate::ui::web::layout::Page;
use crate::ui::web::parts::{badge, cancel_button, dollars, line, outside_link, prose, state, text, took};
use crate::ui::web::patch;
use crate::ui::web::site::{Failure, PageParams, Site};

const FILE_LIMIT: u64 = 512 << 10;
const MOST_OF_A_SESSION: usize = 20;

pub struct RunPage {
    run: Run,
    view: Value,
    journal_url: Option<String>,
    can_cancel: bool,
    open: Vec<Entry>,
    decisions: Vec<Decision>,
    session: Vec<Run>,
    conversation: Vec<Said>,
    patch: Head,
    output: Head,
}

/// The start of a file that may be missing.
struct Head {
    text: String,
    is_cut: bool,
}

impl Head {
    fn of(path: &Path) -> Head {
        let mut bytes = Vec::new();
        let _ = std::fs::File::open(path)
            .and_then(|file| file.take(FILE_LIMIT + secrets::LONGEST as u64).read_to_end(&mut bytes));
        let is_cut = bytes.len() as u64 > FILE_LIMIT;
        if is_cut {
            bytes.truncate(cut::around_secret(&bytes, FILE_LIMIT as usize).start);
        }
        Head { text: String::from_utf8_lossy(&bytes).into(), is_cut }
    }

    fn notice(&self, command: &str, run: &Run) -> Markup {
        html! { @if self.is_cut { p.banner { "This is the first " (words::bytes(FILE_LIMIT)) ". For the rest: " code { "agent-worker " (command) " " (run.id) } } } }
    }
}

impl Page for RunPage {
    const TAB: &str = "/runs";

    fn load(site: &Site, params: &PageParams, _: Time) -> Result<RunPage, Failure> {
        let (run, store) = (site.run(&params.id)?, &site.reader);
        let folder = StateFolder(&site.config.state_dir).run(&run.id);
        let journal_url = store.read(|db| journal::url(db, &run))?;
        let last_patch = Some(Head::of(&folder.final_patch())).filter(|patch| !patch.text.is_empty());
        Ok(RunPage {
            view: store.read(|db| view::full(db, &run, journal_url.as_deref()))?,
            journal_url,
            can_cancel: store.read(|db| commands::can_cancel(db, &run))?,
            open: requests::open(site, |request| request.run_id.as_ref() == Some(&run.id))?,
            decisions: store.read(|db| decisions::of_run(db, &run))?,
            session: store.read(|db| runs::of_session(db, run.session_id.as_deref().unwrap_or_default()))?,
            conversation: conversation_log::read(&folder.events()),
            patch: last_patch.unwrap_or_else(|| Head::of(&folder.patch())),
            output: Head::of(&folder.output()),
            run,
        })
    }

    fn json(&self) -> Value {
        let mut view = self.view.clone();
        view["conversation"] = json!(self.conversation);
        view["patch"] = json!({"text": self.patch.text, "cut": self.patch.is_cut});
        view["output"] = json!({"text": self.output.text, "cut": self.output.is_cut});
        view
    }

    fn title(&self) -> &str {
        &self.run.title
    }

    fn is_live(&self) -> bool {
        self.can_cancel || self.session.iter().any(|run| run.outcome.is_none())
    }

    fn html(&self, site: &Site, now: Time) -> Markup {
        let run = &self.run;
        let unreported =
            || [run.reason.as_slice(), std::slice::from_ref(&run.summary), &run.notes].concat().join("\n\n");
        let report = run.report.clone().unwrap_or_else(unreported);
        html! {
            div #summary .heading {
                div.grow {
                    h1 { (line(&run.title, 300)) }
                    p.meta { (badge(state(run))) " " (run.org) " " (run.kind.name()) " · " (site.when(run.started_at, now)) " · " (took(run, now)) }
                }
                @if self.can_cancel { (cancel_button(&run.id)) }
            }
            div #board .columns {
                div.column {
                    @for entry in &self.open { (entry.card(site, now)) }
                    @if !report.trim().is_empty() { section #report { h2 { "Report" } div.card { (prose(report.trim())) } } }
                    @if !self.patch.text.is_empty() {
                        section #changes .stack { h2 { "Changes" } (self.patch.notice("diff", run)) (patch::html(&self.patch.text)) }
                    }
                    @if !self.output.text.is_empty() {
                        section #output .stack { h2 { "Output" } (self.output.notice("logs", run)) pre.card { (text(&self.output.text)) } }
                    }
                    @if run.session_id.is_some() { section #conversation { h2 { "Conversation" } (conversation(&self.conversation)) } }
                }
                div.column { (self.facts()) (self.related(site, now)) }
            }
        }
    }
}

impl RunPage {
    fn facts(&self) -> Markup {
        let run = &self.run;
        let code = |value: &str| html! { code { (text(value)) } };
        let facts = [
            (
                "Cost",
                run.cost_usd().map(
                    |usd| html! { (dollars(Some(usd))) " in " (words::count(run.turns as usize, "turn")) },
                ),
            ),
            ("Card", run.url.as_ref().map(|url| outside_link(url, "Open"))),
            ("Journal", self.journal_url.as_ref().map(|url| outside_link(url, "Open"))),
            ("Model", run.model.as_deref().map(code)),
            ("Repository", run.repo.as_deref().map(code)),
            ("Branch", run.branch.as_deref().map(code)),
            ("Workspace", run.workspace.as_ref().map(|path| code(&path.to_string_lossy()))),
            ("Run", Some(code(&run.id))),
            ("Session", run.session_id.as_deref().map(code)),
        ];
        html! {
            section #facts {
                h2 { "Details" }
                dl.card.facts { @for (name, value) in facts { @if let Some(value) = value { dt { (name) } dd { (value) } } } }
            }
        }
    }

    fn related(&self, site: &Site, now: Time) -> Markup {
        html! {
            @if self.session.len() > 1 {
                section #session {
                    h2 { "Runs of this session" }
                    ul.card.rows {
                        @for run in self.session.iter().rev().take(MOST_OF_A_SESSION) {
                            li {
                                (badge(state(run)))
                                @if run.id == self.run.id { span.grow { "this run" } }
                                @else { a.grow href={"/runs/" (run.id)} { (site.when(run.started_at, now)) } }
                                span.figure { (dollars(run.cost_usd())) }
                            }
                        }
                    }
                }
            }
            @if !self.decisions.is_empty() {
                section #gate { h2 { "Approvals" } ul.card.rows { @for decision in &self.decisions { li.meta { (line(&decision.line(), 400)) } } } }
            }
        }
    }
}

/// The model's text is shown in full. A tool call is collapsed, with its result inside.
fn conversation(all: &[Said]) -> Markup {
    let with_same_call_id =
        |said: &Said, kind| all.iter().find(|other| other.kind == kind && other.call_id == said.call_id);
    html! {
        div.card.conversation {
            @for said in all {
                @match said.kind {
                    Kind::Words => div.said { @if said.nested { p.meta { "A subagent" } } (prose(&said.text)) },
                    Kind::Prompt => details { summary { strong { "The worker" } " " (line(&said.text, 160)) } pre { (said.text) } },
                    Kind::Call => {
                        @let result = with_same_call_id(said, Kind::Result);
                        @let has_failed = result.is_some_and(|result| result.is_error);
                        details.failed[has_failed] {
                            summary { @if said.nested { "↳ " } @if has_failed { "Failed: " } code { (said.text) } }
                            pre { (said.input.as_deref().unwrap_or_default()) }
                            @if let Some(result) = result { pre { (result.text) } }
                        }
                    }
                    Kind::Result => { @if with_same_call_id(said, Kind::Call).is_none() { details { summary { "A result" } pre { (said.text) } } } }
                    Kind::Output => pre { (said.text) },
                    Kind::Note => p.banner.failed[said.is_error] { (said.text) },
                }
            }
            @if all.is_empty() { p.empty { "Nothing was said yet, or the run's files have been removed." } }
        }
    }
}
