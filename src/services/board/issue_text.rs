//! Comments and labels as issue trackers have them, and how the worker marks its own words.

use super::Comment;
pub use super::visible::{visible, visible_title};
use crate::base::text::{cut, fence, forge_text, words};
use crate::config::card_settings::{KEYS, OPERATOR_KEYS};
use crate::model::Note;

/// In characters. GitHub refuses more than 65,536, and `forge_text::inert` may add a half.
pub const TEXT_LIMIT: usize = 40_000;
const SIGNATURE: &str = "— agent-worker ";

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
            Comment { text: fence::printable(text), ..plain }.into_feedback(&marker)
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
