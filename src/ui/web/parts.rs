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
    html! { a.title href={"/runs/" (run.id)} { (line(&run.title, 160)) } }
}

/// Only a web address becomes a link, so `javascript:` cannot.
pub fn outside_link(url: &str, name: &str) -> Markup {
    html! {
        @if url.starts_with("https://") || url.starts_with("http://") { a href=(url) rel="noreferrer" { (name) " ↗" } }
        @else { code { (text(url)) } }
    }
}

pub fn cancel_button(run_id: &str) -> Markup {
    html! {
        form id={"cancel-" (run_id)} method="post" action={"/api/runs/" (run_id) "/cancel"} data-confirm="Cancel this run? Its changes are kept." {
            button.danger { "Cancel" }
        }
    }
}

/// Markdown's code and bold, and nothing that loads or links.
pub fn prose(raw: &str) -> Markup {
    let inline = |words: &str| {
        alternate(
            words,
            "`",
            |code| html! { code { (code) } },
            |rest| alternate(rest, "**", |bold| html! { strong { (bold) } }, |plain| html! { (plain) }),
        )
    };
    let block = |code: &str| html! { pre { (code.split_once('\n').map_or(code, |(_language, code)| code)) } };
    html! { div.prose { (alternate(&format!("\n{}", text(raw)), "\n```", block, |words| inline(words.trim_matches('\n')))) } }
}

/// Text between a pair of marks goes to `inside`. With an odd number of marks, all text is outside.
fn alternate(
    text: &str,
    mark: &str,
    inside: impl Fn(&str) -> Markup,
    outside: impl Fn(&str) -> Markup,
) -> Markup {
    if text.matches(mark).count() % 2 == 1 {
        return outside(text);
    }
    html! { @for (index, part) in text.split(mark).enumerate() { @if index % 2 == 1 { (inside(part)) } @else { (outside(part)) } } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_outside_text_stays_text() {
        assert_eq!(
            prose("**<b>** `<i>`\n```sh\n<script>\n```\n\u{1b}end").into_string(),
            "<div class=\"prose\"><strong>&lt;b&gt;</strong> <code>&lt;i&gt;</code><pre>&lt;script&gt;</pre>end</div>"
        );
        assert!(!outside_link("javascript:alert(1)", "Card").into_string().contains("href"));
    }
}
