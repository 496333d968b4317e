//! One run: its report, its changes and its conversation.

use std::io::Read;
use std::path::Path;

use maud::{Markup, html};
use serde_json::{Value, json};

use super::requests::{self, Entry};
use crate::base::clock::Time;
use crate::base::text::{cut, secrets, words};
use crate::model::{AfterState, Decision, Item, PullEnd, PullRequest, Run, Write};
use crate::ops::commands;
use crate::run::{journal, view};
use crate::services::runner::conversation_log;
use crate::services::runner::said::{Kind, Said};
use crate::store::folder::StateFolder;
use crate::store::{Db, decisions, outbox, runs, tasks};
use crate::ui::web::diff::{self, DiffView, Source};
use crate::ui::web::layout::Page;
use crate::ui::web::parts::{
    badge, cancel_button, dollars, line, output, outside_link, prose, state, step_name, text, took,
};
use crate::ui::web::site::{Failure, PageParams, Site, task_path};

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
    /// The runs of its flow's attempt.
    steps: Vec<Run>,
    conversation: Vec<Said>,
    patch: Head,
    diff: DiffView,
    output: Head,
    after_output: Head,
    /// With how each has ended, if it has.
    pulls: Vec<(PullRequest, Option<PullEnd>)>,
    unsent: usize,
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
    const ASSETS: &[&str] = diff::ASSETS;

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
            steps: store.read(|db| runs::of_attempt(db, &run))?,
            conversation: conversation_log::read(&folder.events()),
            diff: DiffView::load(site, Source::Run, &run, &params.have),
            patch: last_patch.unwrap_or_else(|| Head::of(&folder.patch())),
            output: Head::of(&folder.output()),
            after_output: Head::of(&folder.after_output()),
            pulls: store.read(|db| pulls(db, &run))?,
            unsent: store.read(|db| unsent(db, &run))?,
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
        self.can_cancel
            || self.run.is_after_pending()
            || self.unsent > 0
            || !self.open.is_empty()
            || self.pulls.iter().any(|(_, end)| end.is_none())
            || self.session.iter().chain(&self.steps).any(|run| run.outcome.is_none())
    }

    fn html(&self, site: &Site, now: Time) -> Markup {
        let run = &self.run;
        // A command's summary only repeats its output.
        let summary = if self.output.text.is_empty() { std::slice::from_ref(&run.summary) } else { &[] };
        let unreported = || [run.reason.as_slice(), summary, &run.notes].concat().join("\n\n");
        let report = run.report.clone().unwrap_or_else(unreported);
        html! {
            div #summary .heading {
                div.grow {
                    h1 { (line(&run.heading(), 300)) }
                    p.meta { (badge(state(run))) " " (run.org) " " (run.kind.name()) " · " (site.when(run.started_at, now)) " · " (took(run, now)) }
                    @if let Some(id) = run.task_id() {
                        p.meta { a #task href=(task_path(&run.org, id)) { "Review the task →" } }
                    }
                }
                @if self.can_cancel { (cancel_button(&run.id)) }
            }
            div #board .columns {
                div.column {
                    @for entry in &self.open { (entry.card(site, now)) }
                    @if !report.trim().is_empty() { section #report { h2 { "Report" } div.card { (prose(report.trim())) } } }
                    (self.denials()) (self.after())
                    @if !self.diff.is_empty() {
                        section #changes .stack { h2 { "Changes" } (self.diff.html(false)) }
                    }
                    @if !self.output.text.is_empty() {
                        section #output .stack { h2 { "Output" } (self.output.notice("logs", run)) (output(&self.output.text)) }
                    } @else if run.outcome.is_none() && run.session_id.is_none() {
                        section #output .stack { h2 { "Output" } p.card.empty { "No output yet." } }
                    }
                    @if run.session_id.is_some() { section #conversation { h2 { "Conversation" } (conversation(&self.conversation)) } }
                }
                div.column { (self.steps(now)) (self.facts()) (self.related(site, now)) }
            }
        }
    }
}

