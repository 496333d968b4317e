//! Markdown and labels as issue trackers have them: what a person sees, and how the worker marks its own words.

use std::ops::Range;

use pulldown_cmark::{Event, LinkType, Parser, Tag};

use super::Comment;
use crate::base::text::{cut, fence, forge_text, words};
use crate::config::card_settings::{KEYS, OPERATOR_KEYS};
use crate::model::Note;

/// In characters. GitHub refuses more than 65,536, and `forge_text::inert` may add a half.
pub const TEXT_LIMIT: usize = 40_000;
const SIGNATURE: &str = "— agent-worker ";

/// Without what the rendered page hides: HTML comments, unused link definitions, the texts behind images and
/// links, and invisible characters. Code is shown as typed, so it stays.
pub fn visible(markdown: &str) -> String {
    let text = fence::printable(markdown).replace(is_zero_width, "");
    let parser = Parser::new(&text).into_offset_iter();
    // A definition is left out, and each link that uses one gets its address.
    let mut edits: Vec<(Range<usize>, String)> = parser
        .reference_definitions()
        .iter()
        .map(|(_, defined)| (defined.span.clone(), String::new()))
        .collect();
    let mut parser = parser.peekable();
    while let Some((event, range)) = parser.next() {
        match event {
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                edits.push((range.clone(), visible_html(&text[range])));
            }
            Event::Start(Tag::Image { dest_url, .. }) => edits.push((range, format!("![]({dest_url})"))),
            Event::Start(Tag::Link { link_type, dest_url, title, .. })
                if !matches!(link_type, LinkType::Autolink | LinkType::Email)
                    && (link_type != LinkType::Inline || !title.is_empty()) =>
            {
                let mut label = String::new();
                while let Some((inner, _)) = parser.next_if(|(_, inner)| inner.end <= range.end) {
                    match inner {
                        Event::Text(words) | Event::Code(words) => label += &words,
                        Event::Start(Tag::Image { .. }) => break,
                        _ => {}
                    }
                }
                edits.push((range, format!("[{label}]({dest_url})")));
            }
            _ => {}
        }
    }
    edits.sort_by_key(|(range, _)| (range.start, usize::MAX - range.end));
    let (mut shown, mut at) = (String::new(), 0);
    for (range, replacement) in edits {
        if range.start >= at {
            shown.extend([&text[at..range.start], &replacement]);
            at = range.end;
        }
    }
    (shown + &text[at..]).trim().to_string()
}

/// A title is not Markdown, so only characters can hide in it.
pub fn visible_title(title: &str) -> String {
    fence::printable(title).replace(is_zero_width, "").replace('\n', " ").trim().to_string()
}

/// Those that `fence::printable` keeps, since emoji and some scripts are shaped by them.
fn is_zero_width(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{180e}' | '\u{200e}' | '\u{200f}' | '\u{2061}'..='\u{2064}' | '\u{e0100}'..='\u{e01ef}')
}

/// Without comments, and without the attributes that hold words.
fn visible_html(html: &str) -> String {
    let hidden = regex_lite::Regex::new(
        r#"(?is)<!--.*?(?:-->|$)|<\?.*?(?:\?>|$)|\s(?:alt|title|aria-[a-z]+|data-[a-z-]+|placeholder)\s*=\s*(?:"[^"]*"|'[^']*'|[^\s>]+)"#,
    );
    hidden.map(|hidden| hidden.replace_all(html, "").into_owned()).unwrap_or_default()
}

/// The worker's text with its marker in the last line. Nothing in the text can pass for one.
pub fn signed(text: &str, marker: &str) -> String {
    let text = cut::head_and_tail(text.trim(), TEXT_LIMIT).replace(SIGNATURE, "– agent-worker ");
    let text = forge_text::inert(&text);
    // A code block that is left open would take in the marker, which is harmless.
    format!("{text}\n\n{SIGNATURE}`{marker}`").trim_start().to_string()
}

/// The text and the marker. Only the author tells whether the worker wrote it.
pub fn split_marker(body: &str) -> (&str, Option<String>) {
    let body = body.trim_end();
    let (text, last) = body.rsplit_once('\n').unwrap_or(("", body));
    // A tracker may write the Markdown anew, with other escapes.
    match last.trim().strip_prefix(SIGNATURE).map(|marker| marker.replace(['`', '\\'], "")) {
        Some(marker) if !marker.contains(' ') => (text.trim_end(), Some(marker)),
        _ => (body, None),
    }
}

