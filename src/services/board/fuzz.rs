//! The fuzz target for the text of issues and comments.

use pulldown_cmark::{Event, Options, Parser};

use super::issue_text;
use crate::base::text::fence;

const HIDDEN: &str = "<!--unseen-words-->";

pub fn issue_text(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (_, marker) = issue_text::split_marker(&issue_text::signed(&text, "report:1"));
    assert_eq!(marker.as_deref(), Some("report:1"), "the text changed the worker's marker");

    // The comment goes in place of the first `^`, so that the fuzzer chooses where.
    let body = text.replacen('^', HIDDEN, 1);
    let visible = issue_text::visible(&body);
    assert_eq!(fence::printable(&visible), visible, "an invisible character is left");
    let is_hidden = Parser::new_ext(&body, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES)
        .any(|event| matches!(event, Event::InlineHtml(html) if &*html == HIDDEN));
    if is_hidden && !issue_text::visible_title(&text).contains("unseen") {
        assert!(!visible.contains(HIDDEN), "a comment is left: {visible:?}");
    }
}
