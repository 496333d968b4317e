//! Small pieces that several pages share. `maud` escapes whatever is put into them.

use maud::{Markup, html};

use crate::base::clock::Time;
use crate::base::text::{cut, fence};
use crate::model::{Outcome, Run};
use crate::ops::report::wording;

/// Outside text, without secrets or invisible characters.
pub fn text(raw: &str) -> String {
    fence::masked(raw)
}

pub fn line(raw: &str, limit: usize) -> String {
    cut::line(&text(raw), limit)
}

pub fn state(run: &Run) -> &'static str {
    run.outcome.map_or("running", Outcome::name)
}

pub fn badge(state: &str) -> Markup {
    html! { span class={"badge " (state)} { (state) } }
}

/// An unknown cost is shown as a dash, not as zero.
pub fn dollars(usd: Option<f64>) -> String {
    usd.map_or("–".into(), wording::dollars)
}

pub fn took(run: &Run, now: Time) -> String {
    wording::span(run.started_at, run.ended_at.unwrap_or(now))
}

pub fn run_link(run: &Run) -> Markup {
    html! { a.title href={"/runs/" (run.id)} { (line(&run.heading(), 160)) } }
}

/// Only a web address becomes a link, so `javascript:` cannot.
pub fn outside_link(url: &str, name: &str) -> Markup {
    html! {
        @if url.starts_with("https://") || url.starts_with("http://") { a href=(url) rel="noreferrer" { (name) " ↗" } }
        @else { code { (text(url)) } }
    }
}

pub fn step_name(number: u32, label: &str) -> Markup {
    html! { (number) ". " (line(label, 100)) }
}

pub fn cancel_button(run_id: &str) -> Markup {
    html! {
        form id={"cancel-" (run_id)} method="post" action={"/api/runs/" (run_id) "/cancel"} data-confirm="Cancel this run? Its changes are kept." {
            button.danger { "Cancel" }
        }
    }
}

pub fn prose(raw: &str) -> Markup {
    html! { div.prose { (super::markdown::html(&fence::plain_output(raw))) } }
}

/// What a program printed.
pub fn output(raw: &str) -> Markup {
    html! { pre { (fence::plain_output(raw)) } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_outside_text_stays_text() {
        let shown = output("\u{1b}[1;31m<b>\u{1b}[0m\r\n\u{1b}]unended\nend").into_string();
        assert_eq!(shown, "<pre>&lt;b&gt;\n\nend</pre>");
        assert!(!outside_link("javascript:alert(1)", "Card").into_string().contains("href"));
    }
}