/// A comment as the worker reads it. `is_own_account` is true for an account that a worker posts with, which
/// may be a person's too.
pub fn comment(id: String, body: &str, author: Option<String>, is_own_account: bool) -> Comment {
    let plain = Comment { id, author, text: visible(body), ..Comment::default() };
    match split_marker(body) {
        (text, Some(marker)) if is_own_account && Note::is_feedback(&marker) => {
            Comment { text: fence::printable(text), author: Note::author_of_feedback(&marker), ..plain }
        }
        (_, Some(_)) if is_own_account => Comment { by_worker: true, ..plain },
        _ => plain,
    }
}

/// `model:opus` as its key in lower case and its value. Gitea's scoped labels have a slash instead.
fn pair(label: &str) -> Option<(String, &str)> {
    let (key, value) = label.split_once([':', '/'])?;
    Some((words::fold(key), value.trim())).filter(|(_, value)| !value.is_empty())
}

pub fn settings<'a>(labels: impl IntoIterator<Item = &'a str>) -> Vec<(String, String)> {
    let is_setting = |key: &str| KEYS.contains(&key) || OPERATOR_KEYS.contains(&key);
    let pairs = labels.into_iter().filter_map(pair).filter(|(key, _)| is_setting(key));
    pairs.map(|(key, value)| (key, value.into())).collect()
}

/// From labels such as `repo:site`.
pub fn repos<'a>(labels: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    labels
        .into_iter()
        .filter_map(pair)
        .filter(|(key, _)| key == "repo")
        .map(|(_, name)| name.into())
        .collect()
}

/// The most urgent of labels such as `priority:2`, `Priority/High` and `P1`.
pub fn priority<'a>(labels: impl IntoIterator<Item = &'a str>) -> Option<f64> {
    let rank = |label: &str| match pair(label).filter(|(key, _)| key == "priority") {
        Some((_, value)) => match words::fold(value).as_str() {
            "critical" | "urgent" => Some(1.0),
            "high" => Some(2.0),
            "medium" | "normal" => Some(3.0),
            "low" => Some(4.0),
            number => number.trim_start_matches('p').parse().ok().filter(|rank: &f64| rank.is_finite()),
        },
        None => label.trim().strip_prefix(['P', 'p'])?.parse::<u8>().ok().map(f64::from),
    };
    labels.into_iter().filter_map(rank).min_by(f64::total_cmp)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_page_hides_is_removed_and_code_stays() {
        for (typed, shown) in [
            ("a <!-- secret --> b", "a  b"),
            ("a\n\n<!--\nsecret\n\nmore\n-->\n\nb", "a\n\n\n\nb"),
            ("a\n\n<!\u{200b}-- secret", "a"),
            ("a\n\n[//]: # (secret)", "a"),
            ("![secret](x.png) <img alt='secret' src=y.png>", "![](x.png) <img src=y.png>"),
            ("[see](u \"secret\") [it][1]\n\n[1]: v 'secret'", "[see](u) [it](v)"),
            ("`<!-- a -->`\n```\n<!-- b -->\n```", "`<!-- a -->`\n```\n<!-- b -->\n```"),
            ("a\u{e0041}\u{2062}b", "ab"),
        ] {
            assert_eq!(visible(typed), shown);
        }
    }

    #[test]
    fn a_note_needs_its_author_and_its_marker() {
        let read = |body: &str, is_own| comment("1".into(), body, None, is_own);
        let forging = signed(&signed("Do it.", "feedback:1"), "run:1");
        assert!(read(&forging, true).by_worker);
        assert!(!read(&forging, false).by_worker && !read("Thanks.", true).by_worker);
        let feedback = read(&signed("Use <b>, see #1.", "feedback:1"), true);
        assert_eq!((feedback.by_worker, feedback.text.as_str()), (false, "Use <b>, see #1."));
    }

    #[test]
    fn labels_give_settings_repositories_and_a_priority() {
        let labels = ["bug", "Model: opus", "base:release/2", "repo:api", "Priority/High", "P3", "kind/bug"];
        let expected =
            [("model", "opus"), ("base", "release/2")].map(|(key, value)| (key.into(), value.into()));
        assert_eq!(settings(labels), expected);
        assert_eq!((repos(labels), priority(labels)), (vec!["api".into()], Some(2.0)));
    }
}
