//! The forms at the end of a task's page.

use maud::{Markup, html};

use crate::model::{Outcome, Phase, Run, Task};
use crate::ui::web::diff::DiffView;
use crate::ui::web::parts::{state, text};
use crate::ui::web::task_actions::{Action, Form};

/// What the forms need of the page.
pub struct Subject<'a> {
    pub path: &'a str,
    pub task: &'a Task,
    pub rounds: &'a [Run],
    pub diff: Option<&'a DiffView>,
    pub action: Option<&'a Action>,
}

/// Whether the worker has handed the task back.
pub fn is_possible(page: &Subject) -> bool {
    let is_idle = page.task.claim.as_ref().is_none_or(|claim| matches!(claim.phase, Phase::Waiting { .. }));
    is_idle && page.rounds.last().is_some_and(|run| run.outcome.is_some())
}

/// The send-back form stays while the task runs, so that a refresh takes no draft away.
pub fn html(page: &Subject) -> Markup {
    let Some(run) = page.rounds.last() else {
        return html! { p #verdict .card.empty { "It was not run on this host, so its work cannot be shown or accepted here." } };
    };
    let empty = Form::default();
    let refused = page.action.filter(|action| action.is_refused());
    let typed = refused.map_or(&empty, |action| &action.form);
    html! {
        div #verdict {
            section #accepting { h2 { "Accept" } (accept(page, run, typed)) }
            section #sending-back { h2 { "Send back" } (send_back(page, run, typed)) }
        }
    }
}

fn accept(page: &Subject, run: &Run, typed: &Form) -> Markup {
    let version = page.diff.and_then(DiffView::version);
    let is_pending = page.diff.is_some_and(DiffView::is_pending);
    html! {
        @if page.task.is_merged { p.card.empty { "Its work is merged." } }
        @else if page.task.claim.is_some() { p.card.empty { "The worker is not done with it." } }
        @else if version.is_some() || is_pending {
            form #accept .card.fields method="post" action={"/api" (page.path) "/accept"} data-pending[is_pending] {
                @if let Some(version) = version { input type="hidden" name="version" value=(version); }
                @if page.diff.is_some_and(DiffView::has_replaced) {
                    p #replaced .banner.flagged role="alert" { "The changes above are not those that this page showed at first." }
                }
                @if page.task.pull_requests.is_empty() { p #effect .meta { "Commits all of its changes to the base branch, and sets the card to Done." } }
                @else { p #effect .meta { "Merges its pull request, and sets the card to Done." } }
                label #push .choice { input type="checkbox" name="push" checked[typed.flag("push").unwrap_or(false)]; "Push the base branch too" }
                @if run.outcome != Some(Outcome::Done) {
                    label #force .choice data-no-draft { input type="checkbox" name="force" required; "It is " (state(run)) ". Accept it all the same." }
                }
                button.primary disabled[is_pending] { @if is_pending { "Reading the workspace…" } @else { "Accept" } }
                @if is_pending { noscript { a href={(page.path) "?changes=current"} { "Show its current changes" } } }
            }
        } @else {
            p.card.empty {
                "There is no workspace whose changes could be shown and accepted here. If its work was saved, "
                code { "agent-worker accept " (text(&page.task.id)) } " restores and lands it."
            }
        }
    }
}

fn send_back(page: &Subject, run: &Run, typed: &Form) -> Markup {
    let is_off = !is_possible(page);
    html! {
        form #send-back .card.fields method="post" action={"/api" (page.path) "/send-back"} {
            // A refresh does not swap one finished run for another.
            @if run.outcome.is_some() { span #seen-run data-static hidden { input type="hidden" name="run" value=(run.id); } }
            textarea name="text" aria-label="What should change?" placeholder="What should change?" { (typed.feedback()) }
            div.pair {
                button #back disabled[is_off] { "Send back" }
                button #afresh .danger name="fresh" value="true" disabled[is_off] { "Start afresh" }
            }
            p.meta { "Send back resumes its session. Start afresh begins a new one on a clean workspace, and keeps this try." }
        }
    }
}
