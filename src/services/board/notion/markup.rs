//! Prepares the worker's text for Notion, and recognises its notes there.

use crate::base::text::{cut, fence};
use crate::model::Note;

/// In characters. It keeps a request under Notion's 100 pieces of text and 500 KB.
const TEXT_LIMIT: usize = 60_000;
/// A line can become a block, and a request may create 1,000.
pub const LINE_LIMIT: usize = 900;
const SIGNATURE: &str = "— agent-worker ";
pub const HEADING: &str = "agent-worker";

pub fn clean(text: &str) -> String {
    cut::head_and_tail(fence::masked(text).trim(), TEXT_LIMIT)
}

/// A note's last line.
pub fn signature(marker: &str) -> String {
    format!("{SIGNATURE}{marker}")
}

/// Cleans the text, and alters anything in it that looks like a signature.
pub fn note_text(text: &str) -> String {
    clean(text).replace(SIGNATURE, "– agent-worker ")
}

/// Notion's Markdown escapes punctuation, so backslashes do not count.
fn marker_in(line: &str) -> Option<String> {
    Some(line.trim().strip_prefix(SIGNATURE)?.replace('\\', ""))
}

pub fn marker_of(note: &str) -> Option<String> {
    marker_in(note.trim_end().lines().next_back()?)
}

pub fn without_signature(note: &str) -> &str {
    note.trim_end().rsplit_once('\n').map_or("", |(text, _)| text.trim_end())
}

pub fn is_signed(text: &str, marker: &str) -> bool {
    text.lines().any(|line| marker_in(line).is_some_and(|found| found == marker))
}

/// A section that has lost its signature stays, since a person's words may follow it. So does a person's feedback.
pub fn without_sections(markdown: &str) -> String {
    let (mut kept, mut start) = (String::new(), None);
    for line in markdown.lines() {
        if line.trim().strip_prefix("### ") == Some(HEADING) {
            start = Some(kept.len());
        }
        match start.take_if(|_| marker_in(line).is_some()) {
            Some(start) if marker_in(line).is_some_and(|marker| Note::is_feedback(&marker)) => {
                let heading = kept[start..].find('\n').map_or(kept.len(), |end| start + end);
                kept.replace_range(start..heading, "### Feedback");
            }
            Some(start) => kept.truncate(start),
            None => kept.extend([line, "\n"]),
        }
    }
    kept.pop();
    kept
}

/// Ordinary Markdown stays. Notion's tags, which mention people and move pages, and images become text.
pub fn entry_markdown(body: &str) -> String {
    let body = clean(body);
    let (mut lines, mut in_code, mut previous) = (Vec::new(), false, "");
    for line in body.lines().take(LINE_LIMIT) {
        let is_fence =
            line.trim_start().strip_prefix("```").is_some_and(|rest| !rest.contains(['`', '<', '!']));
        if !in_code && needs_gap(previous, line) {
            lines.push(String::new());
        }
        previous = line;
        lines.push(if in_code || is_fence { line.to_string() } else { escape_prose(line) });
        in_code ^= is_fence;
    }
    if in_code {
        lines.push("```".into());
    }
    let dropped = body.lines().count().saturating_sub(LINE_LIMIT);
    lines.extend((dropped > 0).then(|| format!("\n({dropped} more lines did not fit.)")));
    // Even in code, in case Notion sees a fence end sooner than this function does.
    let acting_tags = ["<mention", "<page ", "<database "];
    acting_tags.iter().fold(lines.join("\n"), |text, tag| text.replace(tag, &tag.replace('<', "<\u{200c}")))
}

/// A single newline starts no new block, except within a list, a table or a quote.
fn needs_gap(previous: &str, line: &str) -> bool {
    let in_list = |line: &str| {
        let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
        let marks =
            if after_number.len() < line.len() { &[". ", ") "][..] } else { &["- ", "* ", "+ ", " ", "\t"] };
        marks.iter().any(|mark| after_number.starts_with(mark))
    };
    let both = |test: &dyn Fn(&str) -> bool| test(previous) && test(line);
    let is_one_block =
        both(&in_list) || both(&|line| line.starts_with('|')) || both(&|line| line.starts_with('>'));
    both(&|line| !line.trim().is_empty()) && !is_one_block
}

fn escape_prose(line: &str) -> String {
    let has_code_spans = line.matches('`').count().is_multiple_of(2);
    let parts = line.split('`').enumerate().map(|(at, part)| match has_code_spans && at % 2 == 1 {
        true => part.to_string(),
        false => part.replace('\\', "\\\\").replace('<', "\\<").replace("![", "!\\["),
    });
    parts.collect::<Vec<_>>().join("`")
}

/// `session:12` is not in `session:123`.
pub fn has_token(text: &str, token: &str) -> bool {
    let continues = |letter: char| letter.is_alphanumeric() || letter == '-';
    text.match_indices(token).any(|(at, _)| !text[at + token.len()..].starts_with(continues))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_keeps_its_markdown_and_loses_its_tags() {
        for (body, sent) in [
            ("## Done\n- **a** `Vec<u8>`", "## Done\n\n- **a** `Vec<u8>`"),
            ("a\nb\n\n1. c\n  d\n- e\nf\n|g|\n|-|", "a\n\nb\n\n1. c\n  d\n- e\n\nf\n\n|g|\n|-|"),
            ("a\n```\nb\nc\n```\nd", "a\n\n```\nb\nc\n```\n\nd"),
            ("`<mention url=\"x\"/>`", "`<\u{200c}mention url=\"x\"/>`"),
            ("a <b> \\<c> ![x](https://example.com)", "a \\<b> \\\\\\<c> !\\[x](https://example.com)"),
            ("`odd <b>", "`odd \\<b>"),
            ("```rust\nlet a: Vec<u8>;", "```rust\nlet a: Vec<u8>;\n```"),
        ] {
            assert_eq!(entry_markdown(body), sent);
        }
        assert!(!entry_markdown("```\n<mention-user url=\"x\"/>\n```").contains("<mention-"));
    }

    #[test]
    fn only_whole_sections_leave_the_body() {
        let section = "### agent-worker\nDone.\n— agent-worker run:1";
        assert_eq!(
            without_sections(&format!("Do it.\n{section}\nAnd this.\n{section}")),
            "Do it.\nAnd this."
        );
        let unsigned = "### agent-worker\nDone.\nAnd this.";
        assert_eq!(without_sections(&format!("{unsigned}\n{section}")), unsigned);
    }
}