/// The pull requests of the run, as its task knows them now.
fn pulls(db: &Db, run: &Run) -> anyhow::Result<Vec<(PullRequest, Option<PullEnd>)>> {
    let known = tasks::with_id(db, &run.org, &run.subject)?;
    let end_of = |pull: &PullRequest| {
        let is_merged = known.iter().any(|task| task.is_merged).then_some(PullEnd::Merged);
        known.iter().find_map(|task| task.following.end_of(pull)).or(is_merged)
    };
    Ok(run.pull_requests.iter().map(|pull| (pull.clone(), end_of(pull))).collect())
}

/// How many writes to the run's card or journal entry have not reached the board.
fn unsent(db: &Db, run: &Run) -> anyhow::Result<usize> {
    let token = run.session_id.as_deref().map(journal::token);
    let is_own = |item: &&Item| match &item.write {
        Write::Entry { entry, .. } => Some(&entry.token) == token.as_ref(),
        _ => run.task_id() == Some(&item.address.lane),
    };
    Ok(outbox::pending(db, &run.org)?
        .iter()
        .chain(&outbox::set_aside_in(db, &run.org)?)
        .filter(is_own)
        .count())
}

impl RunPage {
    fn denials(&self) -> Markup {
        html! {
            @if !self.run.denials.is_empty() {
                section #denied {
                    h2 { "Denied tools" }
                    ul.card.rows {
                        @for denial in &self.run.denials {
                            li { div.grow {
                                code { (text(&denial.call)) }
                                p.meta { @if let Some(reason) = &denial.gate { "By the approval gate: " (text(reason)) } @else { (text(&denial.advice)) } }
                            } }
                        }
                    }
                }
            }
        }
    }

    fn after(&self) -> Markup {
        let Some(after) = &self.run.after else { return html! {} };
        html! {
            section #after {
                h2 { "The " code { "after" } " command" }
                div.card.stack {
                    p { @match after.state {
                        AfterState::Due => "It is about to run.",
                        AfterState::Running => "It is running.",
                        AfterState::Succeeded => (badge("done")),
                        AfterState::Failed => (badge("failed")),
                    } }
                    @if let Some(message) = &after.message { (output(message)) }
                    @if !self.after_output.text.is_empty() { details { summary { "Its output" } (output(&self.after_output.text)) } }
                }
            }
        }
    }

    fn steps(&self, now: Time) -> Markup {
        html! {
            @if !self.steps.is_empty() {
                section #steps {
                    h2 { "Steps" }
                    ul.card.rows {
                        @for (run, step) in self.steps.iter().filter_map(|run| Some((run, run.step.as_ref()?))) {
                            @let name = step_name(step.number, &step.label);
                            li {
                                (badge(state(run)))
                                @if run.id == self.run.id { strong.grow { (name) } } @else { a.grow href={"/runs/" (run.id)} { (name) } }
                                span.figure { (took(run, now)) @if run.cost_usd().is_some() { " · " (dollars(run.cost_usd())) } }
                            }
                        }
                    }
                }
            }
        }
    }

    fn pull_links(&self) -> Markup {
        html! {
            @for (pull, end) in &self.pulls {
                p {
                    (outside_link(&pull.url, &format!("{} #{}", pull.repo, pull.number)))
                    @match end { Some(PullEnd::Merged) => " merged", Some(PullEnd::Closed) => " closed", None => {} }
                }
            }
        }
    }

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
            (
                "Runner",
                (!run.provider.is_priced())
                    .then(|| html! { (run.provider.title()) ", unpriced: " (run.tokens) " tokens" }),
            ),
            ("Card", run.url.as_ref().map(|url| outside_link(url, "Open"))),
            ("Journal", self.journal_url.as_ref().map(|url| outside_link(url, "Open"))),
            ("Unsent", (self.unsent > 0).then(|| html! { (words::count(self.unsent, "board write")) })),
            ("Pull request", (!self.pulls.is_empty()).then(|| self.pull_links())),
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
                            @if let Some(result) = result { (output(&result.text)) }
                        }
                    }
                    Kind::Result => { @if with_same_call_id(said, Kind::Call).is_none() { details { summary { "A result" } (output(&said.text)) } } }
                    Kind::Output => (output(&said.text)),
                    Kind::Note => p.banner.failed[said.is_error] { (said.text) },
                }
            }
            @if all.is_empty() { p.empty { "Nothing was said yet, or the run's files have been removed." } }
        }
    }
}
